#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>

#include <arrow/type_fwd.h>

namespace featurewell {

/// An instant since the Unix epoch, or a duration. It holds every tick of every Arrow unit, so
/// arithmetic on it is exact. Loops over rows stay in their column's own 64-bit ticks.
__extension__ using Nanos = __int128;

using TimeUnit = arrow::TimeUnit::type;

inline constexpr int64_t kNanosPerMicro = 1'000;
inline constexpr int64_t kNanosPerSecond = 1'000'000'000;
inline constexpr int64_t kSecondsPerDay = 86'400;

/// Longer than the distance between any two times.
inline constexpr Nanos kForever = Nanos{1ULL << 50U} * (1ULL << 50U);

constexpr int64_t NanosPerTick(TimeUnit unit) {
  switch (unit) {
    case TimeUnit::SECOND:
      return kNanosPerSecond;
    case TimeUnit::MILLI:
      return 1'000'000;
    case TimeUnit::MICRO:
      return kNanosPerMicro;
    case TimeUnit::NANO:
      break;
  }
  return 1;
}

constexpr Nanos ToNanos(int64_t ticks, TimeUnit unit) { return Nanos{ticks} * NanosPerTick(unit); }

template <typename Integer>
constexpr Integer FloorDivide(Integer value, int64_t positive_divisor) {
  return (value / positive_divisor) - (value % positive_divisor < 0 ? 1 : 0);
}

constexpr bool FitsInt64(Nanos value) { return value == static_cast<int64_t>(value); }

/// As `FloorDivide`, for loops: times near ours fit 64 bits, where dividing is many times faster.
constexpr Nanos FloorDivideNanos(Nanos value, Nanos positive_divisor) {
  if (FitsInt64(value) && FitsInt64(positive_divisor)) [[likely]] {
    return FloorDivide(static_cast<int64_t>(value), static_cast<int64_t>(positive_divisor));
  }
  return (value / positive_divisor) - (value % positive_divisor < 0 ? 1 : 0);
}

/// A closed range of time, empty until something is added.
struct TimeRange {
  Nanos first = kForever;
  Nanos last = -kForever;

  bool empty() const { return first > last; }
  void Add(const TimeRange& other) {
    first = std::min(first, other.first);
    last = std::max(last, other.last);
  }
};

Nanos Now();
inline int64_t NowMicros() { return static_cast<int64_t>(Now() / kNanosPerMicro); }

/// The nearest value that fits.
constexpr int64_t ClampToInt64(Nanos value) {
  using Limits = std::numeric_limits<int64_t>;
  return static_cast<int64_t>(std::clamp<Nanos>(value, Limits::min(), Limits::max()));
}

/// "2026-01-15 08:30:00", in UTC, with a fraction only where there is one.
std::string FormatInstant(Nanos instant);
std::string FormatRange(const TimeRange& range);

/// "7d", "1h30m", "250ms".
std::string FormatDuration(Nanos duration);

}  // namespace featurewell
