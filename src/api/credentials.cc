#include "api/credentials.h"

#include <cstdlib>

#include <arrow/util/uri.h>

#include "clients/http_client.h"

namespace featurewell {

Result<Json> Credentials::AskProvider() const {
  const http::Client client(settings_.provider);
  ARROW_ASSIGN_OR_RAISE(const Json provider,
                        client.FetchJson({.method = "GET", .target = settings_.discovery_url}));
  const std::string endpoint = provider.at("token_endpoint");
  ARROW_ASSIGN_OR_RAISE(const http::Url url, http::Url::Parse(endpoint));
  if (!url.IsPrivate()) return Status::Invalid("its token_endpoint is not https.");
  std::string form =
      settings_.username.empty() ? "grant_type=client_credentials" : "grant_type=password";
  for (const auto& [name, value] : StringMap{{"client_id", settings_.client_id},
                                             {"client_secret", settings_.client_secret},
                                             {"username", settings_.username},
                                             {"password", settings_.password}}) {
    if (!value.empty()) form += Concat("&", name, "=", arrow::util::UriEscape(value));
  }
  return client.FetchJson({.method = "POST",
                           .target = endpoint,
                           .headers = {{"content-type", "application/x-www-form-urlencoded"}},
                           .body = form});
}

Result<std::string> Credentials::Token() const {
  if (!settings_.token_variable.empty()) {
    if (const char* token = std::getenv(settings_.token_variable.c_str())) return token;
    return Error(ErrorKind::kConfig, "The variable that token_env_var names is not set. Set it.");
  }
  if (settings_.client_secret.empty()) return settings_.token;
  const std::scoped_lock lock(granted_->mutex);
  const auto now = std::chrono::steady_clock::now();
  if (now < granted_->good_until) return granted_->token;
  const auto renew = [&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(const Json grant, AskProvider());
    granted_->token = grant.at("access_token");
    granted_->good_until = now + std::chrono::seconds(grant.value("expires_in", 60) * 3 / 4);
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(InContext(Catching(renew), ErrorKind::kUnauthenticated,
                                "The OIDC provider gave no token; check the auth section"));
  return granted_->token;
}

}  // namespace featurewell
