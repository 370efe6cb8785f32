#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "aggregate/events.h"
#include "aggregate/result_writer.h"
#include "aggregate/small_states.h"

// Ways to finish a state for each of many frames, at a cost that does not depend on their length.

namespace featurewell {

/// A set of positions that follows frames, and tells `Clear`, `Add` and `Remove` how it changes.
template <typename Clear, typename Add, typename Remove>
class Coverage {
 public:
  Coverage(std::span<const uint32_t> entering, Clear clear, Add add, Remove remove)
      : entering_(entering),
        has_entered_(entering.size()),
        clear_(clear),
        add_(add),
        remove_(remove) {}

  void MoveTo(Frame frame) {
    if (frame.first >= beyond_) {
      if (first_ < beyond_) clear_();
      first_ = frame.first;
    }
    if (!entering_.empty()) return MoveOutOfOrder(frame);
    for (; first_ < frame.first; ++first_) remove_(first_);
    for (end_ = std::max(end_, first_); end_ < frame.end; ++end_) add_(end_);
    beyond_ = end_;
  }

 private:
  void MoveOutOfOrder(Frame frame) {
    for (; first_ < frame.first; ++first_) {
      if (has_entered_[first_]) remove_(first_);
    }
    // A late event can join two sessions.
    for (; first_ > frame.first; --first_) {
      if (has_entered_[first_ - 1]) add_(first_ - 1);
    }
    for (; end_ < frame.end; ++end_) {
      const uint32_t position = entering_[end_];
      has_entered_[position] = true;
      beyond_ = std::max(beyond_, position + 1);
      if (position >= first_) add_(position);
    }
  }

  std::span<const uint32_t> entering_;
  std::vector<bool> has_entered_;
  uint32_t first_ = 0;
  uint32_t end_ = 0;
  uint32_t beyond_ = 0;  ///< No position from here on has entered.
  Clear clear_;
  Add add_;
  Remove remove_;
};

/// Keeps a set of positions equal to each frame in turn, through `clear()`, `add(position)` and
/// `remove(position)`, and calls `visit(label, is_closed)` for each.
template <typename Clear, typename Add, typename Remove, typename Visit>
void Sweep(const Frames& frames, const Clear& clear, const Add& add, const Remove& remove,
           const Visit& visit) {
  Coverage coverage(frames.entering, clear, add, remove);
  for (size_t label = 0; label < frames.size(); ++label) {
    const Frame frame = frames.frames[label];
    if (!frame.is_closed()) coverage.MoveTo(frame);
    visit(label, frame.is_closed());
  }
}

/// `now()` is called only if the state's result ages.
template <typename State, typename Now>
void FinishState(State& state, const Now& now, ResultWriter& out) {
  if constexpr (requires { state.Finish(out); }) {
    state.Finish(out);
  } else {
    state.Finish(now(), out);
  }
}

template <typename State>
class Slider {
 public:
  Slider(const State& empty, const Events& events, const Frames& frames, ResultWriter& out)
      : empty_(empty), events_(events), frames_(frames), out_(&out) {}

  void Run() {
    if constexpr (std::is_same_v<State, states::Count>) {
      if (frames_.entering.empty()) return ByLength();
    }
    if constexpr (requires(State state) { state.Remove(EventAt(0)); }) {
      ByRemoving();
    } else if (frames_.entering.empty()) {
      WithTwoStacks();
    } else {
      WithTree();
    }
  }

 private:
  auto EventAt(size_t position) const { return events_.At<typename State::Value>(position); }

  void Finish(State& state, size_t label) {
    FinishState(state, [&] { return frames_.TimeOf(label); }, *out_);
  }

  void ByLength() {
    for (const Frame frame : frames_.frames) {
      State{frame.end - std::min(frame.first, frame.end)}.Finish(*out_);
    }
  }

  void ByRemoving() {
    State state = empty_;
    Sweep(
        frames_, [&] { state = empty_; }, [&](uint32_t position) { state.Add(EventAt(position)); },
        [&](uint32_t position) { state.Remove(EventAt(position)); },
        [&](size_t label, bool is_closed) { Finish(is_closed ? empty_ : state, label); });
  }

  /// A frame is a suffix of the older events, whose states are kept, and all of the newer. When the
  /// older run out, the frame's events take their place: each event is added at most twice.
  void WithTwoStacks() {
    std::vector<State> suffixes;  // The one at `i` has the `i + 1` events before `middle`.
    State newer = empty_;
    uint32_t middle = 0;
    uint32_t end = 0;
    for (size_t label = 0; label < frames_.size(); ++label) {
      const Frame frame = frames_.frames[label];
      State state = empty_;
      if (frame.first < middle) {
        for (; end < frame.end; ++end) newer.Add(EventAt(end));
        state = suffixes[middle - 1 - frame.first];
        state.Merge(newer);
      } else if (frame.first < frame.end) {
        const size_t count = frame.end - frame.first;
        if (suffixes.size() < count) suffixes.resize(count, empty_);
        middle = end = frame.end;
        for (size_t i = 0; i < count; ++i) {
          state.Add(EventAt(middle - 1 - i));
          suffixes[i] = state;
        }
        newer = empty_;
      }
      Finish(state, label);
    }
  }

  /// For events that become visible out of order: a Fenwick tree of suffixes. With positions
  /// counted from one, node `n` has those from `n` up to `n` plus its lowest bit.
  void WithTree() {
    std::vector<uint32_t> least_first_to_come(frames_.size() + 1, Frame::kClosed);
    for (size_t label = frames_.size(); label-- > 0;) {
      least_first_to_come[label] =
          std::min(least_first_to_come[label + 1], frames_.frames[label].first);
    }
    std::vector<State> nodes(events_.size() + 1, empty_);
    uint32_t end = 0;
    size_t last_node = 0;
    for (size_t label = 0; label < frames_.size(); ++label) {
      const Frame frame = frames_.frames[label];
      for (; end < frame.end; ++end) {
        const size_t position = frames_.entering[end];
        last_node = std::max(last_node, position + 1);
        for (size_t node = position + 1; node > least_first_to_come[label]; node &= node - 1) {
          nodes[node].Add(EventAt(position));
        }
      }
      State state = empty_;
      for (size_t node = size_t{frame.first} + 1; node <= last_node; node += node & (0 - node)) {
        state.Merge(nodes[node]);
      }
      Finish(state, label);
    }
  }

  State empty_;
  Events events_;
  Frames frames_;
  ResultWriter* out_;
};

}  // namespace featurewell
