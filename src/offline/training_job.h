#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <arrow/type_fwd.h>

#include "offline/binding.h"
#include "plan/plan.h"

namespace featurewell {

/// A training set, checked and ready to compute: every label row once, in order, with its columns
/// and then the plan's. Immutable, so it can be run any number of times and from many threads.
struct TrainingJob : BoundPlan {
  static Result<std::shared_ptr<const TrainingJob>> Make(Plan plan, DatasetPtr labels,
                                                         const TrainingOptions& options,
                                                         SourceOpener& opener);

  Plan plan;
  std::shared_ptr<arrow::Schema> schema;

  Transformer transformer;
  Resources resources;
  /// How many labels fit the memory limit at once. Each such chunk reads the sources again.
  int64_t chunk_rows = 0;

  int64_t chunk_count() const { return (labels.dataset->rows() + chunk_rows - 1) / chunk_rows; }
};

}  // namespace featurewell
