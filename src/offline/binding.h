#pragma once

#include <optional>
#include <string>
#include <vector>

#include "offline/bound_lookup.h"
#include "plan/program.h"

namespace featurewell {

struct BoundLabels {
  DatasetPtr dataset;
  std::vector<WantedColumn> columns;
  std::optional<TimeColumn> time;  ///< None if every label is at `now`.
  Nanos now = 0;

  size_t IndexOf(const std::string& column) const;
  TypePtr time_type() const { return arrow::timestamp(time ? time->unit : TimeUnit::NANO, "UTC"); }
};

/// Where one of a fetch's columns comes from.
struct FetchedColumn {
  size_t lookup = 0;
  size_t feature = 0;  ///< Into that lookup's features.
};

/// A plan, compiled against its sources and labels.
struct BoundPlan {
  Program program;
  BoundLabels labels;
  std::vector<BoundLookup> lookups;
  std::vector<std::vector<FetchedColumn>> fetched;  ///< For each step.
};

/// Opens the sources that the plan needs and checks them, and the labels, against it. With null
/// `labels`, the caller's columns are taken to be as the definitions say.
Result<BoundPlan> Bind(const Plan& plan, DatasetPtr labels, const TrainingOptions& options,
                       SourceOpener& opener);

}  // namespace featurewell
