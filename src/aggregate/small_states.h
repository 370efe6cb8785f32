#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string_view>
#include <vector>

#include "aggregate/events.h"
#include "aggregate/result_writer.h"

// The states whose size does not grow with their events. Each has:
//
//   Value            what it reads of an event
//   Add(event)       in any order
//   Merge(other)     as if other's events had been added
//   Finish(out)      writes one row; or Finish(now, out), where the result ages
//   Fields(io)       passes to `io` what must be stored
//
// A new state is a copy of an empty one, which holds the function's settings. Nothing is ever
// subtracted, so a huge value or a NaN leaves no trace once it is out of the window.

namespace featurewell::states {

struct Presence {};

struct Count {
  using Value = Presence;
  int64_t count = 0;

  void Add(const Event<Value>& /*event*/) { ++count; }
  void Remove(const Event<Value>& /*event*/) { --count; }
  void Merge(const Count& other) { count += other.count; }
  void Finish(ResultWriter& out) const { out.Scalar(count); }
  void Fields(auto& io) { io(count); }
};

struct IntegerSum {
  using Value = int64_t;
  Nanos sum = 0;  ///< Wide, so that only a result can overflow, never a step on the way to it.
  int64_t count = 0;

  void Add(const Event<Value>& event) { Merge({event.value, 1}); }
  void Merge(const IntegerSum& other) {
    sum += other.sum;
    count += other.count;
  }
  void Finish(ResultWriter& out) const {
    if (!FitsInt64(sum))
      out.Fail("the sum overflows 64 bits. Cast the column to double precision.");
    out.Scalar(static_cast<int64_t>(sum), count > 0);
  }
  void Fields(auto& io) { io(sum, count); }
};

/// Keeps what each addition rounds away, so that the error does not grow with the count.
template <bool kIsMean>
struct FloatSum {
  using Value = double;
  double sum = 0;
  double lost = 0;
  int64_t count = 0;

  void Add(const Event<Value>& event) {
    const double total = sum + event.value;
    const double added = total - sum;
    lost += (sum - (total - added)) + (event.value - added);
    sum = total;
    ++count;
  }
  void Merge(const FloatSum& other) {
    Add({other.sum});
    lost += other.lost;
    count += other.count - 1;
  }
  void Finish(ResultWriter& out) const {
    const double total = std::isfinite(sum) ? sum + lost : sum;
    out.Scalar(kIsMean ? total / static_cast<double>(count) : total, count > 0);
  }
  void Fields(auto& io) { io(sum, lost, count); }
};

/// A NaN beats every number, at either end.
template <typename V, bool kIsMax>
struct Extreme {
  using Value = V;
  Value best = Worst();
  int64_t count = 0;

  void Add(const Event<Value>& event) { Merge({event.value, 1}); }
  void Merge(const Extreme& other) {
    const Value& value = other.best;
    if constexpr (std::is_arithmetic_v<Value>) {
      // Both keep their first argument unless the second beats it, so a NaN stays once it is in.
      best = kIsMax ? std::max(best, value) : std::min(best, value);
      if (std::is_floating_point_v<Value> && std::isnan(value)) [[unlikely]]
        best = value;
    } else if (other.count > 0 && (count == 0 || (kIsMax ? best < value : value < best))) {
      best = value;
    }
    count += other.count;
  }
  void Finish(ResultWriter& out) const { out.Scalar(best, count > 0); }
  void Fields(auto& io) { io(best, count); }

  static constexpr Value Worst() {
    using Limits = std::numeric_limits<Value>;
    if constexpr (Limits::has_infinity) return kIsMax ? -Limits::infinity() : Limits::infinity();
    return kIsMax ? Limits::lowest() : Limits::max();
  }
};

/// Of a sample. Values are taken relative to the first, so that close ones keep their digits.
struct Variance {
  using Value = double;
  bool is_stddev = false;
  double count = 0;
  double pivot = 0;
  double mean = 0;
  double squares = 0;

  void Add(const Event<Value>& event) {
    if (count == 0) pivot = event.value;
    const double value = event.value - pivot;
    const double step = value - mean;
    mean += step * (1 / ++count);
    squares += step * (value - mean);
  }
  void Merge(const Variance& other) {
    if (other.count == 0) return;
    if (count == 0) pivot = other.pivot;
    const double step = (other.pivot - pivot) + (other.mean - mean);
    const double share = other.count / (count + other.count);
    squares += other.squares + (step * count * share * step);
    mean += step * share;
    count += other.count;
  }
  void Finish(ResultWriter& out) const {
    // An infinity or NaN makes the mean so too, but may leave `squares` infinite.
    const double variance = std::isfinite(mean) ? squares / std::max(count - 1, 1.0) : NAN;
    out.Scalar(is_stddev ? std::sqrt(variance) : variance, count > 1);
  }
  void Fields(auto& io) { io(count, pivot, mean, squares); }
};

template <typename V, bool kIsLast>
struct Endmost {
  using Value = V;
  Event<Value> kept{};
  int64_t count = 0;

