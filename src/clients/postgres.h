#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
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
/// Parameters and results are in PostgreSQL's binary form. It heeds the thread's `Deadline`.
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

  /// `keywords` are libpq's. A server takes few connections, so beyond `most_queries` at once,
  /// `Query` waits its turn.
  Postgres(StringMap keywords, int64_t most_queries)
      : keywords_(std::move(keywords)), most_queries_(most_queries) {}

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
  struct Turns {
    std::mutex mutex;
    std::condition_variable freed;
    int64_t taken = 0;
  };

  Result<Rows> Persist(const std::string& sql, std::span<const std::string> parameters) const;

  StringMap keywords_;
  int64_t most_queries_;
  PerProcess<Turns> turns_;
  ConnectionPool<Session> pool_;
};

}  // namespace featurewell
