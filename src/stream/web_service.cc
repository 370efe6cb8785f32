#include "stream/web_service.h"

#include <utility>

#include <arrow/util/base64.h>

#include "api/settings.h"
#include "stream/kafka.h"

namespace featurewell::stream {

Result<WebService> WebService::Open(const Endpoint& endpoint) {
  ARROW_RETURN_NOT_OK(
      settings::CheckKeys(endpoint.settings, "", {"username", "password", "api_key", "ca_file"}));
  ARROW_ASSIGN_OR_RAISE(Endpoint given, Expanded(endpoint));
  ARROW_ASSIGN_OR_RAISE(const http::Url url, http::Url::Parse(given.address));
  StringMap& own = given.settings;
  WebService service;
  service.client_ = std::make_shared<http::Client>(SocketSettings{
      .tls = TlsSettings{.ca_file = own["ca_file"]}, .timeout = std::chrono::seconds(60)});
  service.url_ = given.address.substr(0, given.address.find_last_not_of('/') + 1);
  service.address_ = url.address;
  if (!own["api_key"].empty()) {
    service.authorization_ = "ApiKey " + own["api_key"];
  } else if (!own["username"].empty()) {
    service.authorization_ =
        "Basic " + arrow::util::base64_encode(own["username"] + ":" + own["password"]);
  }
  if (service.authorization_.empty() || url.IsPrivate()) return service;
  return Error(ErrorKind::kConfig, "The credentials for ", url.address,
               " would cross the network in the clear. Use https.");
}

Result<http::Message> WebService::Send(std::string method, const std::string& path,
                                       std::string body, std::string_view content_type) const {
  http::Message request{
      .method = std::move(method), .target = url_ + path, .body = std::move(body)};
  request.headers.emplace_back("content-type", content_type);
  if (!authorization_.empty()) request.headers.emplace_back("authorization", authorization_);
  Result<http::Message> response = client_->Send(std::move(request));
  return response.ok() ? response : WithKind(response.status(), ErrorKind::kServer);
}

Status WebService::Refusal(const http::Message& response) const {
  return Error(ErrorKind::kServer, address_, " answered with the status ", response.status, ": ",
               response.body.substr(0, 300));
}

}  // namespace featurewell::stream
