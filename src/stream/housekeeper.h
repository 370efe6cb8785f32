#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "stream/follower.h"

namespace featurewell::stream {

/// The slow work on one source's state, which one worker does for all. For one thread.
class Housekeeper {
 public:
  /// `snapshot_every_us` is as for `Snapshotter::Refresh`, or negative for no snapshots.
  Housekeeper(const Workplace& place, int64_t snapshot_every_us, int64_t watermark)
      : place_(&place), snapshot_every_us_(snapshot_every_us), started_at_(watermark) {}

  /// Frees expired events, takes snapshots that are due, and removes archived rows that are no
  /// view's history and that nothing needs any more.
  Status Tend(const Reading& reading, Execution& execution);

 private:
  Status Expire(const FeatureView& view, const OnlineStore& store, int64_t watermark);
  Status DropUnwanted(const Reading& reading, const Positions& positions) const;

  const Workplace* place_;
  int64_t snapshot_every_us_;
  int64_t started_at_;
  /// By store and revision, the watermark at the last expiry.
  std::map<std::pair<std::string, uint64_t>, int64_t> expired_at_;
};

}  // namespace featurewell::stream
