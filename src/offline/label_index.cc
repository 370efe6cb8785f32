#include "offline/label_index.h"

#include <utility>

#include "offline/bucket_sort.h"
#include "runtime/counting_sort.h"

namespace featurewell {
namespace {

/// Calls `visit(first_row, ticks)` for each piece of the labels' times.
template <typename Visit>
void ForEachPiece(const LabelTimes& times, const Visit& visit) {
  size_t first_row = 0;
  for (const ArrayPtr& piece : times.pieces()) {
    const auto rows = static_cast<size_t>(piece->length());
    visit(first_row, std::span(piece->data()->GetValues<int64_t>(1), rows));
    first_row += rows;
  }
}

uint32_t BucketsFor(uint32_t labels) { return std::bit_ceil(labels); }

}  // namespace

Result<std::unique_ptr<LabelIndex>> LabelIndex::Build(std::span<const KeyColumn> keys,
                                                      const LabelTimes& times,
                                                      Execution& execution) {
  auto index = std::make_unique<LabelIndex>();
  index->times_ = &times;
  const FlatArray<uint32_t> groups(times.rows());
  index->groups_ = std::make_unique<KeyGroups>(keys, groups);
  const FlatArray<uint32_t> counts = index->CountGroups(groups);
  index->names_ = index->NameGroups(counts);

  const FlatArray<uint32_t> buckets(times.rows());
  const std::vector<uint32_t> ends = index->Partition(groups, index->names_, buckets);
  ARROW_RETURN_NOT_OK(execution.ParallelFor(ends.size(), [&](size_t partition) {
    const uint32_t begin = partition == 0 ? 0 : ends[partition - 1];
    index->SortPartition(partition, begin, buckets.subspan(begin, ends[partition] - begin));
    return Status::OK();
  }));
  index->size_ = ends.back();
  index->MarkKeyEnds(counts);
  return index;
}

FlatArray<uint32_t> LabelIndex::CountGroups(std::span<uint32_t> groups) const {
  size_t first_row = 0;
  for (const ArrayPtr& piece : times_->pieces()) {
    const int64_t rows_to_check = piece->null_count() > 0 ? piece->length() : 0;
    for (int64_t row = 0; row < rows_to_check; ++row) {
      if (piece->IsNull(row)) groups[first_row + static_cast<size_t>(row)] = kNoKey;
    }
    first_row += static_cast<size_t>(piece->length());
  }
  FlatArray<uint32_t> counts(size_t{groups_->size()} + 1, Fill::kZeros);
  CountKeys(groups.size(), counts.data(), [groups](size_t row) { return groups[row]; });
  return counts;
}

FlatArray<uint32_t> LabelIndex::NameGroups(std::span<const uint32_t> counts) {
  FlatArray<uint32_t> names(counts.size());
  names[kNoKey] = kNoKey;
  uint32_t buckets = 0;
  for (size_t group = 1; group < counts.size(); ++group) {
    const uint32_t own_buckets = BucketsFor(counts[group]);
    names[group] = (buckets << kNameBits) | static_cast<uint32_t>(std::bit_width(own_buckets));
    buckets += own_buckets;
  }
  groups_->Rename(names);
  directory_ = FlatArray<uint32_t>(size_t{buckets} + 1);
  // At most 512 partitions, so that writing to all of them at once stays in the fastest cache.
  constexpr int kPartitionCountBits = 9;
  constexpr int kFewestPartitionBits = 11;
  partition_bits_ = static_cast<unsigned>(std::max(
      static_cast<int>(std::bit_width(buckets)) - kPartitionCountBits, kFewestPartitionBits));
  return names;
}

/// Puts the labels in order of partition, and returns the position at which each one ends.
std::vector<uint32_t> LabelIndex::Partition(std::span<uint32_t> groups,
                                            std::span<const uint32_t> names,
                                            std::span<uint32_t> placed_buckets) {
  // Labels without a key or time go to one more partition, which is then forgotten.
  std::vector<uint32_t> cursors(partition_count() + 1);
  const auto no_bucket = static_cast<uint32_t>(partition_count() << partition_bits_);
  const std::span<uint32_t> buckets = groups;
  ForEachPiece(
      *times_, [&, spread = times_->spread()](size_t first_row, std::span<const int64_t> ticks) {
        uint32_t* own = &groups[first_row];
        ReadAhead(
            ticks.size(), [=](size_t i) { return names[own[i]]; },
            [=](size_t i, uint32_t name) {
              own[i] = name == kNoKey ? no_bucket : BucketOf(name, spread.FractionOf(ticks[i]));
            });
      });
  const auto partition_of = [buckets, bits = partition_bits_](size_t row) {
    return buckets[row] >> bits;
  };
  CountKeys(buckets.size(), cursors.data(), partition_of);
  CountsToCursors(cursors);

  ticks_ = FlatArray<int64_t>(buckets.size() + kSmallBucket, Fill::kZeros);
  rows_ = FlatArray<uint32_t>(buckets.size());
  ForEachPiece(*times_, [&](size_t first_row, std::span<const int64_t> ticks) {
    PlaceByKey(
        ticks.size(), cursors.data(), [=](size_t i) { return partition_of(first_row + i); },
        [=, placed_ticks = ticks_.data(), rows = rows_.data()](size_t i, uint32_t position) {
          placed_buckets[position] = buckets[first_row + i];
          placed_ticks[position] = ticks[i];
          rows[position] = static_cast<uint32_t>(first_row + i) << 1U;
        });
  });
  cursors.pop_back();
  return cursors;
}

void LabelIndex::SortPartition(size_t partition, uint32_t begin,
                               std::span<const uint32_t> buckets) {
  const size_t first_bucket = partition << partition_bits_;
  const std::span<uint32_t> directory = directory_.subspan(
      first_bucket, std::min(size_t{1} << partition_bits_, directory_.size() - first_bucket));
  std::vector<uint32_t> ends(directory.size());
  const FlatArray<TimedRow> labels(buckets.size());
  SortByKey(
      buckets.size(), ends, [=](size_t i) { return buckets[i] - first_bucket; },
      [buckets, out = labels.data(), ticks = ticks_.data() + begin, rows = rows_.data() + begin](
          size_t i, uint32_t at) { out[at] = {ticks[i], rows[i], buckets[i]}; });
  for (size_t bucket = 0; bucket < ends.size(); ++bucket) {
    directory[bucket] = (begin + (bucket == 0 ? 0 : ends[bucket - 1])) << 1U;
  }
  SortWithinBuckets(labels, ends);
  for (size_t i = 0; i < labels.size(); ++i) {
    ticks_[begin + i] = labels[i].time;
    rows_[begin + i] = labels[i].index;
  }
}

void LabelIndex::MarkKeyEnds(std::span<const uint32_t> counts) {
  uint32_t end = 0;
  size_t bucket = 0;
  for (const uint32_t count : counts.subspan(1)) {
    if (count > 0) rows_[end] |= 1U;
    end += count;
    for (const size_t last = bucket + BucketsFor(count); bucket < last; ++bucket) {
      directory_[bucket] |= static_cast<uint32_t>(BeginOf(bucket + 1) == end);
    }
  }
}

}  // namespace featurewell
