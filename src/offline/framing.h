#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "aggregate/events.h"
#include "offline/partition_events.h"

namespace featurewell {

/// What `Frames` points into.
struct WindowFrames {
  std::vector<Frame> frames;
  std::vector<uint32_t> entering;
};

/// Finds what each label of a partition covers in each window. `label_ticks` are the partition's.
/// Returns how many labels have an event in the time range of some window.
int64_t FindFrames(const BoundLookup& lookup, const PartitionEvents& events,
                   std::span<const int64_t> label_ticks, TimeUnit label_unit,
                   std::vector<WindowFrames>& windows);

}  // namespace featurewell
