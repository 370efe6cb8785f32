#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "clients/http_client.h"
#include "model/definitions.h"

namespace featurewell::stream {

/// A schema registry or a search server. Its settings are `username` and `password` or `api_key`,
/// and `ca_file`. Safe from many threads.
class WebService {
 public:
  static Result<WebService> Open(const Endpoint& endpoint);

  /// `path` follows the service's own. A failure is of the kind `kServer`.
  Result<http::Message> Send(std::string method, const std::string& path, std::string body = "",
                             std::string_view content_type = "application/json") const;

  /// For an answer that is not what was hoped for.
  Status Refusal(const http::Message& response) const;

 private:
  std::shared_ptr<const http::Client> client_;
  std::string url_;
  std::string address_;
  std::string authorization_;
};

}  // namespace featurewell::stream
