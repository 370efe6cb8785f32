#pragma once

#include <cstdint>
#include <vector>

#include "online/entity_keys.h"
#include "online/project.h"
#include "publish/view_scan.h"

namespace featurewell {

/// Changes the live rows and events of one revision in one store. Each key changes in one step,
/// however many writers there are, and a write that is repeated changes nothing. For one thread.
class LiveWriter {
 public:
  /// The revision must be in the store's manifest. With `execution`, some keys are worked on while
  /// others are on their way to the store.
  LiveWriter(const OnlineStore& store, LayoutPtr layout, Execution* execution = nullptr)
      : store_(&store), layout_(std::move(layout)), execution_(execution) {}

  enum class Ties : uint8_t { kReplace, kKeep };

  /// Each takes records as `ViewScan` gives them. A row is kept only if it is its key's newest.
  Status WriteRows(std::vector<Record> rows, Ties ties = Ties::kReplace);
  Status WriteEvents(std::vector<Record> events);

  /// Hides the rows and events of `keys` up to `time`, in every version, and frees the live ones.
  Status Delete(const EntityKeys& keys, int64_t time);

  /// Only hides. Each record's value is the time for its key, as fixed bytes.
  Status Hide(std::vector<Record> deletions);

  /// Frees the events that every version that is kept has taken over, and any before `expired`.
  Status Prune(int64_t expired = kEarliestNanos);

  /// Zero if it is not there and `create` is false, or if the revision is gone.
  Result<uint64_t> Space(uint64_t StoredRevision::* member, bool create);

 private:
  Status UpdateEvents(uint64_t space, std::vector<Record> events, int64_t drop_before);

  const OnlineStore* store_;
  LayoutPtr layout_;
  Execution* execution_;
};

/// No version that is kept, or is being made, needs a live event before this.
int64_t OldestNeeded(const Manifest& manifest, const Layout& layout);

Result<Deletions> ReadDeletions(const OnlineStore& store, const Layout& layout);

}  // namespace featurewell
