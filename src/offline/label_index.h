#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "offline/key_groups.h"
#include "offline/label_times.h"
#include "runtime/execution.h"
#include "runtime/flat_array.h"

namespace featurewell {

/// The labels that have a key and a time, in order of key and then time. A label's place in that
/// order is its position. Built once for each set of key columns; safe from many threads.
///
/// Each key's labels are cut into about as many buckets of time, and a directory holds the first
/// position of each. That sorts the labels in linear time, and finds one in a few steps however
/// busy its key. Consecutive buckets form partitions, each small enough to be worked on in cache.
class LabelIndex {
 public:
  static constexpr int64_t kMostLabels = 1U << 26U;
  static constexpr unsigned kMostPartitionBits = 18;
  static constexpr uint32_t kNoPosition = std::numeric_limits<uint32_t>::max();

  /// `times` must outlive the index.
  static Result<std::unique_ptr<LabelIndex>> Build(std::span<const KeyColumn> keys,
                                                   const LabelTimes& times, Execution& execution);

  /// Finds for each key what `BucketOf` takes.
  const KeyGroups& groups() const { return *groups_; }
  const LabelTimes& times() const { return *times_; }

  size_t size() const { return size_; }
  int64_t TickAt(size_t position) const { return ticks_[position]; }
  std::span<const int64_t> ticks() const { return ticks_.first(size_); }
  uint32_t RowAt(size_t position) const { return rows_[position] >> 1U; }
  bool IsFirstOfKey(size_t position) const { return (rows_[position] & 1U) != 0; }

  /// The names of the groups, in the order of their labels.
  std::span<const uint32_t> names() const { return names_.subspan(1); }
  static uint32_t FirstBucketOf(uint32_t group) { return group >> kNameBits; }
  size_t bucket_count() const { return directory_.size() - 1; }

  /// A group's name holds its first bucket, and how many bits of a time choose among its buckets.
  static uint32_t BucketOf(uint32_t group, uint64_t time_fraction) {
    return FirstBucketOf(group) +
           static_cast<uint32_t>(time_fraction >> (33U - (group % (1U << kNameBits))));
  }
  uint32_t BeginOf(size_t bucket) const { return directory_[bucket] >> 1U; }

  /// Partition `p` has the buckets from `p << partition_bits()`.
  unsigned partition_bits() const { return partition_bits_; }
  size_t partition_count() const { return (bucket_count() >> partition_bits_) + 1; }
  uint32_t EndOfPartition(size_t partition) const {
    return BeginOf(std::min((partition + 1) << partition_bits_, bucket_count()));
  }

  void PrefetchBucket(size_t bucket) const { __builtin_prefetch(&directory_[bucket]); }
  void PrefetchLabels(size_t bucket) const {
    __builtin_prefetch(&ticks_[BeginOf(bucket)]);
    __builtin_prefetch(&ticks_[BeginOf(bucket) + kSmallBucket - 1]);
  }

  /// The position of the key's first label at or after `tick`, which falls in `bucket`; else
  /// `kNoPosition`.
  uint32_t FirstLabelFrom(size_t bucket, int64_t tick) const {
    const uint32_t begin = BeginOf(bucket);
    const uint32_t count = BeginOf(bucket + 1) - begin;
    const int64_t* ticks = &ticks_[begin];
    uint32_t earlier = 0;
    if (count <= kSmallBucket) [[likely]] {
      // The labels past the bucket's end are ignored by counting only a leading run.
      uint32_t is_earlier = 0;
      for (uint32_t i = 0; i < kSmallBucket; ++i) {
        is_earlier |= static_cast<uint32_t>(ticks[i] < tick) << i;
      }
      earlier = std::min(static_cast<uint32_t>(std::countr_one(is_earlier)), count);
    } else {
      earlier = static_cast<uint32_t>(std::lower_bound(ticks, ticks + count, tick) - ticks);
    }
    const uint32_t is_past_last = directory_[bucket] & static_cast<uint32_t>(earlier == count);
    return (begin + earlier) | (0U - is_past_last);
  }

 private:
  static constexpr unsigned kNameBits = 5;
  /// Buckets up to this size are searched without a branch.
  static constexpr uint32_t kSmallBucket = 4;

  FlatArray<uint32_t> CountGroups(std::span<uint32_t> groups) const;
  FlatArray<uint32_t> NameGroups(std::span<const uint32_t> counts);
  std::vector<uint32_t> Partition(std::span<uint32_t> groups, std::span<const uint32_t> names,
                                  std::span<uint32_t> placed_buckets);
  void SortPartition(size_t partition, uint32_t begin, std::span<const uint32_t> buckets);
  void MarkKeyEnds(std::span<const uint32_t> counts);

  const LabelTimes* times_ = nullptr;
  std::unique_ptr<KeyGroups> groups_;
  FlatArray<uint32_t> names_;
  size_t size_ = 0;
  unsigned partition_bits_ = 0;
  /// Each bucket's first position, above a bit that says that its key has no label in a later one.
  FlatArray<uint32_t> directory_;
  FlatArray<int64_t> ticks_;
  /// Each position's label row, above the bit for `IsFirstOfKey`.
  FlatArray<uint32_t> rows_;
};

}  // namespace featurewell
