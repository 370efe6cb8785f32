#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "model/arrays.h"
#include "model/time.h"

namespace featurewell {

/// The span of ticks that holds most rows.
struct TimeSpread {
  int64_t first = 0;
  int64_t last = 0;
  uint64_t scale = 0;

  /// `sample` is some of the ticks, and all of them lie from `least` to `greatest`.
  static TimeSpread Of(std::vector<int64_t> sample, int64_t least, int64_t greatest);

  /// How far `tick` lies through the span, in 2^32 steps. Never decreases as `tick` grows.
  uint64_t FractionOf(int64_t tick) const {
    const int64_t clamped = std::min(std::max(tick, first), last);
    return ((static_cast<uint64_t>(clamped) - static_cast<uint64_t>(first)) * scale) >> 32U;
  }
};

/// The times of a chunk of labels, and how they are spread.
class LabelTimes {
 public:
  /// `pieces` are timestamp arrays of `unit`.
  LabelTimes(arrow::ArrayVector pieces, TimeUnit unit);

  const arrow::ArrayVector& pieces() const { return pieces_; }
  TimeUnit unit() const { return unit_; }
  size_t rows() const { return rows_; }

  /// The earliest and latest tick. The first is the greater if every time is null.
  int64_t first() const { return first_; }
  int64_t last() const { return last_; }
  TimeRange range() const;

  const TimeSpread& spread() const { return spread_; }

 private:
  arrow::ArrayVector pieces_;
  TimeUnit unit_;
  size_t rows_ = 0;
  int64_t first_;
  int64_t last_;
  TimeSpread spread_;
};

/// Says from which label tick on a row can be seen, given a time of the row in its own unit.
/// Exact for any two units, over their whole ranges.
class Visibility {
 public:
  /// Rows are seen from `lag` after their time.
  Visibility(TimeUnit row_unit, Nanos lag, const LabelTimes& labels);

  /// Whether even the last label is too early to see the row.
  bool IsNever(int64_t row_tick) const { return Nanos{row_tick} > last_seen_; }

  /// The first tick that sees the row, or `LabelTimes::first` if that is later. Means nothing if
  /// the row `IsNever` seen.
  int64_t From(int64_t row_tick) const {
    // Whenever the result is used it lies among the labels, so wrapping on the way does no harm.
    uint64_t tick = lag_ticks_;
    if (rows_per_label_ == 1) {
      tick += static_cast<uint64_t>(row_tick) * labels_per_row_;
    } else {
      const int64_t whole = FloorDivide(row_tick, rows_per_label_);
      const uint64_t rest = static_cast<uint64_t>(row_tick) + lag_rest_ -
                            (static_cast<uint64_t>(whole) * static_cast<uint64_t>(rows_per_label_));
      tick += static_cast<uint64_t>(whole) + (rest > 0 ? 1 : 0) +
              (rest > static_cast<uint64_t>(rows_per_label_) ? 1 : 0);
    }
    return Nanos{row_tick} <= seen_by_all_ ? first_label_ : static_cast<int64_t>(tick);
  }

 private:
  int64_t first_label_;
  Nanos seen_by_all_;  ///< The last row tick that the first label sees.
  Nanos last_seen_;    ///< The last row tick that the last label sees.
  // One of these ratios of ticks is 1.
  uint64_t labels_per_row_;
  int64_t rows_per_label_;
  uint64_t lag_ticks_;  ///< The lag in whole label ticks,
  uint64_t lag_rest_;   ///< and what is left of it in row ticks.
};

}  // namespace featurewell
