#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include <absl/container/flat_hash_map.h>

#include "online/segment_file.h"
#include "runtime/process.h"

namespace featurewell {

/// Copies, in this process, of parts of segments. A segment never changes, so no copy is ever
/// stale; live rows and events are in none. Safe from many threads.
class BucketCache {
 public:
  using Name = std::pair<uint64_t, uint64_t>;  ///< The segment's id and the bucket's index.
  using Bytes = std::shared_ptr<const std::string>;

  struct Counts {
    int64_t hits = 0;
    int64_t misses = 0;
  };

  /// What is kept besides, until it is replaced as a whole.
  struct Pinned {
    absl::flat_hash_map<Name, Bytes> buckets;
    absl::flat_hash_map<uint64_t, std::shared_ptr<const SegmentFile>> files;
  };

  explicit BucketCache(size_t most_bytes) : most_bytes_(most_bytes) {}

  /// Each gives null if it has no such thing.
  Bytes Find(const Name& name) const;
  std::shared_ptr<const SegmentFile> FindFile(uint64_t segment, int64_t lookups) const;

  void Add(const Name& name, std::string_view bucket) const;

  void Pin(Pinned pinned) const;

  /// All that was added lately, which it then forgets.
  Pinned TakeRecent() const;

  Counts counts() const;

 private:
  /// When the recent half is full it becomes the older one, and a hit moves a bucket back.
  struct State {
    std::mutex mutex;
    Pinned pinned;
    absl::flat_hash_map<Name, Bytes> recent;
    absl::flat_hash_map<Name, Bytes> older;
    size_t recent_bytes = 0;
    Counts counts;
  };

  void Keep(State& state, const Name& name, const Bytes& bucket) const;

  size_t most_bytes_;
  PerProcess<State> state_;
};

}  // namespace featurewell
