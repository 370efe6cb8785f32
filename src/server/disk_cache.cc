#include "server/disk_cache.h"

#include <algorithm>
#include <string>
#include <vector>

#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>

namespace featurewell::server {
namespace {

std::string KeyOf(const BucketCache::Name& name) {
  std::string key;
  AppendBigEndian(key, name.first);
  AppendVarint(key, name.second);
  return key;
}

class RocksCache final : public BucketCache::Disk {
 public:
  explicit RocksCache(rocksdb::DB* database) : database_(database) {}

  std::vector<BucketCache::Bytes> Find(std::span<const BucketCache::Name> names) const override {
    std::vector<std::string> keys(names.size());
    std::ranges::transform(names, keys.begin(), KeyOf);
    const std::vector<rocksdb::Slice> slices(keys.begin(), keys.end());
    std::vector<rocksdb::PinnableSlice> values(names.size());
    std::vector<rocksdb::Status> statuses(names.size());
    database_->MultiGet({}, database_->DefaultColumnFamily(), names.size(), slices.data(),
                        values.data(), statuses.data());
    std::vector<BucketCache::Bytes> buckets(names.size());
    for (size_t i = 0; i < names.size(); ++i) {
      if (statuses[i].ok()) buckets[i] = std::make_shared<const std::string>(values[i].ToString());
    }
    return buckets;
  }

  void Add(std::span<const BucketCache::Name> names,
           std::span<const BucketCache::Bytes> buckets) const override {
    rocksdb::WriteBatch batch;
    for (size_t i = 0; i < names.size(); ++i) batch.Put(KeyOf(names[i]), *buckets[i]);
    // A request never waits for the disk, and what a crash loses is only read again.
    rocksdb::WriteOptions options;
    options.disableWAL = true;
    options.no_slowdown = true;
    database_->Write(options, &batch);
  }

 private:
  std::unique_ptr<rocksdb::DB> database_;
};

}  // namespace

Result<std::shared_ptr<const BucketCache::Disk>> OpenDiskCache(const std::filesystem::path& folder,
                                                               size_t most_bytes) {
  rocksdb::Options options;
  options.create_if_missing = true;
  options.compaction_style = rocksdb::kCompactionStyleFIFO;
  options.compaction_options_fifo.max_table_files_size = most_bytes;
  options.write_buffer_size =
      std::clamp<size_t>(most_bytes / 8, size_t{64} << 10U, size_t{64} << 20U);
  options.compression = rocksdb::kNoCompression;
  options.info_log_level = rocksdb::WARN_LEVEL;
  options.keep_log_file_num = 2;
  options.stats_dump_period_sec = 0;
  rocksdb::BlockBasedTableOptions table;
  // A lookup passes the filter of every file.
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(16));
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));

  // A folder of its own, since RocksDB deletes files that it takes for its leftovers.
  const std::filesystem::path own = folder / "featurewell-cache-1";
  std::error_code reported_by_open;
  std::filesystem::create_directories(own, reported_by_open);
  rocksdb::DB* database = nullptr;
  const rocksdb::Status opened = rocksdb::DB::Open(options, own, &database);
  if (opened.ok()) return std::make_shared<const RocksCache>(database);
  return Error(ErrorKind::kServer, "Cannot open the disk cache: ", opened.ToString(),
               ". Give each server a folder of its own, which may be emptied while it is stopped.");
}

}  // namespace featurewell::server
