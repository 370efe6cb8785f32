#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "online/bucket_cache.h"
#include "online/entity_keys.h"
#include "online/online_store.h"

namespace featurewell {

struct ServedSegment : Segment {
  std::shared_ptr<const SegmentFile> file;  ///< Null if it is read from the store.

  bool HasExpired() const;
};

/// Gathers reads of one store into one round trip. For one thread.
///
/// Each read names where its value is to go; that stays empty if there is none. Keys and targets
/// must last until `Run`, and values last as long as this does.
class Lookups {
 public:
  /// `cache` may be null.
  Lookups(const OnlineStore& store, const Snapshot& snapshot, const BucketCache* cache)
      : store_(&store), snapshot_(&snapshot), cache_(cache) {}

  void Entries(const ServedSegment& segment, const EntityKeys& keys,
               std::span<std::string_view> values);
  void Entry(const ServedSegment& segment, std::string_view key, uint64_t hash,
             std::string_view& value);

  /// Nothing is read from the space zero.
  void Roots(uint64_t space, const EntityKeys& keys, std::span<std::string_view> values);
  void Cell(const Store::Cell& cell, std::string_view& value);

  bool has_reads() const { return !wanted_.buckets.empty() || !wanted_.cells.empty(); }

  /// Fails as `OnlineStore::Read` does, even with no reads. It can be used again afterwards.
  Status Run();

 private:
  struct Pending {
    std::string_view key;
    std::string_view* value;
  };

  std::shared_ptr<const SegmentFile> FileOf(const ServedSegment& segment, size_t lookups);
  void FromBucket(const Segment& segment, std::string_view key, uint64_t hash,
                  std::string_view& value);

  const OnlineStore* store_;
  const Snapshot* snapshot_;
  const BucketCache* cache_;
  Store::Wanted wanted_;
  std::vector<Pending> entries_;
  std::vector<std::string_view*> cells_;
  std::vector<std::shared_ptr<const void>> memory_;
};

}  // namespace featurewell
