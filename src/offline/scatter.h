#pragma once

#include <span>

#include <arrow/chunked_array.h>

#include "offline/winners.h"

namespace featurewell {

/// Reads the winners' values and puts each where its labels are; the other labels get nulls.
/// Numbers go straight from the page to the result, and are never held in between.
Result<arrow::ChunkedArrayVector> FetchFeatures(const Dataset& dataset,
                                                std::span<const WantedColumn> features,
                                                const Winners& winners, Execution& execution);

}  // namespace featurewell
