#include "offline/contest.h"

#include <algorithm>
#include <utility>

namespace featurewell {
namespace {

// The words of a bid. The second has the sequence above the bucket's place in its partition.
enum Word : uint8_t { kEventTime, kPlace, kCreatedTime, kVisibleFrom };
constexpr size_t kPlainWords = 2;
constexpr size_t kFullWords = 4;
constexpr unsigned kPlaceBits = LabelIndex::kMostPartitionBits;

constexpr size_t kOutboxWords = 64;
/// A cache line's worth, so that two partitions' spares never share one.
constexpr size_t kSparesPerPartition = 8;

}  // namespace

Contest::Contest(const LabelIndex& labels, const Visibility& visibility, bool has_extras)
    : labels_(&labels),
      visibility_(visibility),
      bid_words_(has_extras ? kFullWords : kPlainWords),
      queue_words_((bid_words_ << labels.partition_bits()) / 2),
      queues_(labels.partition_count()),
      queued_(queues_.size() * queue_words_),
      slots_(SpareSlot(queues_.size()), Fill::kZeros),
      created_times_(has_extras ? slots_.size() : 0, Fill::kZeros) {}

size_t Contest::SpareSlot(size_t partition) const {
  return labels_->size() + (partition * kSparesPerPartition);
}

Contest::Bidder::Bidder(Contest& contest)
    : contest_(&contest),
      outboxes_(contest.queues_.size() * kOutboxWords),
      words_used_(contest.queues_.size()) {}

void Contest::Bidder::Bid(const BidBatch& batch) {
  if (contest_->has_extras()) {
    BidWith<kFullWords>(batch);
  } else {
    BidWith<kPlainWords>(batch);
  }
}

template <size_t kWords>
void Contest::Bidder::BidWith(const BidBatch& batch) {
  const TimeSpread spread = contest_->labels_->times().spread();
  const unsigned bits = contest_->labels_->partition_bits();
  std::array<uint32_t, kBatchSize> partitions;
  std::array<uint64_t, kBatchSize> places;
  const size_t size = batch.size;
  for (size_t i = 0; i < size; ++i) {
    const uint32_t bucket =
        LabelIndex::BucketOf(batch.groups[i], spread.FractionOf(batch.visible_from[i]));
    partitions[i] = bucket >> bits;
    places[i] = (batch.sequences[i] << kPlaceBits) | (bucket & ((1U << bits) - 1));
  }
  uint64_t* outboxes = outboxes_.data();
  uint32_t* words_used = words_used_.data();
  for (size_t i = 0; i < size; ++i) {
    const size_t partition = partitions[i];
    const uint32_t used = words_used[partition];
    words_used[partition] = used + kWords;
    uint64_t* bid = outboxes + (partition * kOutboxWords) + used;
    bid[kEventTime] = batch.event_times[i];
    bid[kPlace] = places[i];
    if constexpr (kWords == kFullWords) {
      bid[kCreatedTime] = batch.created_times[i];
      bid[kVisibleFrom] = static_cast<uint64_t>(batch.visible_from[i]);
    }
    if (used + kWords == kOutboxWords) [[unlikely]] {
      Deliver(partition);
    }
  }
}

void Contest::Bidder::Flush() {
  for (size_t partition = 0; partition < words_used_.size(); ++partition) {
    if (words_used_[partition] > 0) Deliver(partition);
  }
}

void Contest::Bidder::Deliver(size_t partition) {
  const auto bids =
      outboxes_.subspan(partition * kOutboxWords, std::exchange(words_used_[partition], 0));
  Queue& queue = contest_->queues_[partition];
  const std::scoped_lock lock(queue.mutex);
  if (queue.words_used + bids.size() > contest_->queue_words_) contest_->Settle(partition);
  std::ranges::copy(bids,
                    &contest_->queued_[(partition * contest_->queue_words_) + queue.words_used]);
  queue.words_used += bids.size();
}

void Contest::Settle(size_t partition) {
  const auto bids =
      queued_.subspan(partition * queue_words_, std::exchange(queues_[partition].words_used, 0));
  if (has_extras()) {
    SettleWith<kFullWords>(partition, bids);
  } else {
    SettleWith<kPlainWords>(partition, bids);
  }
}

template <bool kHasExtras>
void Contest::KeepGreater(size_t slot, const Stamp& stamp) const {
  Slot& kept = slots_[slot];
  const Stamp best =
      Greater({kept.event_time, kHasExtras ? created_times_[slot] : 0, kept.sequence}, stamp);
  kept = {best.event_time, best.sequence};
  if constexpr (kHasExtras) created_times_[slot] = best.created_time;
}

template <size_t kWords>
void Contest::SettleWith(size_t partition, std::span<const uint64_t> bids) {
  constexpr bool kHasExtras = kWords == kFullWords;
  const LabelIndex& labels = *labels_;
  const Visibility visibility = visibility_;
  const size_t first_bucket = partition << labels.partition_bits();
  const uint32_t end = labels.EndOfPartition(partition);
  const auto spare = static_cast<uint32_t>(SpareSlot(partition));

  std::array<uint32_t, kBatchSize> buckets;
  std::array<int64_t, kBatchSize> ticks;
  std::array<uint32_t, kBatchSize> slots;
  for (size_t first = 0; first < bids.size(); first += kBatchSize * kWords) {
    const size_t size = std::min((bids.size() - first) / kWords, kBatchSize);
    const auto word = [batch = &bids[first]](size_t i, Word which) {
      return batch[(i * kWords) + which];
    };
    // Each loop asks for the memory that the next one reads.
    for (size_t i = 0; i < size; ++i) {
      buckets[i] = static_cast<uint32_t>(first_bucket + (word(i, kPlace) % (1U << kPlaceBits)));
      labels.PrefetchBucket(buckets[i]);
    }
    for (size_t i = 0; i < size; ++i) {
      labels.PrefetchLabels(buckets[i]);
      ticks[i] = kHasExtras ? static_cast<int64_t>(word(i, kVisibleFrom))
                            : visibility.From(TickOf(word(i, kEventTime)));
    }
    for (size_t i = 0; i < size; ++i) {
      __builtin_prefetch(&slots_[labels.BeginOf(buckets[i])]);
      slots[i] = labels.FirstLabelFrom(buckets[i], ticks[i]);
    }
    for (size_t i = 0; i < size; ++i) {
      slots[i] =
          Choose(slots[i] < end, slots[i], spare + uint32_t{slots[i] == LabelIndex::kNoPosition});
    }
    for (size_t i = 0; i < size; ++i) {
      KeepGreater<kHasExtras>(slots[i],
                              {word(i, kEventTime), kHasExtras ? word(i, kCreatedTime) : 0,
                               word(i, kPlace) >> kPlaceBits});
    }
  }
}

Status Contest::Close(Execution& execution) {
  ARROW_RETURN_NOT_OK(execution.ParallelFor(queues_.size(), [&](size_t partition) {
    Settle(partition);
    return Status::OK();
  }));
  queued_ = {};
  for (size_t partition = 0; partition < queues_.size(); ++partition) {
    const uint32_t next_label = labels_->EndOfPartition(partition);
    const Stamp spare = At(SpareSlot(partition));
    if (has_extras()) {
      KeepGreater<true>(next_label, spare);
    } else {
      KeepGreater<false>(next_label, spare);
    }
  }
  return Status::OK();
}

}  // namespace featurewell
