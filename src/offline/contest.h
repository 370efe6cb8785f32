#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include "model/stamp.h"
#include "offline/label_index.h"

namespace featurewell {

/// Rows that bid for a label, column by column.
struct BidBatch {
  size_t size = 0;
  std::array<uint32_t, kBatchSize> groups;
  std::array<int64_t, kBatchSize> visible_from;  ///< In label ticks.
  std::array<uint64_t, kBatchSize> event_times;  ///< This and the rest are as in `Stamp`.
  std::array<uint64_t, kBatchSize> created_times;
  std::array<uint64_t, kBatchSize> sequences;
};

/// Keeps, for each label, the greatest stamp of the rows that it is the first of its key to see.
///
/// Settling each row as it comes would wait for main memory three times. So bids queue by the
/// index's partition, and a full queue is settled at once, in cache and under one lock.
class Contest {
 public:
  /// Without `has_extras`, rows have no created time and `visibility` says when each is seen, so
  /// bids take half the room.
  Contest(const LabelIndex& labels, const Visibility& visibility, bool has_extras);

  /// One thread's way into the contest. Any number may bid at once, in any order.
  class Bidder {
   public:
    explicit Bidder(Contest& contest);
    void Bid(const BidBatch& batch);
    /// Call after the last bid.
    void Flush();

   private:
    template <size_t kWords>
    void BidWith(const BidBatch& batch);
    void Deliver(size_t partition);

    Contest* contest_;
    FlatArray<uint64_t> outboxes_;
    std::vector<uint32_t> words_used_;
  };

  /// Settles what is still queued, once every bidder has flushed.
  Status Close(Execution& execution);

  /// These two are for after `Close`.
  Stamp At(size_t position) const {
    return {slots_[position].event_time, has_extras() ? created_times_[position] : 0,
            slots_[position].sequence};
  }
  uint64_t& SequenceAt(size_t position) const { return slots_[position].sequence; }

 private:
  struct Slot {
    uint64_t event_time;
    uint64_t sequence;
  };
  struct Queue {
    std::mutex mutex;
    size_t words_used = 0;
  };

  bool has_extras() const { return !created_times_.empty(); }
  void Settle(size_t partition);
  template <size_t kWords>
  void SettleWith(size_t partition, std::span<const uint64_t> bids);
  template <bool kHasExtras>
  void KeepGreater(size_t slot, const Stamp& stamp) const;

  /// A partition writes only its own labels' slots and two spares: one for the first label after
  /// it, which the next partition owns, and one for the bids that no label sees.
  size_t SpareSlot(size_t partition) const;

  const LabelIndex* labels_;
  Visibility visibility_;
  size_t bid_words_;
  size_t queue_words_;
  std::vector<Queue> queues_;
  FlatArray<uint64_t> queued_;
  FlatArray<Slot> slots_;
  FlatArray<uint64_t> created_times_;
};

}  // namespace featurewell
