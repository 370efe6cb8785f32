#include "api/auth_settings.h"

#include <array>
#include <utility>

#include "api/settings.h"
#include "clients/http_client.h"

namespace featurewell {
namespace {

using namespace settings;

// clang-format off
const StoreKeys kAuthKeys{
    {"no_auth", {}},
    {"token", {"token", "token_env_var"}},
    {"oidc", {"auth_discovery_url", "client_id", "ui_client_id", "verify_ssl", "ca_cert_path",
              "audience", "issuer", "roles_claim", "jwks_cache_lifespan_seconds",
              "jwks_request_timeout_seconds", "token", "token_env_var", "client_secret", "username",
              "password", "token_refresh_margin_seconds"}}};
// clang-format on

}  // namespace

Result<AuthSettings> AuthSettings::Read(const Json& section) {
  ARROW_ASSIGN_OR_RAISE(const std::string type, CheckStore(section, "auth", "no_auth", kAuthKeys));
  AuthSettings auth{.type = type == "no_auth" ? Type::kNone
                            : type == "token" ? Type::kToken
                                              : Type::kOidc};
  TlsSettings& tls = auth.provider.tls.emplace();
  for (const auto& [key, value] : std::to_array<std::pair<const char*, std::string*>>(
           {{"auth_discovery_url", &auth.discovery_url},
            {"ca_cert_path", &tls.ca_file},
            {"client_id", &auth.client_id},
            {"audience", &auth.audience},
            {"issuer", &auth.issuer},
            {"roles_claim", &auth.roles_claim},
            {"token", &auth.token},
            {"token_env_var", &auth.token_variable},
            {"client_secret", &auth.client_secret},
            {"username", &auth.username},
            {"password", &auth.password}})) {
    ARROW_ASSIGN_OR_RAISE(*value, TextOf(section, key, ""));
  }
  ARROW_ASSIGN_OR_RAISE(const size_t skips, ChoiceOf(section, "verify_ssl", {"true", "false"}));
  tls.checks_certificate = tls.checks_host_name = skips == 0;
  ARROW_ASSIGN_OR_RAISE(auth.keys_last_seconds,
                        CountOf(section, "jwks_cache_lifespan_seconds", 300));
  ARROW_ASSIGN_OR_RAISE(const int64_t seconds,
                        CountOf(section, "jwks_request_timeout_seconds", 10));
  auth.provider.timeout = auth.provider.connect_timeout = std::chrono::seconds(seconds);
  if (auth.discovery_url.empty()) return auth;
  ARROW_ASSIGN_OR_RAISE(const http::Url url, InContext(http::Url::Parse(auth.discovery_url),
                                                       ErrorKind::kConfig, "auth_discovery_url"));
  if (url.IsPrivate()) return auth;
  return Invalid("auth_discovery_url must be https, or anyone on the network could forge tokens.");
}

}  // namespace featurewell
