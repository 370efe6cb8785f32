#include "aggregate/by_category.h"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>
#include <arrow/compute/api_vector.h>

#include "aggregate/sliding.h"
#include "runtime/counting_sort.h"

// Each pair of a label and a category that it covers is a frame over that category's events. Sorted
// by category, those slide like any others, so the work follows the size of the result.

namespace featurewell {
namespace {

/// Numbers the distinct values in ascending order, and returns them.
template <typename Value>
Result<ArrayPtr> Number(std::span<const Value> values, std::vector<uint32_t>& ids) {
  absl::flat_hash_map<Value, uint32_t> seen;
  std::vector<Value> distinct;
  ids.reserve(values.size());
  for (const Value& value : values) {
    const auto [entry, is_new] = seen.try_emplace(value, distinct.size());
    if (is_new) distinct.push_back(value);
    ids.push_back(entry->second);
  }
  std::ranges::sort(distinct);
  std::vector<uint32_t> sorted_ids(distinct.size());
  for (uint32_t id = 0; id < distinct.size(); ++id) sorted_ids[seen[distinct[id]]] = id;
  for (uint32_t& id : ids) id = sorted_ids[id];
  return ArrayOfCells(std::span<const Value>(distinct));
}

template <typename T>
std::vector<T> Picked(std::span<const T> values, const std::vector<uint32_t>& indices) {
  std::vector<T> picked(values.empty() ? 0 : indices.size());
  for (size_t i = 0; i < picked.size(); ++i) picked[i] = values[indices[i]];
  return picked;
}

Result<ArrayPtr> Take(const arrow::Array& values, const std::vector<uint32_t>& indices) {
  return arrow::compute::Take(
      values, arrow::UInt32Array(std::ssize(indices), arrow::Buffer::Wrap(indices)));
}

class CategoryFrames {
 public:
  CategoryFrames(std::vector<uint32_t> ids, size_t id_count)
      : ids_(std::move(ids)), starts_(id_count + 1), positions_(ids_.size()) {
    SortByKey(
        ids_.size(), std::span(starts_).subspan(1), [&](size_t position) { return ids_[position]; },
        [&](size_t position, uint32_t at) { positions_[at] = static_cast<uint32_t>(position); });
  }

  /// The old position of each event, once they are sorted by category.
  const std::vector<uint32_t>& positions() const { return positions_; }

  // These have an element for each entry of each label's map.
  std::vector<uint32_t> categories;
  std::vector<Frame> frames;
  std::vector<int64_t> label_ticks;

  std::vector<int32_t> offsets{0};
  std::vector<uint32_t> entering;

  void Cover(const Frames& labels) {
    std::vector<uint32_t> firsts = starts_;
    std::vector<uint32_t> ends = starts_;
    std::vector<uint32_t> covered(starts_.size());
    absl::btree_set<uint32_t> present;
    uint32_t entered = 0;
    const auto visit = [&](size_t label, bool is_closed) {
      const Frame frame = labels.frames[label];
      for (; entered < frame.end; ++entered) {
        ++ends[ids_[labels.entering.empty() ? entered : labels.entering[entered]]];
      }
      for (auto id = is_closed ? present.end() : present.begin(); id != present.end(); ++id) {
        uint32_t& first = firsts[*id];
        while (positions_[first] < frame.first) ++first;
        while (first > starts_[*id] && positions_[first - 1] >= frame.first) --first;
        categories.push_back(*id);
        frames.push_back({first, ends[*id]});
        label_ticks.push_back(labels.label_ticks[label]);
      }
      offsets.push_back(static_cast<int32_t>(frames.size()));
    };
    const auto clear = [&] {
      for (const uint32_t id : present) covered[id] = 0;
      present.clear();
    };
    const auto add = [&](uint32_t position) {
      if (covered[ids_[position]]++ == 0) present.insert(ids_[position]);
    };
    const auto remove = [&](uint32_t position) {
      if (--covered[ids_[position]] == 0) present.erase(ids_[position]);
    };
    Sweep(labels, clear, add, remove, visit);
    if (!labels.entering.empty()) SortEntering(labels.entering);
  }

 private:
  void SortEntering(std::span<const uint32_t> old) {
    std::vector<uint32_t> new_positions(old.size());
    for (uint32_t at = 0; at < old.size(); ++at) new_positions[positions_[at]] = at;
    std::vector<uint32_t> cursors = starts_;
    entering.resize(old.size());
    for (const uint32_t position : old) {
      entering[cursors[ids_[position]]++] = new_positions[position];
    }
  }

  std::vector<uint32_t> ids_;
  std::vector<uint32_t> starts_;
  std::vector<uint32_t> positions_;
};

}  // namespace

Result<ArrayPtr> SlideByCategory(const Aggregator& aggregator, const Events& events,
                                 const Events& categories, const Cells& cells,
                                 const Frames& frames) {
  std::vector<uint32_t> ids;
  ARROW_ASSIGN_OR_RAISE(ArrayPtr keys, cells.kind() == Cells::Kind::kBytes
                                           ? Number(categories.bytes, ids)
                                           : Number(categories.words, ids));
  CategoryFrames entries(std::move(ids), static_cast<size_t>(keys->length()));
  entries.Cover(frames);
  const size_t count = entries.frames.size();
  if (count > std::numeric_limits<int32_t>::max()) {
    return Error(ErrorKind::kData, "one key's maps have over 2^31 entries. Use fewer categories.");
  }

  std::vector<Frame> sorted_frames(count);
  std::vector<int64_t> sorted_ticks(count);
  std::vector<uint32_t> places(count);
  std::vector<uint32_t> ends(static_cast<size_t>(keys->length()));
  SortByKey(
      count, ends, [&](size_t entry) { return entries.categories[entry]; },
      [&](size_t entry, uint32_t at) {
        sorted_frames[at] = entries.frames[entry];
        sorted_ticks[at] = entries.label_ticks[entry];
        places[entry] = at;
      });
  const auto times = Picked(events.times, entries.positions());
  const auto words = Picked(events.words, entries.positions());
  const auto bytes = Picked(events.bytes, entries.positions());
  ARROW_ASSIGN_OR_RAISE(ArrayPtr items,
                        aggregator.Slide({times, words, bytes}, {sorted_frames, entries.entering,
                                                                 sorted_ticks, frames.label_unit}));
  ARROW_ASSIGN_OR_RAISE(items, Take(*items, places));
  ARROW_ASSIGN_OR_RAISE(keys, cells.Decode(keys));
  ARROW_ASSIGN_OR_RAISE(keys, Take(*keys, entries.categories));
  return std::make_shared<arrow::MapArray>(arrow::map(keys->type(), items->type()), frames.size(),
                                           arrow::Buffer::FromVector(std::move(entries.offsets)),
                                           keys, items);
}

}  // namespace featurewell
