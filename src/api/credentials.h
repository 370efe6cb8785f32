#pragma once

#include <chrono>
#include <mutex>
#include <string>
#include <utility>

#include "api/auth_settings.h"
#include "runtime/process.h"

namespace featurewell {

/// The bearer token that a client shows a server. Safe from many threads and after fork.
class Credentials {
 public:
  explicit Credentials(AuthSettings settings) : settings_(std::move(settings)) {}

  /// Empty if it has none. One from an OIDC provider is kept until shortly before it expires.
  Result<std::string> Token() const;

 private:
  struct Granted {
    std::mutex mutex;
    std::string token;
    std::chrono::steady_clock::time_point good_until;
  };

  Result<Json> AskProvider() const;

  AuthSettings settings_;
  PerProcess<Granted> granted_;
};

}  // namespace featurewell
