#include "sources/source_times.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace featurewell {
namespace {

struct Horizon {
  TimeColumn event;
  std::optional<TimeColumn> arrival;
  Nanos as_of;
};

/// Gives `-kForever` for none.
Result<Nanos> ScanForNewest(const Dataset& dataset, size_t part, const Horizon& horizon,
                            Nanos latest) {
  std::vector<WantedColumn> columns{{horizon.event.name}};
  if (horizon.arrival) columns.push_back({horizon.arrival->name});
  Nanos newest = -kForever;
  const auto visit = [&](const arrow::ArrayVector& run, int64_t rows) -> Status {
    const TimeColumn& arrival = horizon.arrival ? *horizon.arrival : horizon.event;
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr events, horizon.event.Read(run.front()));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr arrivals, arrival.Read(run.back()));
    const auto* times = events->data()->GetValues<int64_t>(1);
    const auto* arrived = arrivals->data()->GetValues<int64_t>(1);
    for (int64_t row = 0; row < rows; ++row) {
      const Nanos time = ToNanos(times[row], horizon.event.unit);
      if (time <= newest || time > latest || events->IsNull(row)) continue;
      if (arrivals->IsNull(row) || ToNanos(arrived[row], arrival.unit) <= horizon.as_of) {
        newest = time;
      }
    }
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(InContext(ScanPart(dataset, part, columns, visit), ErrorKind::kData,
                                dataset.Locate(part, horizon.event.name)));
  return newest;
}

}  // namespace

Result<std::optional<TimeColumn>> BindTime(const Source& source, const std::string& name,
                                           const Dataset& dataset, Execution& execution) {
  if (name.empty() || (name == kArrivedAt && !dataset.Has(name))) return std::nullopt;
  auto column = TimeColumn::Resolve(dataset, name, TimeFormat(source.timestamp_format), execution);
  if (!column.ok() && name != source.timestamp_field) {
    // A format is often there for a partition such as dt=20260115, beside ordinary ISO times.
    if (auto iso = TimeColumn::Resolve(dataset, name, TimeFormat(), execution); iso.ok()) {
      column = iso;
    }
  }
  ARROW_RETURN_NOT_OK(column);
  return std::optional(*std::move(column));
}

std::optional<TimeRange> KnownTimes(const Dataset& dataset, size_t part, const TimeColumn& column) {
  const ArrayPtr bounds = dataset.Bounds(part, column.name);
  if (!bounds || (bounds->length() > 1 && !column.format.KeepsOrder(bounds->type()))) {
    return std::nullopt;
  }
  const auto times = column.Read(bounds);
  if (!times.ok() || (*times)->null_count() > 0) return std::nullopt;
  const auto& ticks = static_cast<const arrow::TimestampArray&>(**times);
  return TimeRange{ToNanos(ticks.Value(0), column.unit),
                   ToNanos(ticks.Value(ticks.length() - 1), column.unit)};
}

Nanos DelayOf(const Source& source, const Dataset& dataset, size_t part) {
  const bool is_live = dataset.FileOf(part).origin == RowOrigin::kLive;
  return is_live ? 0 : ToNanos(source.delay_us, TimeUnit::MICRO);
}

Result<std::optional<Nanos>> NewestVisible(const Source& source, const Dataset& dataset,
                                           Nanos as_of, Nanos latest, const PartFilter& is_wanted,
                                           Execution& execution) {
  ARROW_ASSIGN_OR_RAISE(auto event, BindTime(source, source.timestamp_field, dataset, execution));
  if (!event) return std::nullopt;
  Horizon horizon{.event = *std::move(event), .as_of = as_of};
  ARROW_ASSIGN_OR_RAISE(horizon.arrival,
                        BindTime(source, source.available_at_column, dataset, execution));
  std::vector<Nanos> newest(dataset.part_count() + 1, -kForever);
  ARROW_RETURN_NOT_OK(execution.ParallelFor(dataset.part_count(), [&](size_t part) {
    const Nanos own_latest = std::min(latest, as_of - DelayOf(source, dataset, part));
    const auto known = KnownTimes(dataset, part, horizon.event);
    if ((is_wanted && !is_wanted(part)) || (known && known->first > own_latest)) {
      return Status::OK();
    }
    if (!known || known->last > own_latest || horizon.arrival) {
      return ScanForNewest(dataset, part, horizon, own_latest).Value(&newest[part]);
    }
    newest[part] = known->last;
    return Status::OK();
  }));
  const Nanos found = std::ranges::max(newest);
  return found == -kForever ? std::nullopt : std::optional(found);
}

}  // namespace featurewell
