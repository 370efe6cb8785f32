#include "clients/http_client.h"

#include <limits>
#include <utility>

#include <arrow/util/uri.h>

#include "runtime/deadline.h"

namespace featurewell::http {
namespace {

Result<Message> Converse(Connection& connection, const Message& request) {
  constexpr size_t kLongestBody = std::numeric_limits<int32_t>::max();
  // A server may refuse a request before it has taken all of it.
  const Status sent = connection.Write(request);
  Result<Message> response = connection.ReadHead(kLongestBody);
  if (!response.ok()) return sent.ok() ? response.status() : sent;
  ARROW_RETURN_NOT_OK(connection.ReadBody(*response));
  response->keeps_alive = response->keeps_alive && sent.ok();
  return response;
}

}  // namespace

Result<Url> Url::Parse(const std::string& text) {
  const auto uri = arrow::util::Uri::FromString(text);
  if (!uri.ok() || (uri->scheme() != "http" && uri->scheme() != "https") || uri->host().empty() ||
      !uri->username().empty()) {
    return Error(ErrorKind::kConfig, "expected a URL such as https://host:6566, with no password.");
  }
  Url url{.is_secure = uri->scheme() == "https", .host = uri->host()};
  const int usual_port = url.is_secure ? 443 : 80;
  url.address = JoinAddress(url.host, uri->port() < 0 ? usual_port : uri->port());
  const size_t path = text.find_first_of("/?", text.find("//") + 2);
  url.target = path == std::string::npos ? "/" : text.substr(path);
  return url;
}

Result<Message> Client::Send(Message request) const {
  ARROW_ASSIGN_OR_RAISE(const Url url, Url::Parse(request.target));
  request.target = url.target;
  const bool has_usual_port = url.address.ends_with(url.is_secure ? ":443" : ":80");
  request.headers.emplace_back(
      "host", has_usual_port ? url.address.substr(0, url.address.rfind(':')) : url.address);
  const std::string place = (url.is_secure ? "https://" : "http://") + url.address;
  const auto attempt = [&](std::unique_ptr<Link> link) -> Result<Message> {
    if (!link) {
      SocketSettings settings = settings_;
      settings.tls =
          url.is_secure ? settings.tls.value_or(TlsSettings()) : decltype(settings.tls)();
      ARROW_ASSIGN_OR_RAISE(auto socket, Socket::Connect(url.address, settings));
      link = std::make_unique<Link>(std::move(socket));
    }
    ARROW_ASSIGN_OR_RAISE(Message response, Converse(link->connection, request));
    if (response.keeps_alive) pool_.Return(place, std::move(link));
    return response;
  };
  std::unique_ptr<Link> kept = request.keeps_alive ? pool_.Take(place) : nullptr;
  const bool was_kept = kept != nullptr;
  const auto began = std::chrono::steady_clock::now();
  Result<Message> response = attempt(std::move(kept));
  const auto patience = Deadline::Allowed(std::min(settings_.timeout, settings_.connect_timeout));
  if (was_kept && response.status().IsIOError() &&
      std::chrono::steady_clock::now() - began < patience) {
    pool_.Clear();
    response = attempt(nullptr);
  }
  if (response.ok()) return response;
  return Status::IOError("Cannot reach ", place, ": ", response.status().message(), ".");
}

Result<Json> Client::FetchJson(Message request) const {
  ARROW_ASSIGN_OR_RAISE(const Url url, Url::Parse(request.target));
  ARROW_ASSIGN_OR_RAISE(const Message response, Send(std::move(request)));
  Json json = Json::parse(response.body, nullptr, /*allow_exceptions=*/false);
  if (response.status == 200 && json.is_object()) return json;
  return Status::IOError(url.address, " answered with the status ", response.status,
                         json.is_object() ? "." : ", and no JSON.");
}

}  // namespace featurewell::http
