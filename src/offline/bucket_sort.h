#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

namespace featurewell {

/// A row on its way to being sorted by bucket, then time, then index.
struct TimedRow {
  int64_t time;
  uint32_t index;
  uint32_t bucket;
};

/// Finishes the sort of rows that are in order of bucket and then index. `ends` has where each
/// bucket ends; most have a row or two.
inline void SortWithinBuckets(std::span<TimedRow> rows, std::span<const uint32_t> ends) {
  constexpr uint32_t kLargeBucket = 32;
  uint32_t begin = 0;
  for (const uint32_t end : ends) {
    if (end - begin >= kLargeBucket) [[unlikely]] {
      std::ranges::sort(rows.subspan(begin, end - begin), {},
                        [](const TimedRow& row) { return std::pair(row.time, row.index); });
    }
    begin = end;
  }
  // What is left is out of order only within small buckets: one pass of insertion settles it.
  const auto is_misplaced = [&](size_t at) {
    return (static_cast<unsigned>(rows[at].bucket == rows[at - 1].bucket) &
            static_cast<unsigned>(rows[at].time < rows[at - 1].time)) != 0;
  };
  for (size_t next = 1; next < rows.size(); ++next) {
    for (size_t at = next; at > 0 && is_misplaced(at); --at) std::swap(rows[at], rows[at - 1]);
  }
}

}  // namespace featurewell
