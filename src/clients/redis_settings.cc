#include "clients/redis_settings.h"

#include <cstdlib>
#include <map>
#include <regex>
#include <utility>

#include <arrow/util/string.h>

#include "model/json.h"

namespace featurewell {
namespace {

template <typename... Args>
Status Invalid(const Args&... args) {
  return Error(ErrorKind::kConfig, "connection_string ", args...);
}

/// Gives each option once, so that what is left at the end is unknown.
class Options {
 public:
  /// As in Feast, a value in quotes is a JSON string.
  void Add(std::string_view name, std::string_view value) {
    const Json json = Json::parse(value, nullptr, /*allow_exceptions=*/false);
    values_[std::string(name)] = json.is_string() ? json.get<std::string>() : std::string(value);
  }

  std::string Text(const std::string& name) {
    known_.push_back(name);
    const auto found = values_.extract(name);
    return found ? found.mapped() : "";
  }

  Result<bool> Flag(const std::string& name, bool otherwise) {
    const std::string text = arrow::internal::AsciiToLower(Text(name));
    if (text.empty()) return otherwise;
    if (text == "true" || text == "false") return text == "true";
    return Invalid("has a bad ", name, ". Write true or false.");
  }

  Status Seconds(const std::string& name, std::chrono::milliseconds& duration) {
    const std::string text = Text(name);
    if (text.empty()) return Status::OK();
    const double seconds = std::strtod(text.c_str(), nullptr);
    if (seconds >= 0.001 && seconds <= 86'400) {
      duration = std::chrono::milliseconds(static_cast<int64_t>(seconds * 1000));
      return Status::OK();
    }
    return Invalid("has a bad ", name, ". Give seconds, from 0.001 to 86400.");
  }

  Status RequireNoneLeft() const {
    if (values_.empty()) return Status::OK();
    return Invalid("has an unknown option. ", Suggest(values_.begin()->first, known_));
  }

 private:
  StringMap values_;
  std::vector<std::string> known_;
};

Status ReadSocket(Options& options, SocketSettings& socket) {
  ARROW_RETURN_NOT_OK(options.Seconds("socket_timeout", socket.timeout));
  ARROW_RETURN_NOT_OK(options.Seconds("socket_connect_timeout", socket.connect_timeout));
  TlsSettings tls{.ca_file = options.Text("ssl_ca_certs"),
                  .certificate_file = options.Text("ssl_certfile"),
                  .key_file = options.Text("ssl_keyfile"),
                  .checks_certificate = options.Text("ssl_cert_reqs") != "none"};
  ARROW_ASSIGN_OR_RAISE(tls.checks_host_name, options.Flag("ssl_check_hostname", true));
  ARROW_ASSIGN_OR_RAISE(const bool is_secure, options.Flag("ssl", false));
  if (is_secure) socket.tls = std::move(tls);
  return Status::OK();
}

}  // namespace

Result<RedisSettings> RedisSettings::Parse(std::string_view connection_string) {
  static const std::regex address(R"([\w.\-\[\]:]{1,255}:\d{1,5})");
  RedisSettings settings;
  Options options;
  for (const std::string_view untrimmed : arrow::internal::SplitString(connection_string, ',')) {
    const std::string_view item = Trim(untrimmed);
    if (const size_t equals = item.find('='); equals != std::string_view::npos) {
      options.Add(item.substr(0, equals), item.substr(equals + 1));
    } else if (!std::regex_match(settings.addresses.emplace_back(item), address)) {
      return Invalid("has an item that is neither host:port nor option=value. Write it like ",
                     "'localhost:6379,ssl=true,password=...', with no comma in a value.");
    }
  }
  if (settings.addresses.empty()) return Invalid("names no server. Start it with host:port.");
  settings.login = {options.Text("username"), options.Text("password")};
  settings.sentinel_login = {options.Text("sentinel_username"), options.Text("sentinel_password")};
  settings.database = options.Text("db");
  ARROW_RETURN_NOT_OK(ReadSocket(options, settings.socket));
  // These tune Feast's own client, and change no result.
  for (const char* name : {"socket_keepalive", "health_check_interval", "retry_on_timeout",
                           "max_connections", "skip_full_coverage_check", "client_name"}) {
    options.Text(name);
  }
  ARROW_RETURN_NOT_OK(options.RequireNoneLeft());
  return settings;
}

}  // namespace featurewell
