#pragma once

#include <bit>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>
#include <type_traits>

#include "model/time.h"

namespace featurewell {

/// An event's place among its key's events.
struct EventOrder {
  int64_t time = 0;  ///< In the source's ticks.
  uint64_t tie = 0;  ///< Orders the events of one time, and differs for each.

  friend std::strong_ordering operator<=>(const EventOrder&, const EventOrder&) = default;
};

/// `Value` is int64_t, double or std::string_view.
template <typename Value>
struct Event {
  Value value;
  EventOrder order;
};

/// Events that have a value, in order of key and then `EventOrder`. An index is a position.
/// The values are `Cells`: words or bytes, or neither if only their presence matters.
struct Events {
  std::span<const int64_t> times;
  std::span<const int64_t> words;
  std::span<const std::string_view> bytes;

  size_t size() const { return times.size(); }

  template <typename Value>
  Value ValueAt(size_t position) const {
    if constexpr (std::is_empty_v<Value>) {
      return {};
    } else if constexpr (std::is_same_v<Value, std::string_view>) {
      return bytes[position];
    } else {
      return std::bit_cast<Value>(words[position]);
    }
  }

  template <typename Value>
  Event<Value> At(size_t position) const {
    return {ValueAt<Value>(position), {times[position], position}};
  }
};

/// What one label covers: of the first `end` events to become visible, those from position `first`.
struct Frame {
  /// As `first`: nothing is covered, and the next frame goes on from the one before.
  static constexpr uint32_t kClosed = std::numeric_limits<uint32_t>::max();

  uint32_t first = 0;
  uint32_t end = 0;

  bool is_closed() const { return first == kClosed; }
};

/// The frames of labels in order of key and time, so that `end` never decreases.
struct Frames {
  std::span<const Frame> frames;
  /// The positions in the order in which they become visible. If it is empty they do so in their
  /// own order, and `first` is at most `end` and never decreases either.
  std::span<const uint32_t> entering;
  std::span<const int64_t> label_ticks;
  TimeUnit label_unit = TimeUnit::NANO;

  size_t size() const { return frames.size(); }
  Nanos TimeOf(size_t label) const { return ToNanos(label_ticks[label], label_unit); }
};

}  // namespace featurewell
