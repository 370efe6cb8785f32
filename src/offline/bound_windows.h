#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "aggregate/aggregator.h"
#include "aggregate/window.h"
#include "offline/bound_lookup.h"

namespace featurewell {

/// Something that is kept of each event besides its key and time. Aggregations share lanes.
struct Lane {
  std::variant<SourceExpression, TimeColumn> source;
  Cells cells;
  bool is_condition = false;  ///< It has no cells, and is null unless it is true.
  /// The condition outside which the lane is not needed, and so must not fail.
  std::optional<size_t> guard;
};

/// Which events an aggregation takes: those that are not null in any of these lanes.
struct Selection {
  std::optional<size_t> value;
  std::optional<size_t> condition;
  std::optional<size_t> category;

  friend auto operator<=>(const Selection&, const Selection&) = default;
};

struct BoundAggregation {
  Aggregation definition;
  AggregatorPtr aggregator;
  Selection selection;
  Cells categories;
  size_t window = 0;  ///< Into `BoundWindows::windows`.
};

struct BoundWindows {
  TimeColumn event_time;
  std::vector<Lane> lanes;  ///< A guard comes before what it guards.
  std::optional<size_t> created_time;
  std::optional<size_t> event_id;
  std::vector<size_t> arrivals;  ///< Aligned with `BoundLookup::arrivals`.

  std::vector<Window> windows;
  std::vector<BoundAggregation> aggregations;  ///< Aligned with `BoundLookup::features`.
};

/// Gives `lookup` its `windows`, with the lanes that order events and no aggregation yet.
Status BindEvents(const Source& source, const ColumnTyper& type_of, BoundLookup& lookup);

Status AddAggregation(const Aggregation& aggregation, const ColumnTyper& type_of,
                      BoundLookup& lookup);

}  // namespace featurewell
