#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <mutex>
#include <ranges>

namespace featurewell {

/// The full copies of a snapshot source. A copy is visible as soon as any of its rows is.
class Snapshots {
 public:
  /// From each copy's time, in the source's ticks, to the first label tick that sees it.
  using Copies = std::map<int64_t, int64_t>;

  static void Note(Copies& copies, int64_t time, int64_t visible_from) {
    int64_t& earliest = copies.try_emplace(time, visible_from).first->second;
    earliest = std::min(earliest, visible_from);
  }

  /// Safe from many threads.
  void Add(const Copies& copies) {
    const std::scoped_lock lock(mutex_);
    for (const auto& [time, visible_from] : copies) Note(copies_, time, visible_from);
  }

  /// Call after the last `Add`: drops each copy that a newer one hides from the start.
  void Finish() {
    for (const auto& [time, visible_from] : std::views::reverse(copies_)) {
      if (newest_from_.empty() || visible_from < newest_from_.begin()->first) {
        newest_from_.emplace(visible_from, time);
      }
    }
  }

  /// Whether the copy of `time`, which a label at `label_tick` can see, is the newest that it can.
  bool IsNewest(int64_t time, int64_t label_tick) const {
    return std::prev(newest_from_.upper_bound(label_tick))->second == time;
  }

 private:
  std::mutex mutex_;
  Copies copies_;
  std::map<int64_t, int64_t> newest_from_;
};

}  // namespace featurewell
