#pragma once

#include <cstddef>
#include <cstdint>

#include "offline/bound_lookup.h"
#include "offline/contest.h"
#include "offline/snapshots.h"

namespace featurewell {

/// For progress: scanning a row takes about as long as reading this many of its features.
inline constexpr int64_t kScanWork = 6;

struct ScanCounts {
  int64_t rows_skipped = 0;  ///< For a null key or time.
  int64_t rows_of_label_keys = 0;
};

/// When the labels see a row of `lookup`, arrivals aside.
Visibility VisibilityOf(const BoundLookup& lookup, const LabelTimes& labels);

/// Reads the keys and times of one part, and bids each row for the first label that can see
/// it. Nothing of the part is kept. Parts may be scanned in any order and at once.
Result<ScanCounts> ScanHistory(const BoundLookup& lookup, size_t part, const LabelIndex& labels,
                               Contest& contest, Snapshots& snapshots, Execution& execution);

}  // namespace featurewell
