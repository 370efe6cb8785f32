#include "server/oidc.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include <arrow/util/string.h>
#include <cjose/header.h>
#include <cjose/jws.h>

#include "clients/http_client.h"
#include "model/time.h"

namespace featurewell::server {
namespace {

/// Those with a shared secret are left out: anyone could sign with a public key as that.
constexpr std::array<std::string_view, 9> kAlgorithms{"RS256", "RS384", "RS512", "PS256", "PS384",
                                                      "PS512", "ES256", "ES384", "ES512"};
constexpr double kClockSlackSeconds = 30;

Status Refused(std::string_view reason) {
  return Error(ErrorKind::kUnauthenticated, "The token is refused: ", reason, ".");
}

std::vector<std::string> StringsOf(const Json& claim) {
  std::vector<std::string> strings;
  for (const Json& each : claim) {
    if (!each.is_string()) continue;
    for (const auto word : arrow::internal::SplitString(each.get_ref<const std::string&>(), ' ')) {
      strings.emplace_back(word);
    }
  }
  return strings;
}

/// Null if there is none.
Json ClaimAt(Json claims, const std::vector<std::string_view>& path) {
  for (const std::string_view name : path) {
    claims = claims.is_object() ? claims.value(std::string(name), Json()) : Json();
  }
  return claims;
}

}  // namespace

struct Oidc::Provider {
  struct Key {
    std::string id;
    std::shared_ptr<cjose_jwk_t> jwk;
  };

  static Result<std::shared_ptr<const Provider>> Fetch(const AuthSettings& settings) {
    const http::Client client(settings.provider);
    ARROW_ASSIGN_OR_RAISE(const Json about, client.FetchJson({"GET", settings.discovery_url}));
    ARROW_ASSIGN_OR_RAISE(const http::Url url, http::Url::Parse(about.at("jwks_uri")));
    if (!url.IsPrivate()) return Status::Invalid("its jwks_uri is not https.");
    ARROW_ASSIGN_OR_RAISE(const Json set, client.FetchJson({"GET", about.at("jwks_uri")}));
    Provider provider{settings.issuer.empty() ? about.at("issuer").get<std::string>()
                                              : settings.issuer};
    for (const Json& key : set.at("keys")) {
      const std::string text = key.dump();
      cjose_jwk_t* jwk = key.value("use", "sig") == "sig"
                             ? cjose_jwk_import(text.data(), text.size(), nullptr)
                             : nullptr;
      if (jwk != nullptr) provider.keys.push_back({key.value("kid", ""), {jwk, cjose_jwk_release}});
    }
    return std::make_shared<const Provider>(std::move(provider));
  }

