#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "offline/bound_windows.h"
#include "offline/bucket_sort.h"
#include "offline/event_store.h"
#include "offline/key_partitions.h"

namespace featurewell {

/// One lane of some events. What does not apply is empty, as `is_valid` is if none is null.
struct LaneValues {
  std::vector<uint8_t> is_valid;
  std::vector<int64_t> words;
  std::vector<std::string_view> bytes;

  bool IsValid(size_t i) const { return is_valid.empty() || is_valid[i] != 0; }
};

/// The events of one partition, each once, in order of key, time, created time, id and reading.
/// One thread keeps it from partition to partition, for its memory.
class PartitionEvents {
 public:
  /// Where a key's labels and events end, counted within the partition.
  struct Key {
    uint32_t labels_end;
    uint32_t events_end;
  };

  /// This many times past the last may be read.
  static constexpr uint32_t kSpareTimes = 8;

  PartitionEvents(const BoundLookup& lookup, const KeyPartitions& partitions);

  /// What it then gives may point into `blocks`.
  Status Load(size_t partition, std::span<const EventBlock* const> blocks);

  /// Makes it `labels` labels of a key without events.
  void LoadNothing(uint32_t labels);

  uint32_t first_label() const { return first_label_; }
  uint32_t label_count() const { return keys_.empty() ? 0 : keys_.back().labels_end; }
  const std::vector<Key>& keys() const { return keys_; }
  std::span<const int64_t> times() const { return {times_.data(), times_.size() - kSpareTimes}; }
  const LaneValues& lane(size_t index) const { return lanes_[index]; }

  /// When the event at a position arrived; `-kForever` if that is not known.
  Nanos ArrivalAt(size_t position) const { return ArrivalIn(lanes_, position); }

 private:
  using Entry = TimedRow;  ///< Its index is in the order of reading.

  void Concatenate(size_t partition, std::span<const EventBlock* const> blocks, size_t count);
  void SortByKeyAndTime(std::span<const uint32_t> groups);
  void SettleTies();
  size_t SettleTie(std::span<Entry> tied) const;
  Nanos ArrivalIn(const std::vector<LaneValues>& lanes, size_t index) const;

  const BoundLookup* lookup_;
  KeyPartitions partitions_;

  // In the order of reading.
  std::vector<uint32_t> read_groups_;
  std::vector<int64_t> read_times_;
  std::vector<LaneValues> read_lanes_;

  std::vector<uint32_t> slots_;
  std::vector<uint32_t> buckets_;
  std::vector<Entry> entries_;

  uint32_t first_label_ = 0;
  std::vector<Key> keys_;
  std::vector<int64_t> times_;
  std::vector<LaneValues> lanes_;
};

}  // namespace featurewell
