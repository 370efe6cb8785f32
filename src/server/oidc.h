#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "api/auth_settings.h"
#include "registry/tokens.h"

namespace featurewell::server {

/// Checks JWTs against the keys that an OIDC provider publishes. Safe from many threads.
class Oidc {
 public:
  Oidc(AuthSettings settings, std::string project)
      : settings_(std::move(settings)), project_(std::move(project)) {}

  /// Whose it is, its role in the project and when it expires. No failure repeats any of `jwt`.
  Result<Token> Verify(std::string_view jwt);

  /// Fetches the keys if they are older than the settings allow. If it fails, the old ones stay.
  Status Refresh() { return Fetch(std::chrono::seconds(settings_.keys_last_seconds)); }

 private:
  struct Provider;
  using Clock = std::chrono::steady_clock;

  Status Fetch(Clock::duration if_older_than);
  std::shared_ptr<const Provider> provider();
  Result<Json> VerifiedClaims(std::string_view jwt);
  Result<Token> Judge(const Json& claims, const std::string& issuer) const;

  AuthSettings settings_;
  std::string project_;

  std::mutex fetching_;
  Clock::time_point next_try_;
  Status last_failure_;

  std::mutex mutex_;
  std::shared_ptr<const Provider> provider_;
  std::unordered_map<std::string, Token> verified_;  ///< By hash, for as long as the keys last.
};

}  // namespace featurewell::server
