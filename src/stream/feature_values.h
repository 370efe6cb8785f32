#pragma once

#include <cstdint>

#include "online/project.h"

namespace featurewell::stream {

/// The view's key columns of `rows`, once for each key that has no null.
Result<TablePtr> DistinctKeys(const FeatureView& view, const arrow::Table& rows);

/// `keys`, and then the view's features as a training set has them at that time.
Result<TablePtr> ComputeFeatures(const FeatureView& view, const TablePtr& keys, int64_t time_us,
                                 SourceLocations locations, Execution& execution);

}  // namespace featurewell::stream
