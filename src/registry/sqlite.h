#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "model/error.h"

struct sqlite3;

namespace featurewell {

/// One connection to an SQLite file. For one thread.
class Sqlite {
 public:
  using Parameter = std::variant<std::nullptr_t, int64_t, std::string_view>;
  /// Each value as text; NULL is empty.
  using Row = std::vector<std::string>;

  static Result<Sqlite> Open(const std::filesystem::path& path, bool create);

  /// Runs one statement with bound parameters.
  Result<std::vector<Row>> Query(std::string_view sql,
                                 std::initializer_list<Parameter> parameters = {});
  Status Run(std::string_view sql, std::initializer_list<Parameter> parameters = {}) {
    return Query(sql, parameters).status();
  }

  /// Runs `body` as the only writer, waiting for other processes to finish. Its changes are kept
  /// only if it succeeds.
  Status InTransaction(const std::function<Status()>& body);

 private:
  Status LastError() const;

  std::shared_ptr<sqlite3> connection_;
  std::string path_;
};

/// The tables of a file, and the version that they have. A file of a newer version is refused.
struct SqliteFormat {
  int version;
  std::span<const std::string_view> tables;

  /// A file that does not exist yet reads as empty, and is not created.
  Result<std::vector<Sqlite::Row>> Read(const std::filesystem::path& path, std::string_view sql,
                                        std::initializer_list<Sqlite::Parameter> parameters) const;

  /// Runs `body` in a transaction, once the file and its tables exist.
  Status Write(const std::filesystem::path& path, const std::function<Status(Sqlite&)>& body) const;
};

}  // namespace featurewell