  void Add(const Event<Value>& event) { Merge({event, 1}); }
  void Merge(const Endmost& other) {
    if (other.count > 0 && (count == 0 || (kept.order < other.kept.order) == kIsLast)) {
      kept = other.kept;
    }
    count += other.count;
  }
  void Finish(ResultWriter& out) const { out.Scalar(kept.value, count > 0); }
  void Fields(auto& io) { io(kept.value, kept.order, count); }
};

inline double Seconds(Nanos duration) {
  constexpr auto kPerSecond = static_cast<double>(kNanosPerSecond);
  // Converting 64 bits is an instruction, and 128 a call.
  return (FitsInt64(duration) ? static_cast<double>(static_cast<int64_t>(duration))
                              : static_cast<double>(duration)) /
         kPerSecond;
}

struct TimeSinceLast {
  using Value = Presence;
  int64_t nanos_per_tick = 1;
  Extreme<int64_t, true> last{};

  void Add(const Event<Value>& event) { last.Add({event.order.time}); }
  void Merge(const TimeSinceLast& other) { last.Merge(other.last); }
  void Finish(Nanos now, ResultWriter& out) const {
    const Nanos time = last.count > 0 ? Nanos{last.best} * nanos_per_tick : now;
    out.Scalar(Seconds(now - time), last.count > 0);
  }
  void Fields(auto& io) { last.Fields(io); }
};

/// Holds the sum as of its newest event, so that no weight is ever above one.
struct DecayedSum {
  using Value = double;
  int64_t nanos_per_tick = 1;
  double halvings_per_second = 0;
  int64_t time = 0;
  double sum = 0;
  int64_t count = 0;

  void Add(const Event<Value>& event) { Join(event.order.time, event.value, 1); }
  void Merge(const DecayedSum& other) {
    if (other.count > 0) Join(other.time, other.sum, other.count);
  }
  void Finish(Nanos now, ResultWriter& out) const {
    out.Scalar(count > 0 ? Decayed(sum, now - (Nanos{time} * nanos_per_tick)) : 0, count > 0);
  }
  void Fields(auto& io) { io(time, sum, count); }

  double Decayed(double value, Nanos age) const {
    // An infinity times a weight that has underflowed would be NaN.
    return std::isinf(value) ? value : value * std::exp2(-Seconds(age) * halvings_per_second);
  }
  void Join(int64_t other_time, double other_sum, int64_t other_count) {
    if (count == 0) time = other_time;
    const Nanos lead = (Nanos{other_time} - time) * nanos_per_tick;
    sum = lead >= 0 ? Decayed(sum, lead) + other_sum : sum + Decayed(other_sum, -lead);
    time = std::max(time, other_time);
    count += other_count;
  }
};

/// Its values are the bytes of doubles.
struct VectorAverage {
  using Value = std::string_view;
  std::vector<double> sums;
  int64_t count = 0;
  uint8_t is_ragged = 0;

  void Add(const Event<Value>& event) { Join(event.value.data(), event.value.size(), 1); }
  void Merge(const VectorAverage& other) {
    is_ragged |= other.is_ragged;
    Join(reinterpret_cast<const char*>(other.sums.data()), other.sums.size() * sizeof(double),
         other.count);
  }
  void Finish(ResultWriter& out) const {
    if (is_ragged != 0) {
      out.Fail("the lists in one window differ in length. Leave the odd ones out with where=.");
    }
    const double share = 1 / static_cast<double>(std::max<int64_t>(count, 1));
    for (const double sum : sums) out.Element(sum * share);
    out.EndList();
  }
  void Fields(auto& io) { io(sums, count, is_ragged); }

  void Join(const char* doubles, size_t bytes, int64_t other_count) {
    if (other_count == 0) return;
    if (count == 0) sums.resize(bytes / sizeof(double));
    count += other_count;
    if (bytes != sums.size() * sizeof(double)) {
      is_ragged = 1;
      return;
    }
    for (size_t i = 0; i < sums.size(); ++i) {
      double element = 0;
      std::memcpy(&element, doubles + (i * sizeof(double)), sizeof(double));
      sums[i] += element;
    }
  }
};

}  // namespace featurewell::states
