#include "offline/framing.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <limits>

#include <absl/container/btree_map.h>

#include "runtime/counting_sort.h"

namespace featurewell {
namespace {

/// Calls `visit(first label, labels' end, first event, events' end)` for each key.
template <typename Visit>
void ForEachKey(const PartitionEvents& events, const Visit& visit) {
  PartitionEvents::Key before{0, 0};
  for (const PartitionEvents::Key key : events.keys()) {
    visit(before.labels_end, key.labels_end, before.events_end, key.events_end);
    before = key;
  }
}

/// Of the next few times, how many at the start are below `bound`. It has no branch, since a label
/// usually moves on by a few events, and by how many cannot be predicted.
uint32_t CountLeadingBelow(const int64_t* times, int64_t bound) {
  uint32_t is_below = 0;
  for (uint32_t i = PartitionEvents::kSpareTimes; i-- > 0;) {
    is_below = (2 * is_below) + static_cast<uint32_t>(times[i] < bound);
  }
  return static_cast<uint32_t>(std::countr_one(is_below));
}

class Framer {
 public:
  Framer(const BoundLookup& lookup, const PartitionEvents& events,
         std::span<const int64_t> label_ticks, TimeUnit label_unit)
      : lookup_(&lookup),
        events_(&events),
        label_ticks_(label_ticks),
        label_nanos_(NanosPerTick(label_unit)),
        event_nanos_(NanosPerTick(lookup.time_unit())),
        events_of_label_(label_ticks.size() + 1),
        bounds_(label_ticks.size()) {
    // Each key marks its first label, which spares a loop of unforeseeable length for each.
    ForEachKey(events, [&](uint32_t label, uint32_t /*labels_end*/, uint32_t begin, uint32_t end) {
      events_of_label_[label] = {begin, end};
    });
    Frame own;
    for (Frame& marked : events_of_label_) {
      marked = own = {std::max(own.first, marked.first), std::max(own.end, marked.end)};
    }
  }

  void FindEnds(const Window& window, std::span<Frame> frames) {
    CountBefore(frames, &Frame::end, window.slide == 0, [window, lag = lookup_->lag](Nanos t) {
      return std::min(window.End(t), t - lag + 1);
    });
  }

  void FindFirsts(const Window& window, std::span<Frame> frames) {
    if (window.length == kForever) {
      for (size_t i = 0; i < frames.size(); ++i) frames[i].first = events_of_label_[i].first;
      return;
    }
    CountBefore(frames, &Frame::first, window.slide == 0 && window.precision == 0,
                [window](Nanos t) { return window.Start(t); });
    for (Frame& frame : frames) frame.first = std::min(frame.first, frame.end);
  }

  /// Makes each frame's `end` count only the events that have arrived.
  void WaitForArrivals(WindowFrames& window) const {
    std::vector<Frame>& frames = window.frames;
    std::vector<uint32_t> first_seen_by(events_->times().size());
    ForEachKey(*events_, [&](uint32_t label, uint32_t labels_end, uint32_t position, uint32_t end) {
      for (; position < end; ++position) {
        while (label < labels_end && frames[label].end <= position) ++label;
        first_seen_by[position] = FirstLabelFrom(events_->ArrivalAt(position), label, labels_end);
      }
    });
    std::vector<uint32_t> ends(frames.size() + 1);
    window.entering.resize(first_seen_by.size());
    SortByKey(
        first_seen_by.size(), ends, [&](size_t position) { return first_seen_by[position]; },
        [&](size_t position, uint32_t at) {
          window.entering[at] = static_cast<uint32_t>(position);
        });
    const bool is_in_order = std::ranges::is_sorted(first_seen_by);
    if (is_in_order) window.entering.clear();
    for (size_t label = 0; label < frames.size(); ++label) {
      frames[label].end = ends[label];
      if (is_in_order) frames[label].first = std::min(frames[label].first, ends[label]);
    }
  }

  /// Narrows frames of all time to the last run of the visible events.
  void FindSessions(Nanos gap, WindowFrames& window) const {
    absl::btree_map<uint32_t, uint32_t> runs;  // From each run's first position to its last.
    uint32_t entered = 0;
    ForEachKey(*events_, [&](uint32_t label, uint32_t labels_end, uint32_t begin,
                             uint32_t /*end*/) {
      runs.clear();
      for (; label < labels_end; ++label) {
        Frame& frame = window.frames[label];
        for (; entered < frame.end; ++entered) {
          const uint32_t position = window.entering.empty() ? entered : window.entering[entered];
          if (position >= begin) Join(position, gap, runs);
        }
        const bool is_open =
            !runs.empty() && TimeOf(label) - EventTime(runs.rbegin()->second) <= gap;
        frame.first = is_open ? runs.rbegin()->first : Frame::kClosed;
      }
    });
  }

 private:
  Nanos TimeOf(size_t label) const { return Nanos{label_ticks_[label]} * label_nanos_; }
  Nanos EventTime(size_t position) const {
    return Nanos{events_->times()[position]} * event_nanos_;
  }

