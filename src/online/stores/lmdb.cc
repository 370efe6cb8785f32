#include "online/stores/lmdb.h"

#include <lmdb.h>
#include <sys/stat.h>

#include <map>
#include <mutex>
#include <system_error>
#include <utility>

#include "runtime/process.h"

namespace featurewell {
namespace {

MDB_val ValueOf(std::string_view bytes) { return {bytes.size(), const_cast<char*>(bytes.data())}; }

std::string_view BytesOf(const MDB_val& value) {
  return {static_cast<const char*>(value.mv_data), value.mv_size};
}

/// By device and inode, since one folder may have many paths.
struct OpenFolders {
  std::mutex mutex;
  std::map<std::pair<dev_t, ino_t>, std::pair<std::unique_ptr<Lmdb>, int>> with_users;
};

/// It is never destroyed, since stores may outlive other statics.
const PerProcess<OpenFolders>* const kOpenFolders = new PerProcess<OpenFolders>;

}  // namespace

Result<std::shared_ptr<const Lmdb>> Lmdb::Open(const std::filesystem::path& folder) {
  auto fresh = std::make_unique<Lmdb>();
  fresh->folder_ = folder;
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  ARROW_RETURN_NOT_OK(fresh->Check(error.value()));
  OpenFolders& open = **kOpenFolders;
  const std::scoped_lock lock(open.mutex);
  struct stat facts{};
  const std::filesystem::path file = folder / "data.mdb";
  const auto identity = [&] {
    return stat(file.c_str(), &facts) == 0 ? std::pair(facts.st_dev, facts.st_ino)
                                           : std::pair<dev_t, ino_t>();
  };
  auto entry = open.with_users.find(identity());
  if (entry == open.with_users.end()) {
    ARROW_RETURN_NOT_OK(fresh->Start());
    entry = open.with_users.try_emplace(identity(), std::move(fresh), 0).first;
  }
  ++entry->second.second;
  // Closing happens under the lock too: it would release the file locks of a newer opening.
  return std::shared_ptr<const Lmdb>(entry->second.first.get(), [&open, entry](const Lmdb*) {
    const std::scoped_lock closing(open.mutex);
    if (--entry->second.second == 0) open.with_users.erase(entry);
  });
}

Status Lmdb::Start() {
  // Only address space: the file grows as it fills.
  constexpr size_t kLargestFile = size_t{256} << 30U;
  constexpr unsigned kMostReadsAtOnce = 4096;
  MDB_env* environment = nullptr;
  ARROW_RETURN_NOT_OK(Check(mdb_env_create(&environment)));
  environment_.reset(environment, mdb_env_close);
  ARROW_RETURN_NOT_OK(Check(mdb_env_set_mapsize(environment, kLargestFile)));
  ARROW_RETURN_NOT_OK(Check(mdb_env_set_maxreaders(environment, kMostReadsAtOnce)));
  ARROW_RETURN_NOT_OK(Check(mdb_env_open(environment, folder_.c_str(), MDB_NOTLS, 0666)));
  ARROW_RETURN_NOT_OK(Check(mdb_reader_check(environment, nullptr)));
  ARROW_ASSIGN_OR_RAISE(Transaction first, BeginReading());
  ARROW_RETURN_NOT_OK(Check(mdb_dbi_open(first.transaction_.get(), nullptr, 0, &table_)));
  return first.Commit();
}

Status Lmdb::Check(int code) const {
  if (code == MDB_SUCCESS) return Status::OK();
  return Error(ErrorKind::kStore, "Cannot use ", Quote(folder_.string()), ": ", mdb_strerror(code),
               ". Check that it is a writable folder, and that its disk has room.");
}

Result<Lmdb::Transaction> Lmdb::BeginReading() const {
  MDB_txn* transaction = nullptr;
  ARROW_RETURN_NOT_OK(Check(mdb_txn_begin(environment_.get(), nullptr, MDB_RDONLY, &transaction)));
  return Transaction(*this, transaction);
}

Result<Lmdb::Transaction> Lmdb::BeginWriting() const {
  // A reader that was killed would keep every old page from being used again.
  ARROW_RETURN_NOT_OK(Check(mdb_reader_check(environment_.get(), nullptr)));
  MDB_txn* transaction = nullptr;
  ARROW_RETURN_NOT_OK(Check(mdb_txn_begin(environment_.get(), nullptr, 0, &transaction)));
  return Transaction(*this, transaction);
}

Lmdb::Transaction::Transaction(const Lmdb& database, MDB_txn* transaction)
    : database_(&database), transaction_(transaction, mdb_txn_abort) {}

Result<std::string_view> Lmdb::Transaction::Get(std::string_view key) const {
  MDB_val name = ValueOf(key);
  MDB_val value{};
  const int code = mdb_get(transaction_.get(), database_->table_, &name, &value);
  if (code == MDB_NOTFOUND) return std::string_view();
  ARROW_RETURN_NOT_OK(database_->Check(code));
  return BytesOf(value);
}

Status Lmdb::Transaction::Put(std::string_view key, std::string_view value) {
  MDB_val name = ValueOf(key);
  MDB_val bytes = ValueOf(value);
  const int code = value.empty() ? mdb_del(transaction_.get(), database_->table_, &name, nullptr)
                                 : mdb_put(transaction_.get(), database_->table_, &name, &bytes, 0);
  return database_->Check(code == MDB_NOTFOUND ? MDB_SUCCESS : code);
}

Status Lmdb::Transaction::Walk(
    std::string_view first,
    const std::function<bool(std::string_view, std::string_view)>& visit) const {
  MDB_cursor* cursor = nullptr;
  ARROW_RETURN_NOT_OK(
      database_->Check(mdb_cursor_open(transaction_.get(), database_->table_, &cursor)));
  const std::unique_ptr<MDB_cursor, void (*)(MDB_cursor*)> owner(cursor, mdb_cursor_close);
  MDB_val key = ValueOf(first);
  MDB_val value{};
  int code = mdb_cursor_get(cursor, &key, &value, MDB_SET_RANGE);
  while (code == MDB_SUCCESS && visit(BytesOf(key), BytesOf(value))) {
    code = mdb_cursor_get(cursor, &key, &value, MDB_NEXT);
  }
  return database_->Check(code == MDB_NOTFOUND ? MDB_SUCCESS : code);
}

Status Lmdb::Transaction::Commit() {
  return database_->Check(mdb_txn_commit(transaction_.release()));
}

}  // namespace featurewell
