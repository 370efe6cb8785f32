#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "model/error.h"

namespace featurewell {

/// Each may do all that those before it may.
enum class Role : uint8_t { kNone, kRead, kWrite, kAdmin };

std::string_view NameOf(Role role);
Result<Role> RoleNamed(std::string_view name);

/// SHA-256, in hexadecimal. A token is random and long, so it needs no salt and no slow hash.
std::string HashToken(std::string_view secret);

struct Token {
  std::string name;
  Role role = Role::kNone;
  std::string hash;
  int64_t created_us = 0;
  int64_t expires_us = 0;  ///< Zero for never.
};

/// One project's API tokens, in an SQLite file beside the registry. It holds only their hashes.
class Tokens {
 public:
  static constexpr std::string_view kPrefix = "fw_";

  Tokens(std::filesystem::path path, std::string project)
      : path_(std::move(path)), project_(std::move(project)) {}

  /// Returns the secret, which cannot be had again.
  Result<std::string> Create(const std::string& name, Role role, int64_t expires_us) const;
  Status Revoke(const std::string& name) const;
  Result<std::vector<Token>> List() const;

 private:
  std::filesystem::path path_;
  std::string project_;
};

}  // namespace featurewell
