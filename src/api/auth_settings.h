#pragma once

#include <cstdint>
#include <string>

#include "clients/socket.h"
#include "model/json.h"

namespace featurewell {

/// The `auth:` section, which has Feast's keys. It is read only by a server or its client.
struct AuthSettings {
  enum class Type : uint8_t { kNone, kToken, kOidc };

  static Result<AuthSettings> Read(const Json& section);

  Type type = Type::kNone;

  std::string discovery_url;
  SocketSettings provider;  ///< For the connections to it.
  std::string client_id;

  /// What a server asks of a JWT.
  std::string audience;
  std::string issuer;
  std::string roles_claim;
  int64_t keys_last_seconds = 0;

  /// What a client shows: a token, or else what gets it one.
  std::string token;
  std::string token_variable;
  std::string client_secret;
  std::string username;
  std::string password;
};

}  // namespace featurewell
