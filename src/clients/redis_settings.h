#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "clients/socket.h"

namespace featurewell {

struct RedisSettings {
  enum class Topology : uint8_t { kSingle, kCluster, kSentinel };

  struct Login {
    std::string user;
    std::string password;
  };

  /// Reads Feast's form, "host:port,...,option=value,...". No message repeats any of it but the
  /// name of an option, since a password with a comma in it looks like more items.
  static Result<RedisSettings> Parse(std::string_view connection_string);

  Topology topology = Topology::kSingle;
  std::vector<std::string> addresses;  ///< Of the server, some of a cluster, or the sentinels.
  std::string sentinel_master;
  Login login;
  Login sentinel_login;
  std::string database;
  SocketSettings socket;
  bool has_expiring_keys = false;
};

}  // namespace featurewell
