#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "offline/history_scan.h"
#include "offline/winners.h"

namespace featurewell {

/// What one lookup has seen so far, over every chunk of labels.
struct MatchTally {
  int64_t labels = 0;         ///< Or the elements of their lists of keys.
  int64_t labels_usable = 0;  ///< With a key and a time.
  int64_t labels_matched = 0;
  int64_t labels_expired = 0;
  bool left_old_parts_unread = false;
  /// For each part, its counts once it has been read.
  std::vector<std::optional<ScanCounts>> parts;
};

/// Calls `scan`, in parallel, for each part of the source that may matter to these labels.
Status ScanParts(const BoundLookup& lookup, const LabelIndex& labels, MatchTally& tally,
                 Execution& execution, const std::function<Result<ScanCounts>(size_t part)>& scan);

/// Finds each label's row in one view. The history is streamed, never sorted or held: each row
/// competes for the first label that can see it, and one pass per key then carries the winners on
/// to later labels.
Result<Winners> MatchLabels(const BoundLookup& lookup, const LabelIndex& labels, MatchTally& tally,
                            Execution& execution);

}  // namespace featurewell
