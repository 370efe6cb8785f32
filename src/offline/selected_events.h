#pragma once

#include <cstdint>
#include <vector>

#include "offline/framing.h"

namespace featurewell {

/// The events of a partition that some aggregations take, with positions of their own.
class SelectedEvents {
 public:
  /// `all` must stay as it is while these are in use.
  void Select(const PartitionEvents& all, const Selection& selection);

  const Events& values() const { return values_; }
  const Events& categories() const { return categories_; }

  /// Frames over all the events, as frames over these. Valid until the next call.
  Frames Narrow(const Frames& window);

 private:
  Events Keep(const PartitionEvents& all, std::optional<size_t> lane, LaneValues& kept) const;

  bool takes_all_ = true;
  std::vector<uint8_t> is_taken_;
  std::vector<uint32_t> taken_before_;  ///< For each position, and one more.
  std::vector<int64_t> times_;
  LaneValues kept_values_;
  LaneValues kept_categories_;
  Events values_;
  Events categories_;
  WindowFrames narrowed_;
};

}  // namespace featurewell
