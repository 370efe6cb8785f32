#pragma once

#include <functional>
#include <optional>
#include <string>

#include "sources/reading.h"

// The time columns of a source, and which of its rows they make visible.

namespace featurewell {

/// One of the source's time columns; none if `name` is empty, or is the archive's and there is
/// nothing in that.
Result<std::optional<TimeColumn>> BindTime(const Source& source, const std::string& name,
                                           const Dataset& dataset, Execution& execution);

/// The times in a part, if they are known without reading it.
std::optional<TimeRange> KnownTimes(const Dataset& dataset, size_t part, const TimeColumn& column);

/// How long after its time a row of this part becomes visible.
Nanos DelayOf(const Source& source, const Dataset& dataset, size_t part);

using PartFilter = std::function<bool(size_t part)>;

/// The greatest event time up to `latest` among the rows that are visible at `as_of`, whatever the
/// source's `where`; none if there is no such row. Null `is_wanted` takes every part.
Result<std::optional<Nanos>> NewestVisible(const Source& source, const Dataset& dataset,
                                           Nanos as_of, Nanos latest, const PartFilter& is_wanted,
                                           Execution& execution);

/// The cut: batch events count before it, and live ones from it on.
inline Nanos CutAfter(std::optional<Nanos> newest_batch_event) {
  return newest_batch_event ? *newest_batch_event + 1 : -kForever;
}

/// The oldest time at which a live event counts. Before the cut, only its id can show that it is
/// not one of the batch's.
inline Nanos LiveFrom(const Source& source, Nanos cut, bool has_id) {
  return has_id ? cut - ToNanos(source.allowed_lateness_us, TimeUnit::MICRO) : cut;
}

}  // namespace featurewell
