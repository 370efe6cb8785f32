#include "server/options.h"

#include <algorithm>
#include <utility>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "runtime/limits.h"

namespace featurewell::server {
namespace {

void AddSize(CLI::App& app, const std::string& name, size_t& bytes, const std::string& help) {
  const auto read = [&bytes, name](const std::string& text) {
    const Result<int64_t> size = text == "0" ? 0 : ParseByteSize(text);
    if (!size.ok()) throw CLI::ValidationError(name, size.status().message());
    bytes = static_cast<size_t>(*size);
  };
  app.add_option_function<std::string>(name, read, help)
      ->type_name("SIZE")
      ->default_str(Concat(bytes >> 20U, "MiB"));
}

template <typename Number>
void AddCount(CLI::App& app, const std::string& name, Number& count, const std::string& help,
              Number least = 1) {
  app.add_option(name, count, help)
      ->capture_default_str()
      ->check(CLI::Range(least, Number{1'000'000}).description(""));
}

void AddNetwork(CLI::App& app, Options& options) {
  app.option_defaults()->group("Network");
  app.add_option("-h,--host", options.host, "The address to bind")->capture_default_str();
  app.add_option("-p,--port", options.http_port, "0 takes any that is free")->default_str("6566");
  app.add_option("--grpc-port", options.grpc_port, "Also serve gRPC, on this port");
  app.add_option("-k,--key", options.key_file, "For TLS: the private key, as PEM");
  app.add_option("-c,--cert", options.certificate_file, "For TLS: the certificate chain, as PEM");
  app.add_flag("--allow-unauthenticated", options.allows_unauthenticated,
               "Bind beyond loopback with no auth section");
  app.add_option("--allow-host", options.allowed_hosts,
                 "A name, besides localhost, by which a proxy reaches a server on loopback");
}

void AddLimits(CLI::App& app, Options& options) {
  app.option_defaults()->group("Caches");
  AddSize(app, "--cache-size", options.cache_bytes, "In memory; 0 for none");
  app.add_option("--disk-cache", options.disk_cache, "A folder for a RocksDB cache");
  AddSize(app, "--disk-cache-size", options.disk_cache_bytes, "Of that folder");

  app.option_defaults()->group("Limits");
  AddCount(app, "--store-deadline", options.store_deadline_ms,
           "Milliseconds for a trip to a store, unless a service declares otherwise");
  AddCount(app, "--essential-above", options.essential_above,
           "Requests in flight beyond which only essential features are read", 0);
  AddCount(app, "--shed-above", options.shed_above, "And beyond which more are refused");
  AddCount(app, "--essential-after", options.essential_after_ms,
           "Milliseconds of waiting for a core after which an HTTP request reads only those");
  AddCount(app, "--shed-after", options.shed_after_ms, "And after which it is refused");
  AddSize(app, "--max-body-size", options.most_body_bytes, "Of one request");
  AddCount(app, "--max-rows", options.most_rows, "Of one request");
  AddCount(app, "--max-connections", options.most_connections, "Over HTTP");
  AddCount(app, "--keep-alive-timeout", options.idle_seconds, "Seconds that a connection may idle");
  AddCount(app, "--request-timeout", options.request_seconds, "Seconds for a request to arrive");

  app.option_defaults()->group("Logs and shutdown");
  app.add_flag("--access-log,!--no-access-log", options.logs_access, "Log every request");
  AddCount(app, "--log-flush", options.log_flush_seconds, "Seconds between files of a feature log");
  AddCount(app, "--drain-delay", options.drain_delay_seconds,
           "Seconds after SIGTERM in which only the health check fails", 0);
  AddCount(app, "--drain-timeout", options.drain_seconds,
           "Seconds for requests to finish after that");
}

/// They tune Python workers and a registry cache, which this server does without.
void AcceptFeastOptions(CLI::App& app) {
  app.option_defaults()->group("");
  for (const char* name : {"-w,--workers", "-r,--registry_ttl_sec", "--worker-connections",
                           "--max-requests", "--max-requests-jitter", "--max_workers"}) {
    app.add_option(name)->expected(1);
  }
  app.add_flag("-m,--metrics");
  app.add_flag("--gc-freeze");
}

}  // namespace

Result<Options> Options::Parse(std::vector<std::string> arguments, bool takes_repository) {
  Options options;
  options.essential_above = std::max(128, 32 * DefaultThreads());
  options.shed_above = 4 * options.essential_above;
  CLI::App app("Serve features over HTTP and gRPC.",
               takes_repository ? "featurewell-server" : "featurewell serve");
  app.set_help_flag("--help", "Show this");
  app.get_formatter()->column_width(36);
  if (takes_repository) {
    app.add_option("--repo", options.repository, "The feature repository")->capture_default_str();
    app.add_option("-f,--feature-store-yaml", options.settings_file, "Its settings, if elsewhere");
  }
  AddNetwork(app, options);
  std::string type = "http";
  app.add_option("-t,--type", type, "What --port speaks")->check(CLI::IsMember({"http", "grpc"}));
  AddLimits(app, options);
  AcceptFeastOptions(app);
  try {
    std::ranges::reverse(arguments);
    app.parse(std::move(arguments));
  } catch (const CLI::CallForHelp&) {
    return Options{.help = app.help()};
  } catch (const CLI::ParseError& error) {
    return Error(ErrorKind::kArgument, error.what(), ". See --help.");
  }
  if (type == "grpc") options.grpc_port = std::exchange(options.http_port, std::nullopt);
  if (options.key_file.empty() != options.certificate_file.empty()) {
    return Error(ErrorKind::kArgument, "TLS needs both --key and --cert. Give the other too.");
  }
  return options;
}

}  // namespace featurewell::server
