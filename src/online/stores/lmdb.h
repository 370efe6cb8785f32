#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>

#include "model/error.h"

struct MDB_env;
struct MDB_txn;

namespace featurewell {

/// One LMDB file, open once in each process, as LMDB requires. Safe from many threads.
class Lmdb {
 public:
  /// For one thread. What it gives lasts until it changes something or ends. Dropping it undoes it.
  class Transaction {
   public:
    /// Empty if there is no such key.
    Result<std::string_view> Get(std::string_view key) const;

    /// An empty value removes the key.
    Status Put(std::string_view key, std::string_view value);

    /// Visits the entries from `first` on, in order, until `visit` returns false.
    Status Walk(
        std::string_view first,
        const std::function<bool(std::string_view key, std::string_view value)>& visit) const;

    Status Commit();

   private:
    friend Lmdb;
    Transaction(const Lmdb& database, MDB_txn* transaction);

    const Lmdb* database_;
    std::unique_ptr<MDB_txn, void (*)(MDB_txn*)> transaction_;
  };

  /// Creates the folder if need be.
  static Result<std::shared_ptr<const Lmdb>> Open(const std::filesystem::path& folder);

  Result<Transaction> BeginReading() const;

  /// Waits for any other writer, in any process.
  Result<Transaction> BeginWriting() const;

 private:
  Status Start();
  Status Check(int code) const;

  std::filesystem::path folder_;
  std::shared_ptr<MDB_env> environment_;
  unsigned table_ = 0;
};

}  // namespace featurewell
