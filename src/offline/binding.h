#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/keys.h"
#include "plan/plan.h"
#include "sources/reading.h"
#include "sources/source_opener.h"

namespace featurewell {

/// The time column of labels and sources that name none, if they have it.
inline const std::string kUsualTimeColumn = "event_timestamp";

struct TrainingOptions {
  std::string timestamp_field;  ///< The labels' time column; empty to find it.
  std::string timestamp_format;
  bool strict_pit = true;
  bool filter_by_created_timestamp = false;
  bool include_event_timestamps = false;
};

struct BoundKey {
  WantedColumn source;  ///< Bare text is parsed to this type first.
  std::string label_column;
  KeyEncoding encoding{};

  /// Stored values in the form that the labels' index takes.
  Result<ArrayPtr> Encode(const ArrayPtr& stored) const;
};

/// A lookup with its source open, its types checked, and its rules reduced to numbers.
///
/// A label at time t takes, of the rows with its key that it can see, the one with the greatest
/// `Stamp`, unless that is older than t - `max_age`.
struct BoundLookup {
  std::string name;
  DatasetPtr dataset;
  std::vector<BoundKey> keys;
  std::vector<WantedColumn> features;

  std::optional<TimeColumn> event_time;  ///< None for a static source.
  std::optional<TimeColumn> created_time;

  /// A row is seen from this long after its event time, and from each of its `arrivals`.
  Nanos lag = 0;
  std::vector<TimeColumn> arrivals;
  Nanos max_age = kForever;
  Match match = Match::kAsOf;
  bool snapshot = false;

  bool sees_the_future() const { return lag < 0; }
};

struct BoundLabels {
  DatasetPtr dataset;
  std::vector<WantedColumn> columns;
  std::optional<TimeColumn> time;  ///< None if every label is at `now`.
  Nanos now = 0;

  size_t IndexOf(const std::string& column) const;
};

struct BoundPlan {
  BoundLabels labels;
  std::vector<BoundLookup> lookups;  ///< Aligned with `Plan::lookups`.
};

/// Opens the plan's sources and checks them, and the labels, against it.
Result<BoundPlan> Bind(const Plan& plan, DatasetPtr labels, const TrainingOptions& options,
                       SourceOpener& opener);

/// The type that a key's values have once parsed: declared, stored or suggested by its text.
Result<ColumnInfo> KeyType(const Field& key, const Dataset& dataset, Execution& execution);

/// The Arrow type in which a feature comes out.
Result<TypePtr> FeatureType(const Field& feature, const Dataset& dataset, Execution& execution);

/// One of the source's time columns; none if `name` is empty.
Result<std::optional<TimeColumn>> BindTime(const Source& source, const std::string& name,
                                           const Dataset& dataset, Execution& execution);

/// Puts the view's name before the message of a failure.
template <typename Outcome>
Outcome InView(const std::string& name, Outcome outcome) {
  if (outcome.ok()) return outcome;
  return InContext(std::move(outcome), ErrorKind::kData, Concat("Feature view ", Quote(name)));
}

}  // namespace featurewell