  /// Sets `member` of each frame to the position of its key's first event from `bound_of(t)` on.
  /// With `is_offset`, that bound is always equally far from t.
  template <typename BoundOf>
  void CountBefore(std::span<Frame> frames, uint32_t Frame::* member, bool is_offset,
                   const BoundOf& bound_of) {
    const auto first_tick_from = [&](Nanos t) {
      return FloorDivideNanos(bound_of(t) - 1, event_nanos_) + 1;
    };
    bool is_past_all_ticks = false;
    const auto find_bounds = [&](const auto& tick_of) {
      std::ranges::transform(label_ticks_, bounds_.begin(), [&](int64_t label_tick) {
        const Nanos tick = tick_of(label_tick);
        if (FitsInt64(tick)) [[likely]]
          return static_cast<int64_t>(tick);
        is_past_all_ticks = is_past_all_ticks || tick > 0;
        return tick > 0 ? std::numeric_limits<int64_t>::max() : std::numeric_limits<int64_t>::min();
      });
    };
    if (is_offset && label_nanos_ % event_nanos_ == 0) {
      find_bounds([offset = first_tick_from(0), scale = label_nanos_ / event_nanos_](int64_t tick) {
        return (Nanos{tick} * scale) + offset;
      });
    } else {
      find_bounds([&](int64_t tick) { return first_tick_from(Nanos{tick} * label_nanos_); });
    }
    CountBeforeBounds(frames, member);
    for (size_t label = 0; is_past_all_ticks && label < frames.size(); ++label) {
      if (first_tick_from(TimeOf(label)) > std::numeric_limits<int64_t>::max()) {
        frames[label].*member = events_of_label_[label].end;
      }
    }
  }

  void CountBeforeBounds(std::span<Frame> frames, uint32_t Frame::* member) const {
    const auto settle = [&, times = events_->times().data()](size_t label, uint32_t& position) {
      const Frame own = events_of_label_[label];
      position = std::max(position, own.first);
      for (bool is_done = false; !is_done;) {
        const uint32_t step = CountLeadingBelow(times + position, bounds_[label]);
        position = std::min(position + step, own.end);
        is_done = (step / PartitionEvents::kSpareTimes) * (own.end - position) == 0;
      }
      frames[label].*member = position;
    };
    // Each label waits for the one before it, so two halves at once take little longer than one.
    const size_t half = frames.size() / 2;
    uint32_t in_first_half = 0;
    uint32_t in_second_half = 0;
    for (size_t label = 0; label < half; ++label) {
      settle(label, in_first_half);
      settle(half + label, in_second_half);
    }
    if (frames.size() % 2 == 1) settle(frames.size() - 1, in_second_half);
  }

  /// Gallops, since most events arrive soon after their time.
  uint32_t FirstLabelFrom(Nanos arrival, uint32_t label, uint32_t labels_end) const {
    const auto is_too_early = [&](int64_t tick) { return Nanos{tick} * label_nanos_ < arrival; };
    size_t step = 1;
    for (; label + step <= labels_end && is_too_early(label_ticks_[label + step - 1]); step *= 2) {
      label += static_cast<uint32_t>(step);
    }
    const auto rest = label_ticks_.subspan(label, std::min<size_t>(step - 1, labels_end - label));
    return label +
           static_cast<uint32_t>(std::ranges::partition_point(rest, is_too_early) - rest.begin());
  }

  void Join(uint32_t position, Nanos gap, absl::btree_map<uint32_t, uint32_t>& runs) const {
    const auto are_close = [&](uint32_t earlier, uint32_t later) {
      return EventTime(later) - EventTime(earlier) < gap;
    };
    auto next =
        runs.empty() || runs.rbegin()->first < position ? runs.end() : runs.upper_bound(position);
    uint32_t last = position;
    if (next != runs.end() && are_close(position, next->first)) {
      last = next->second;
      next = runs.erase(next);
    }
    if (next != runs.begin() && are_close(std::prev(next)->second, position)) {
      std::prev(next)->second = std::max(std::prev(next)->second, last);
    } else {
      runs.emplace_hint(next, position, last);
    }
  }

  const BoundLookup* lookup_;
  const PartitionEvents* events_;
  std::span<const int64_t> label_ticks_;
  int64_t label_nanos_;
  int64_t event_nanos_;
  std::vector<Frame> events_of_label_;  ///< All those of its key.
  std::vector<int64_t> bounds_;
};

}  // namespace

int64_t FindFrames(const BoundLookup& lookup, const PartitionEvents& events,
                   std::span<const int64_t> label_ticks, TimeUnit label_unit,
                   std::vector<WindowFrames>& windows) {
  const std::vector<Window>& shapes = lookup.windows->windows;
  Framer framer(lookup, events, label_ticks, label_unit);
  std::vector<uint8_t> has_event(label_ticks.size());
  windows.resize(shapes.size());
  for (size_t w = 0; w < shapes.size(); ++w) {
    std::vector<Frame>& frames = windows[w].frames;
    // Windows that slide alike end alike.
    const auto alike = std::ranges::find(shapes, shapes[w].slide, &Window::slide) - shapes.begin();
    if (std::cmp_less(alike, w)) {
      frames = windows[static_cast<size_t>(alike)].frames;
    } else {
      frames.resize(label_ticks.size());
      framer.FindEnds(shapes[w], frames);
    }
    framer.FindFirsts(shapes[w], frames);
    for (size_t i = 0; i < frames.size(); ++i) {
      has_event[i] |= frames[i].first < frames[i].end ? 1U : 0U;
    }
  }
  for (size_t w = 0; w < shapes.size(); ++w) {
    if (!lookup.arrivals.empty()) framer.WaitForArrivals(windows[w]);
    if (shapes[w].session_gap > 0) framer.FindSessions(shapes[w].session_gap, windows[w]);
  }
  return std::ranges::count(has_event, 1);
}

}  // namespace featurewell
