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

/// A store as it was at one time.
struct StoreState {
  const OnlineStore* store = nullptr;
  SnapshotPtr snapshot;
  bool is_down = false;  ///< Then only the cache is asked, for what it was last known to have.
};

/// Gathers reads of one store into one round trip. For one thread.
///
/// Each read names where its value is to go; that stays empty if there is none. Keys and targets
/// must last until `Run`, and values last as long as this does.
class Lookups {
 public:
  /// `cache` may be null.
  Lookups(const StoreState& state, const BucketCache* cache) : state_(&state), cache_(cache) {}

  /// The empty value of an entry that cannot be had, because its store is down.
  static bool IsUnknown(std::string_view value) { return value.data() == kUnknown.data(); }
  bool has_unknown() const { return has_unknown_; }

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

  static constexpr char kUnknownMark[] = "?";
  /// The end of a text of its own, so that no other empty value has its address.
  static constexpr std::string_view kUnknown = std::string_view(kUnknownMark).substr(1);

  Status RunThroughCache();
  Result<Store::Found> Read(Store::Wanted wanted);
  std::shared_ptr<const SegmentFile> FileOf(const ServedSegment& segment, size_t lookups);
  void FromBucket(const Segment& segment, std::string_view key, uint64_t hash,
                  std::string_view& value);

  const StoreState* state_;
  const BucketCache* cache_;
  Store::Wanted wanted_;
  std::vector<Pending> entries_;
  std::vector<std::string_view*> cells_;
  std::vector<std::shared_ptr<const void>> memory_;
  bool has_unknown_ = false;
};

}  // namespace featurewell
