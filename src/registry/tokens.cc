#include "registry/tokens.h"

#include <algorithm>
#include <array>

#include <arrow/util/string.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include "model/definitions.h"
#include "model/time.h"
#include "registry/sqlite.h"

namespace featurewell {
namespace {

constexpr std::array<std::string_view, 1> kTables{
    "CREATE TABLE tokens (project TEXT NOT NULL, name TEXT NOT NULL, role TEXT NOT NULL,"
    " hash TEXT NOT NULL, created_us INTEGER NOT NULL, expires_us INTEGER NOT NULL,"
    " PRIMARY KEY (project, name))"};
constexpr SqliteFormat kFormat{1, kTables};

constexpr std::array<std::string_view, 4> kRoles{"none", "read", "write", "admin"};

}  // namespace

std::string_view NameOf(Role role) { return kRoles.at(static_cast<size_t>(role)); }

Result<Role> RoleNamed(std::string_view name) {
  const auto* found = std::find(kRoles.begin() + 1, kRoles.end(), name);
  if (found != kRoles.end()) return static_cast<Role>(found - kRoles.begin());
  return Error(ErrorKind::kArgument, Quote(name), " is no role. Use read, write or admin.");
}

std::string HashToken(std::string_view secret) {
  std::array<uint8_t, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const uint8_t*>(secret.data()), secret.size(), digest.data());
  return arrow::HexEncode(digest.data(), digest.size());
}

Result<std::string> Tokens::Create(const std::string& name, Role role, int64_t expires_us) const {
  if (name.empty()) return Error(ErrorKind::kArgument, "The token has no name. Say whose it is.");
  std::array<uint8_t, 32> random{};
  if (RAND_bytes(random.data(), random.size()) != 1) return Status::IOError("no randomness");
  std::string secret = Concat(kPrefix, arrow::HexEncode(random.data(), random.size()));
  ARROW_RETURN_NOT_OK(kFormat.Write(path_, [&](Sqlite& database) -> Status {
    ARROW_ASSIGN_OR_RAISE(
        const auto added,
        database.Query("INSERT OR IGNORE INTO tokens VALUES (?, ?, ?, ?, ?, ?) RETURNING name",
                       {project_, name, NameOf(role), HashToken(secret), NowMicros(), expires_us}));
    if (!added.empty()) return Status::OK();
    return Error(ErrorKind::kArgument, "There is already a token ", Quote(name),
                 ". Choose another name, or revoke that one.");
  }));
  return secret;
}

Status Tokens::Revoke(const std::string& name) const {
  ARROW_ASSIGN_OR_RAISE(const std::vector<Token> known, List());
  if (FindNamed(known, name) == nullptr) {
    return Error(ErrorKind::kArgument, "There is no token ", Quote(name), ". ",
                 Suggest(name, NamesOf(known)));
  }
  return kFormat.Write(path_, [&](Sqlite& database) {
    return database.Run("DELETE FROM tokens WHERE project = ? AND name = ?", {project_, name});
  });
}

Result<std::vector<Token>> Tokens::List() const {
  ARROW_ASSIGN_OR_RAISE(const auto rows,
                        kFormat.Read(path_,
                                     "SELECT name, role, hash, created_us, expires_us FROM tokens"
                                     " WHERE project = ? ORDER BY name",
                                     {project_}));
  std::vector<Token> tokens;
  for (const auto& row : rows) {
    ARROW_ASSIGN_OR_RAISE(const Role role, RoleNamed(row[1]));
    tokens.push_back({row[0], role, row[2], std::stoll(row[3]), std::stoll(row[4])});
  }
  return tokens;
}

}  // namespace featurewell
