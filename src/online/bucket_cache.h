#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "online/segment_file.h"
#include "runtime/process.h"

namespace featurewell {

/// Copies, near this process, of parts of segments. A segment never changes, so no copy is ever
/// stale; live rows and events are in none. Safe from many threads.
class BucketCache {
 public:
  using Name = std::pair<uint64_t, uint64_t>;  ///< The segment's id and the bucket's index.
  using Bytes = std::shared_ptr<const std::string>;

  /// A larger and slower tier. Its failures are misses.
  class Disk {
   public:
    virtual ~Disk() = default;
    virtual std::vector<Bytes> Find(std::span<const Name> names) const = 0;
    virtual void Add(std::span<const Name> names, std::span<const Bytes> buckets) const = 0;
  };

  struct Counts {
    int64_t hits = 0;
    int64_t misses = 0;  ///< Of memory. The next two are among them.
    int64_t disk_hits = 0;
    int64_t collapsed = 0;  ///< Those that some lookup was already fetching.
    int64_t bytes = 0;
  };

  /// What is kept besides, until it is replaced as a whole.
  struct Pinned {
    absl::flat_hash_map<Name, Bytes> buckets;
    absl::flat_hash_map<uint64_t, std::shared_ptr<const SegmentFile>> files;
  };

  using Fetch = std::function<Result<std::vector<Bytes>>(std::span<const Name> names)>;

  explicit BucketCache(size_t most_bytes, std::shared_ptr<const Disk> disk = nullptr)
      : most_bytes_(most_bytes), disk_(std::move(disk)) {}

  /// Each gives null if memory has no such thing.
  Bytes Find(const Name& name) const;
  std::shared_ptr<const SegmentFile> FindFile(uint64_t segment, int64_t lookups) const;

  /// Null for each that the disk lacks.
  std::vector<Bytes> FindOnDisk(std::span<const Name> names) const;

  /// Gets buckets that `Find` lacked, and keeps them. It calls `fetch` at least once, with those
  /// that neither the disk has nor another thread is getting. For those it waits up to `patience`.
  Result<std::vector<Bytes>> Fill(std::span<const Name> names, const Fetch& fetch,
                                  std::chrono::milliseconds patience) const;

  void Pin(Pinned pinned) const;

  /// All that was added lately, which it then forgets.
  Pinned TakeRecent() const;

  Counts counts() const;

 private:
  static constexpr size_t kShards = 16;

  struct Flight;

  /// A bucket that is on its way.
  struct Seat {
    std::shared_ptr<const Flight> flight;
    size_t place = 0;
  };

  /// When the recent half is full it becomes the older one, and a hit moves a bucket back.
  struct alignas(64) Shard {
    std::mutex mutex;
    std::shared_ptr<const Pinned> pinned;
    absl::flat_hash_map<Name, Bytes> recent;
    absl::flat_hash_map<Name, Bytes> older;
    absl::flat_hash_map<Name, Seat> coming;
    size_t recent_bytes = 0;
    size_t older_bytes = 0;
    Counts counts;
  };

  Shard& ShardOf(const Name& name) const {
    return (*shards_)[(name.first + name.second) % kShards];
  }
  Bytes FindIn(Shard& shard, const Name& name) const;
  void Keep(Shard& shard, const Name& name, const Bytes& bucket) const;
  Status Fly(Flight& flight, const Fetch& fetch) const;

  size_t most_bytes_;
  std::shared_ptr<const Disk> disk_;
  PerProcess<std::array<Shard, kShards>> shards_;
};

}  // namespace featurewell