  std::string issuer;
  std::vector<Key> keys;
  Clock::time_point fetched = Clock::now();
};

std::shared_ptr<const Oidc::Provider> Oidc::provider() {
  const std::scoped_lock lock(mutex_);
  return provider_;
}

Status Oidc::Fetch(Clock::duration if_older_than) {
  constexpr std::chrono::seconds kPause{1};
  const std::scoped_lock one_at_a_time(fetching_);
  const auto known = provider();
  if (known && Clock::now() - known->fetched < if_older_than) return Status::OK();
  if (Clock::now() < next_try_) return last_failure_;
  const auto fresh = InContext(Catching([&] { return Provider::Fetch(settings_); }),
                               ErrorKind::kServer, "The OIDC provider's keys cannot be had");
  next_try_ = Clock::now() + kPause;
  last_failure_ = fresh.ok() ? Status::OK() : WithKind(fresh.status(), ErrorKind::kServer);
  ARROW_RETURN_NOT_OK(last_failure_);
  const std::scoped_lock lock(mutex_);
  provider_ = *fresh;
  verified_.clear();
  return Status::OK();
}

Result<Json> Oidc::VerifiedClaims(std::string_view jwt) {
  const std::unique_ptr<cjose_jws_t, decltype(&cjose_jws_release)> jws(
      cjose_jws_import(std::string(jwt).c_str(), jwt.size(), nullptr), cjose_jws_release);
  if (!jws) return Refused("it is no signed JWT");
  const auto header = [&](const char* name) -> std::string_view {
    const char* value = cjose_header_get(cjose_jws_get_protected(jws.get()), name, nullptr);
    return value != nullptr ? value : "";
  };
  if (std::ranges::count(kAlgorithms, header("alg")) == 0) {
    return Refused("it must be signed with RSA or ECDSA");
  }
  const auto key_in = [id = header("kid")](const auto& provider) -> const Provider::Key* {
    if (!provider) return nullptr;
    const auto found = std::ranges::find_if(
        provider->keys, [&](const Provider::Key& key) { return id.empty() || key.id == id; });
    return found == provider->keys.end() ? nullptr : &*found;
  };
  // The provider may have a new key. Callers cannot make us ask more than once a second.
  if (key_in(provider()) == nullptr) ARROW_RETURN_NOT_OK(Fetch(Clock::duration::zero()));
  const auto known = provider();
  const Provider::Key* key = key_in(known);
  uint8_t* payload = nullptr;
  size_t size = 0;
  if (key == nullptr || !cjose_jws_verify(jws.get(), key->jwk.get(), nullptr) ||
      !cjose_jws_get_plaintext(jws.get(), &payload, &size, nullptr)) {
    return Refused("none of the provider's keys has signed it");
  }
  Json claims = Json::parse(payload, payload + size, nullptr, /*allow_exceptions=*/false);
  if (!claims.is_object()) return Refused("it has no claims");
  return claims;
}

Result<Token> Oidc::Judge(const Json& claims, const std::string& issuer) const {
  const std::string& audience =
      settings_.audience.empty() ? settings_.client_id : settings_.audience;
  const Json expires = claims.value("exp", Json());
  const Json starts = claims.value("nbf", Json(0));
  const Json audiences = claims.value("aud", Json());
  if (claims.value("iss", Json()) != issuer) return Refused("its issuer is not " + Quote(issuer));
  if (std::find(audiences.begin(), audiences.end(), audience) == audiences.end()) {
    return Refused("its audience is not " + Quote(audience));
  }
  if (!expires.is_number() || !starts.is_number()) return Refused("it never expires");
  if (starts.get<double>() - kClockSlackSeconds > static_cast<double>(NowMicros()) / 1e6) {
    return Refused("it is not valid yet");
  }
  const Json name = claims.value("preferred_username", claims.value("sub", Json()));
  const double last_second = std::clamp(expires.get<double>() + kClockSlackSeconds, 1.0, 1e12);
  Token token{.name = name.is_string() ? name.get<std::string>() : "(no subject)",
              .expires_us = static_cast<int64_t>(last_second * 1e6)};
  using Paths = std::vector<std::vector<std::string_view>>;
  const std::string& own = settings_.roles_claim;
  for (const auto& path : own.empty() ? Paths{{"roles"},
                                              {"realm_access", "roles"},
                                              {"resource_access", settings_.client_id, "roles"}}
                                      : Paths{{own}, arrow::internal::SplitString(own, '.')}) {
    for (const std::string& role : StringsOf(ClaimAt(claims, path))) {
      if (!role.starts_with(project_ + ":")) continue;
      token.role =
          std::max(token.role, RoleNamed(role.substr(project_.size() + 1)).ValueOr(Role::kNone));
    }
  }
  return token;
}

Result<Token> Oidc::Verify(std::string_view jwt) {
  constexpr size_t kMostRemembered = 10'000;
  std::string hash = HashToken(jwt);
  if (const std::scoped_lock lock(mutex_); verified_.contains(hash)) return verified_.at(hash);
  const auto before = provider();
  ARROW_ASSIGN_OR_RAISE(const Json claims, VerifiedClaims(jwt));
  ARROW_ASSIGN_OR_RAISE(Token token, Judge(claims, provider()->issuer));
  const std::scoped_lock lock(mutex_);
  if (verified_.size() == kMostRemembered) verified_.clear();
  if (provider_ == before) verified_.emplace(std::move(hash), token);
  return token;
}

}  // namespace featurewell::server
