#pragma once

#include "offline/match.h"
#include "plan/program.h"

namespace featurewell {

/// Computes a view's aggregations for each label row. The events within reach are cut by key into
/// partitions that fit the cache; each is sorted, and one pass then slides every window over it.
Result<Columns> ComputeWindows(const BoundLookup& lookup, const LabelIndex& labels,
                               MatchTally& tally, Execution& execution);

}  // namespace featurewell
