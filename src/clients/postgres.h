#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "clients/connection_pool.h"
#include "model/definitions.h"

struct pg_conn;
struct pg_result;

namespace featurewell {

/// A PostgreSQL database. It connects when first used. Safe from many threads and after fork.
/// Parameters and results are in PostgreSQL's binary form.
class Postgres {
 public:
  class Rows {
   public:
    explicit Rows(pg_result* result);

    int size() const;
    std::optional<std::string_view> At(int row, int column) const;
    int64_t BigintAt(int row, int column) const;
    const std::shared_ptr<pg_result>& memory() const { return result_; }

   private:
    std::shared_ptr<pg_result> result_;
  };

  /// One connection, for one thread. Dropping it rolls back whatever it has begun.
  class Session {
   public:
    explicit Session(pg_conn* connection);

    Result<Rows> Query(const std::string& sql, std::span<const std::string> parameters = {});

    /// After `Query` has begun a COPY FROM STDIN.
    Status Copy(std::string_view bytes);
    Status EndCopy();

   private:
    friend Postgres;

    Result<Rows> Checked(pg_result* result) const;
    Status Failure(const pg_result* result) const;

    std::shared_ptr<pg_conn> connection_;
  };

  /// `keywords` are libpq's.
  explicit Postgres(StringMap keywords) : keywords_(std::move(keywords)) {}

  /// One statement. It is sent again after a broken connection or a deadlock, so it must be
  /// repeatable. If it names a table that does not exist, the failure is a `KeyError`.
  Result<Rows> Query(const std::string& sql, std::span<const std::string> parameters = {}) const;

  Result<std::unique_ptr<Session>> Borrow() const;
  void Return(std::unique_ptr<Session> session) const { pool_.Return("", std::move(session)); }

  static std::string Identifier(std::string_view name);
  static std::string Bigint(int64_t value);
  static std::string ByteaArray(std::span<const std::string_view> values);
  static std::string BigintArray(std::span<const int64_t> values);

 private:
  StringMap keywords_;
  ConnectionPool<Session> pool_;
};

}  // namespace featurewell
