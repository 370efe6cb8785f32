#include "offline/label_times.h"

#include <limits>
#include <utility>
#include <vector>

namespace featurewell {

TimeSpread TimeSpread::Of(std::vector<int64_t> sample, int64_t least, int64_t greatest) {
  if (sample.empty()) return {};
  // A few stray times, such as the year 9999, must not squeeze the rest into one bucket. So the
  // buckets stop a little beyond where the middle 98% do.
  std::ranges::sort(sample);
  const size_t strays = sample.size() / 100;
  const Nanos low = sample[strays];
  const Nanos high = sample[sample.size() - 1 - strays];
  TimeSpread spread;
  spread.first = static_cast<int64_t>(std::max<Nanos>(least, low - ((high - low) / 16)));
  spread.last = static_cast<int64_t>(std::min<Nanos>(greatest, high + ((high - low) / 16)));
  const auto width = static_cast<uint64_t>(Nanos{spread.last} - spread.first);
  spread.scale = std::numeric_limits<uint64_t>::max() / std::max<uint64_t>(width, 1);
  return spread;
}

LabelTimes::LabelTimes(arrow::ArrayVector pieces, TimeUnit unit)
    : pieces_(std::move(pieces)),
      unit_(unit),
      first_(std::numeric_limits<int64_t>::max()),
      last_(std::numeric_limits<int64_t>::min()) {
  constexpr int64_t kSampleStep = 509;
  std::vector<int64_t> sample;
  for (const ArrayPtr& piece : pieces_) {
    const auto& times = static_cast<const arrow::TimestampArray&>(*piece);
    rows_ += static_cast<size_t>(times.length());
    int64_t first = first_;
    int64_t last = last_;
    for (const std::optional<int64_t> tick : times) {
      first = std::min(first, tick.value_or(first));
      last = std::max(last, tick.value_or(last));
    }
    first_ = first;
    last_ = last;
    for (int64_t row = 0; row < times.length(); row += kSampleStep) {
      if (times.IsValid(row)) sample.push_back(times.Value(row));
    }
  }
  spread_ = TimeSpread::Of(std::move(sample), first_, last_);
}

TimeRange LabelTimes::range() const {
  return first_ > last_ ? TimeRange() : TimeRange{ToNanos(first_, unit_), ToNanos(last_, unit_)};
}

Visibility::Visibility(TimeUnit row_unit, Nanos lag, const LabelTimes& labels)
    : first_label_(labels.first()) {
  const int64_t row_nanos = NanosPerTick(row_unit);
  const int64_t label_nanos = NanosPerTick(labels.unit());
  seen_by_all_ = FloorDivide(ToNanos(labels.first(), labels.unit()) - lag, row_nanos);
  last_seen_ = FloorDivide(ToNanos(labels.last(), labels.unit()) - lag, row_nanos);
  labels_per_row_ = static_cast<uint64_t>(std::max<int64_t>(row_nanos / label_nanos, 1));
  rows_per_label_ = std::max<int64_t>(label_nanos / row_nanos, 1);
  const Nanos lag_in_finer_ticks = -FloorDivide(-lag, std::min(row_nanos, label_nanos));
  const Nanos whole = FloorDivide(lag_in_finer_ticks, rows_per_label_);
  lag_ticks_ = static_cast<uint64_t>(whole);
  lag_rest_ = static_cast<uint64_t>(lag_in_finer_ticks - (whole * rows_per_label_));
}

}  // namespace featurewell
