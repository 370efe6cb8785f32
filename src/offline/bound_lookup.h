#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/keys.h"
#include "offline/column_types.h"
#include "plan/plan.h"
#include "sources/source_opener.h"

namespace featurewell {

struct BoundWindows;

struct TrainingOptions {
  std::string timestamp_field;  ///< The labels' time column; empty to find it.
  std::string timestamp_format;
  bool strict_pit = true;
  bool filter_by_created_timestamp = false;
};

struct BoundKey {
  WantedColumn source;       ///< Bare text is parsed to this type first.
  size_t binding = 0;        ///< Into `Step::keys`.
  std::string label_column;  ///< Or "view:feature"; for messages.
  KeyEncoding encoding{};

  /// Stored values in the form that the labels' index takes.
  Result<ArrayPtr> Encode(const ArrayPtr& stored) const;
};

/// One pass over a view's source, with the source open, its types checked, and its rules reduced to
/// numbers.
///
/// A label at time t takes, of the rows with its key that it can see, the one with the greatest
/// `Stamp`, unless that is older than t - `max_age`. With `windows`, it aggregates them instead.
struct BoundLookup {
  std::string name;
  size_t step = 0;
  DatasetPtr dataset;
  std::vector<BoundKey> keys;
  std::vector<WantedColumn> features;  ///< The source's columns, or the aggregations.
  std::shared_ptr<BoundWindows> windows;

  ScanColumns expression_columns;  ///< What `filter` and `windows` read.
  std::optional<SourceExpression> filter;

  std::optional<TimeColumn> event_time;  ///< None for a static source.
  std::optional<TimeColumn> created_time;

  /// A row is seen from this long after its event time, and from each of its `arrivals`.
  Nanos lag = 0;
  std::vector<TimeColumn> arrivals;
  Nanos max_age = kForever;
  Match match = Match::kAsOf;
  bool snapshot = false;

  TimeUnit time_unit() const { return event_time ? event_time->unit : TimeUnit::SECOND; }
  bool sees_the_future() const { return lag < 0; }
};

/// All but the keys and features. `for_windows` binds the view's events, and not its newest rows.
Result<BoundLookup> BindRows(const Step& step, bool for_windows, const TrainingOptions& options,
                             SourceOpener& opener);
Result<BoundLookup> BindRows(const Step& step, bool for_windows, const TrainingOptions& options,
                             DatasetPtr dataset, Execution& execution);

/// Checks that one of the step's keys can be compared with label values of `label_type`.
Result<BoundKey> BindKey(const Plan& plan, size_t step, size_t binding, const TypePtr& label_type,
                         const Dataset& source, Execution& execution);

}  // namespace featurewell
