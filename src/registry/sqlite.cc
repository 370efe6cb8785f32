#include "registry/sqlite.h"

#include <sqlite3.h>

#include <system_error>

#include "runtime/process.h"

namespace featurewell {
namespace {

constexpr int kLockTimeoutSeconds = 60;

int BindParameter(sqlite3_stmt* statement, int index, const Sqlite::Parameter& parameter) {
  if (const auto* number = std::get_if<int64_t>(&parameter)) {
    return sqlite3_bind_int64(statement, index, *number);
  }
  if (const auto* text = std::get_if<std::string_view>(&parameter)) {
    return sqlite3_bind_text64(statement, index, text->data(), text->size(), SQLITE_STATIC,
                               SQLITE_UTF8);
  }
  return sqlite3_bind_null(statement, index);
}

/// Whether the tables exist yet.
Result<bool> IsInitialised(Sqlite& database, const std::filesystem::path& path, int known_version) {
  ARROW_ASSIGN_OR_RAISE(const auto rows, database.Query("PRAGMA user_version"));
  const int version = std::stoi(rows.at(0).at(0));
  if (version > known_version) {
    return Error(ErrorKind::kRegistry, "The registry ", Quote(path.string()),
                 " has format version ", version, ", and this release reads up to ", known_version,
                 ". Upgrade featurewell.");
  }
  return version > 0;
}

}  // namespace

Result<Sqlite> Sqlite::Open(const std::filesystem::path& path, bool create) {
  sqlite3* connection = nullptr;
  // Without write permission, SQLite opens the file for reading.
  const int flags = SQLITE_OPEN_READWRITE + (create ? SQLITE_OPEN_CREATE : 0);
  const int code = sqlite3_open_v2(path.c_str(), &connection, flags, nullptr);
  Sqlite database;
  database.connection_.reset(connection, sqlite3_close);
  database.path_ = path;
  if (code != SQLITE_OK) return database.LastError();
  sqlite3_busy_timeout(connection, kLockTimeoutSeconds * 1000);
  return database;
}

Result<std::vector<Sqlite::Row>> Sqlite::Query(std::string_view sql,
                                               std::initializer_list<Parameter> parameters) {
  sqlite3_stmt* statement = nullptr;
  int code = sqlite3_prepare_v2(connection_.get(), sql.data(), static_cast<int>(sql.size()),
                                &statement, nullptr);
  const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> owner(statement,
                                                                         sqlite3_finalize);
  int index = 0;
  for (const Parameter& parameter : parameters) {
    if (code == SQLITE_OK) code = BindParameter(statement, ++index, parameter);
  }
  if (code != SQLITE_OK) return LastError();
  std::vector<Row> rows;
  for (code = sqlite3_step(statement); code == SQLITE_ROW; code = sqlite3_step(statement)) {
    Row& row = rows.emplace_back();
    for (int column = 0; column < sqlite3_column_count(statement); ++column) {
      const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement, column));
      row.emplace_back(text, text + sqlite3_column_bytes(statement, column));
    }
  }
  if (code != SQLITE_DONE) return LastError();
  return rows;
}

Status Sqlite::InTransaction(const std::function<Status()>& body) {
  // IMMEDIATE takes the write lock first. Taken later, it could fail without waiting.
  ARROW_RETURN_NOT_OK(Run("BEGIN IMMEDIATE"));
  Status status = Catching(body);
  if (status.ok()) status = Run("COMMIT");
  if (sqlite3_get_autocommit(connection_.get()) == 0) status &= Run("ROLLBACK");
  return status;
}

Status Sqlite::LastError() const {
  const int code = sqlite3_errcode(connection_.get());
  std::string cure = "Check that its folder is writable and its disk has room.";
  if (code == SQLITE_BUSY) {
    cure = Concat("Another process has held it for ", kLockTimeoutSeconds, " s; try again.");
  } else if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) {
    cure = "Restore it from a backup, or move it away and run `featurewell apply`.";
  }
  return Error(ErrorKind::kRegistry, "Cannot use the registry ", Quote(path_), ": ",
               sqlite3_errmsg(connection_.get()), ". ", cure);
}

Result<std::vector<Sqlite::Row>> SqliteFormat::Read(
    const std::filesystem::path& path, std::string_view sql,
    std::initializer_list<Sqlite::Parameter> parameters) const {
  using Rows = std::vector<Sqlite::Row>;
  if (std::error_code error; !std::filesystem::exists(path, error) && !error) return Rows();
  const ForkGuard guard;
  ARROW_ASSIGN_OR_RAISE(Sqlite database, Sqlite::Open(path, /*create=*/false));
  ARROW_ASSIGN_OR_RAISE(const bool is_initialised, IsInitialised(database, path, version));
  return is_initialised ? database.Query(sql, parameters) : Rows();
}

Status SqliteFormat::Write(const std::filesystem::path& path,
                           const std::function<Status(Sqlite&)>& body) const {
  std::error_code reported_by_open;
  std::filesystem::create_directories(path.parent_path(), reported_by_open);
  const ForkGuard guard;
  ARROW_ASSIGN_OR_RAISE(Sqlite database, Sqlite::Open(path, /*create=*/true));
  return database.InTransaction([&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(const bool is_initialised, IsInitialised(database, path, version));
    if (!is_initialised) {
      for (const std::string_view table : tables) ARROW_RETURN_NOT_OK(database.Run(table));
      ARROW_RETURN_NOT_OK(database.Run(Concat("PRAGMA user_version = ", version)));
    }
    return body(database);
  });
}

}  // namespace featurewell
