#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>

namespace featurewell {

inline constexpr size_t kStepSize = 8;

/// Calls `second(i, first(i))` for each `i` below `size`, running `first` several elements ahead.
///
/// A processor cannot tell whether a read depends on an earlier write whose address is still being
/// worked out, and waits. Doing a few reads before their writes makes such loops three times
/// faster.
template <typename First, typename Second>
void ReadAhead(size_t size, const First& first, const Second& second) {
  size_t i = 0;
  for (; i + kStepSize <= size; i += kStepSize) {
    [&]<size_t... kOffset>(std::index_sequence<kOffset...>) {
      const std::array values{first(i + kOffset)...};
      (second(i + kOffset, values[kOffset]), ...);
    }(std::make_index_sequence<kStepSize>());
  }
  for (; i < size; ++i) second(i, first(i));
}

/// Adds one to `counts[key_of(i)]` for each `i` below `size`.
template <typename KeyOf>
void CountKeys(size_t size, uint32_t* counts, const KeyOf& key_of) {
  ReadAhead(size, key_of, [counts](size_t /*i*/, auto key) { ++counts[key]; });
}

/// Turns each key's count into the position at which its elements begin.
inline void CountsToCursors(std::span<uint32_t> counts) {
  std::exclusive_scan(counts.begin(), counts.end(), counts.begin(), 0U);
}

/// Calls `place(i, cursors[key_of(i)]++)` for each `i` below `size`, in order.
template <typename KeyOf, typename Place>
void PlaceByKey(size_t size, uint32_t* cursors, const KeyOf& key_of, const Place& place) {
  size_t i = 0;
  for (; i + kStepSize <= size; i += kStepSize) {
    [&]<size_t... kOffset>(std::index_sequence<kOffset...>) {
      const std::array keys{key_of(i + kOffset)...};
      const std::array positions{cursors[keys[kOffset]]++...};
      (place(i + kOffset, positions[kOffset]), ...);
    }(std::make_index_sequence<kStepSize>());
  }
  for (; i < size; ++i) place(i, cursors[key_of(i)]++);
}

/// A stable counting sort of `size` elements. `ends` starts as zeros, one for each key, and is left
/// with the position at which each key's elements end.
template <typename KeyOf, typename Place>
void SortByKey(size_t size, std::span<uint32_t> ends, const KeyOf& key_of, const Place& place) {
  CountKeys(size, ends.data(), key_of);
  CountsToCursors(ends);
  PlaceByKey(size, ends.data(), key_of, place);
}

}  // namespace featurewell
