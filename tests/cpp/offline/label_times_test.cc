#include "offline/label_times.h"

#include <array>
#include <limits>

#include <arrow/buffer.h>
#include <gtest/gtest.h>

namespace featurewell {
namespace {

constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();
constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
constexpr std::array<int64_t, 11> kTicks{kLeast, kLeast + 1, -1'001, -1'000,    -1,   0,
                                         1,      999,        1'000,  kMost - 1, kMost};
constexpr std::array<Nanos, 7> kLags{
    -kForever, 0, 1, 999, 1'000, 1'500'000'000, ToNanos(kMost, TimeUnit::MICRO)};

void CheckAgainstExactArithmetic(TimeUnit row_unit, Nanos lag, const LabelTimes& labels) {
  const Visibility visibility(row_unit, lag, labels);
  for (const int64_t tick : kTicks) {
    const Nanos first_seeing =
        -FloorDivide(-(ToNanos(tick, row_unit) + lag), NanosPerTick(labels.unit()));
    ASSERT_EQ(visibility.IsNever(tick), first_seeing > labels.last()) << tick;
    if (visibility.IsNever(tick)) continue;
    ASSERT_EQ(visibility.From(tick),
              static_cast<int64_t>(std::max<Nanos>(first_seeing, labels.first())))
        << tick;
  }
}

TEST(Visibility, IsExactForEveryPairOfUnitsAtTheEndsOfTheirRanges) {
  for (const TimeUnit label_unit : arrow::TimeUnit::values()) {
    for (const int64_t reach : {int64_t{1'000}, kMost}) {
      const auto ticks = arrow::Buffer::FromVector(std::vector{-reach - 1, reach});
      const LabelTimes labels(
          {std::make_shared<arrow::TimestampArray>(arrow::timestamp(label_unit), 2, ticks)},
          label_unit);
      for (const TimeUnit row_unit : arrow::TimeUnit::values()) {
        for (const Nanos lag : kLags) CheckAgainstExactArithmetic(row_unit, lag, labels);
      }
    }
  }
}

}  // namespace
}  // namespace featurewell
