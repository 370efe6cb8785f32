#pragma once

#include <compare>
#include <concepts>
#include <cstdint>

namespace featurewell {

/// Maps a signed tick to an unsigned word of the same order, so that zero is the oldest.
constexpr uint64_t OrderedWord(int64_t tick) {
  return static_cast<uint64_t>(tick) ^ (uint64_t{1} << 63U);
}
constexpr int64_t TickOf(uint64_t ordered_word) {
  return static_cast<int64_t>(ordered_word ^ (uint64_t{1} << 63U));
}

/// Decides which of a key's rows is the newest: the one with the greatest stamp.
/// The default stamp stands for no row, and loses to every row.
struct Stamp {
  uint64_t event_time = 0;    ///< An `OrderedWord`.
  uint64_t created_time = 0;  ///< An `OrderedWord`, or zero if null.
  uint64_t sequence = 0;      ///< The order of reading, from one.

  friend std::strong_ordering operator<=>(const Stamp&, const Stamp&) = default;
};

/// `condition ? yes : no` for conditions that cannot be predicted, which compilers often turn into
/// a branch all the same.
template <std::unsigned_integral Word>
constexpr Word Choose(bool condition, Word yes, Word no) {
  return no ^ ((yes ^ no) & (Word{0} - Word{condition}));
}

/// `std::max` without a branch.
constexpr Stamp Greater(const Stamp& one, const Stamp& other) {
  __extension__ using Times = unsigned __int128;
  const auto times = [](const Stamp& stamp) {
    return (Times{stamp.event_time} << 64U) | stamp.created_time;
  };
  const unsigned is_newer = times(one) < times(other) ? 1 : 0;
  const unsigned is_tied = times(one) == times(other) ? 1 : 0;
  const unsigned is_later = one.sequence < other.sequence ? 1 : 0;
  const bool is_other = (is_newer | (is_tied & is_later)) != 0;
  return {Choose(is_other, other.event_time, one.event_time),
          Choose(is_other, other.created_time, one.created_time),
          Choose(is_other, other.sequence, one.sequence)};
}

}  // namespace featurewell
