#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "offline/label_index.h"

namespace featurewell {

/// Cuts the labels' keys into runs with about as many labels each, so that a run's events can be
/// sorted and aggregated in cache. No key is split.
class KeyPartitions {
 public:
  KeyPartitions(const LabelIndex& labels, int64_t events) : labels_(&labels) {
    constexpr uint64_t kRowsEach = 32'768;
    // Writing to more at once would miss the cache for every event.
    constexpr uint64_t kMostPartitions = 1024;
    const uint64_t wanted = std::clamp<uint64_t>(
        std::max(static_cast<uint64_t>(events), uint64_t{labels.size()}) / kRowsEach, 1,
        kMostPartitions);
    shift_ = static_cast<unsigned>(std::bit_width(labels.bucket_count() / wanted));
  }

  size_t size() const { return (labels_->bucket_count() >> shift_) + 1; }
  uint32_t PartitionOf(uint32_t group) const { return LabelIndex::FirstBucketOf(group) >> shift_; }

  /// Each key of a partition has a slot of its own, below `slot_count`.
  uint32_t SlotOf(uint32_t group) const {
    return LabelIndex::FirstBucketOf(group) & (slot_count() - 1);
  }
  uint32_t slot_count() const { return 1U << shift_; }

  /// The groups of a partition, in the order of their labels.
  std::span<const uint32_t> GroupsOf(size_t partition) const {
    return std::ranges::equal_range(labels_->names(), partition, {},
                                    [this](uint32_t group) { return size_t{PartitionOf(group)}; });
  }

  /// The position of the first label of `groups[index]`, or of the one after them all.
  uint32_t FirstLabelOf(std::span<const uint32_t> groups, size_t index) const {
    const uint32_t* group = groups.data() + index;
    if (group == labels_->names().data() + labels_->names().size()) {
      return static_cast<uint32_t>(labels_->size());
    }
    return labels_->BeginOf(LabelIndex::FirstBucketOf(*group));
  }

 private:
  const LabelIndex* labels_;
  unsigned shift_;
};

}  // namespace featurewell
