#pragma once

#include <cstdint>
#include <vector>

#include "model/time.h"
#include "plan/plan.h"
#include "sources/source_opener.h"

namespace featurewell {

/// Labels for a request that has none: one row for each key with a row in `range`, sorted by key,
/// and stamped with the range's end, which must be whole microseconds. Where views have different
/// keys, the other views' key columns are null.
Result<DatasetPtr> LabelsForRange(const Plan& plan, const TimeRange& range, SourceOpener& opener);

/// Each key with a row up to `end`, in the order in which labels come to see them.
struct KeysInOrderSeen {
  TablePtr keys;
  std::vector<int64_t> seen_from_us;
};
Result<KeysInOrderSeen> KeysUpTo(const Plan& plan, Nanos end, SourceOpener& opener);

}  // namespace featurewell
