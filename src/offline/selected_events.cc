#include "offline/selected_events.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <type_traits>
#include <utility>

namespace featurewell {
namespace {

/// Without a branch: each value is written, and the next one taken overwrites it.
template <typename T>
std::span<const T> Compact(std::type_identity_t<std::span<const T>> all,
                           const std::vector<uint32_t>& taken_before, std::vector<T>& kept) {
  if (all.empty()) return {};
  kept.resize(size_t{taken_before.back()} + 1);
  for (size_t i = 0; i < all.size(); ++i) kept[taken_before[i]] = all[i];
  return std::span(kept).first(taken_before.back());
}

}  // namespace

void SelectedEvents::Select(const PartitionEvents& all, const Selection& selection) {
  takes_all_ = true;
  for (const auto& lane : {selection.value, selection.condition, selection.category}) {
    if (!lane || all.lane(*lane).is_valid.empty()) continue;
    const std::vector<uint8_t>& is_valid = all.lane(*lane).is_valid;
    if (std::exchange(takes_all_, false)) {
      is_taken_ = is_valid;
    } else {
      std::ranges::transform(is_taken_, is_valid, is_taken_.begin(), std::bit_and());
    }
  }
  if (!takes_all_) {
    taken_before_.resize(is_taken_.size() + 1);
    std::inclusive_scan(is_taken_.begin(), is_taken_.end(), taken_before_.begin() + 1, std::plus(),
                        uint32_t{0});
  }
  values_ = Keep(all, selection.value, kept_values_);
  categories_ = Keep(all, selection.category, kept_categories_);
  values_.times = takes_all_ ? all.times() : Compact(all.times(), taken_before_, times_);
}

Events SelectedEvents::Keep(const PartitionEvents& all, std::optional<size_t> lane,
                            LaneValues& kept) const {
  if (!lane) return {};
  const LaneValues& values = all.lane(*lane);
  if (takes_all_) return {.words = values.words, .bytes = values.bytes};
  return {.words = Compact(values.words, taken_before_, kept.words),
          .bytes = Compact(values.bytes, taken_before_, kept.bytes)};
}

Frames SelectedEvents::Narrow(const Frames& window) {
  if (takes_all_) return window;
  narrowed_.entering.clear();
  std::vector<uint32_t> entered_before;
  for (const uint32_t position : window.entering) {
    entered_before.push_back(static_cast<uint32_t>(narrowed_.entering.size()));
    if (is_taken_[position] != 0) narrowed_.entering.push_back(taken_before_[position]);
  }
  entered_before.push_back(static_cast<uint32_t>(narrowed_.entering.size()));
  const std::vector<uint32_t>& ends = window.entering.empty() ? taken_before_ : entered_before;
  narrowed_.frames.resize(window.frames.size());
  std::ranges::transform(window.frames, narrowed_.frames.begin(), [&](Frame frame) {
    return Frame{frame.is_closed() ? Frame::kClosed : taken_before_[frame.first], ends[frame.end]};
  });
  return {narrowed_.frames, narrowed_.entering, window.label_ticks, window.label_unit};
}

}  // namespace featurewell
