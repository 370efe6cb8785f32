#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "runtime/execution.h"
#include "runtime/flat_array.h"
#include "sources/spill_file.h"

namespace featurewell {

/// One thing about each event of a block, with the events in order of partition.
struct Strip {
  size_t width = 0;                    ///< The bytes of one event, unless they vary;
  std::vector<uint32_t> heap_offsets;  ///< then, where each partition's begin.
  std::span<const uint8_t> bytes;      ///< Empty if there is nothing to say.
  size_t first_byte = 0;               ///< Where `bytes` begin, if only some are loaded.
};

/// The events of one run of a source.
struct EventBlock {
  struct LaneStrips {
    Strip is_valid;  ///< A byte each; nothing if no event is null.
    Strip words;     ///< For cells of bytes, their lengths.
    Strip heap;
  };

  std::vector<uint32_t> starts;  ///< For each partition and one more, its first event.
  Strip groups;
  Strip times;
  std::vector<LaneStrips> lanes;

  size_t CountIn(size_t partition) const { return starts[partition + 1] - starts[partition]; }
  size_t OffsetOf(const Strip& strip, size_t partition) const {
    return strip.heap_offsets.empty() ? starts[partition] * strip.width
                                      : strip.heap_offsets[partition];
  }
  std::span<const uint8_t> Slice(const Strip& strip, size_t partition) const {
    const size_t begin = OffsetOf(strip, partition);
    return strip.bytes.subspan(begin - strip.first_byte, OffsetOf(strip, partition + 1) - begin);
  }

  /// Calls `visit` with each strip that has something to say.
  void ForEachStrip(const std::function<void(Strip&)>& visit);
};

/// Holds the events that labels need, by partition of their keys. What does not fit a share of the
/// memory limit goes to a temporary file, and comes back a few partitions at a time.
class EventStore {
 public:
  EventStore(size_t parts, size_t partitions, Execution& execution);

  size_t partition_count() const { return partitions_; }

  /// Adds a block to those of `part`, which one thread adds in the order of reading. `fill` writes
  /// the strips, whose widths are set, through `Writable`.
  Status Add(size_t part, EventBlock block, const std::function<void(EventBlock&)>& fill);

  template <typename T>
  static T* Writable(const Strip& strip) {
    return reinterpret_cast<T*>(const_cast<uint8_t*>(strip.bytes.data()));
  }

  /// Calls `visit` for each partition, in parallel, with all blocks in the order of reading.
  using Visit = std::function<Status(size_t partition, std::span<const EventBlock* const> blocks)>;
  Status ForEachPartition(const Visit& visit);

 private:
  struct Stored {
    EventBlock block;
    FlatArray<uint8_t> memory;  ///< Empty once it is spilled.
    int64_t spilled_at = -1;
  };

  Status Load(std::span<Stored*> spilled, size_t first, size_t end,
              std::span<uint8_t> memory) const;

  size_t partitions_;
  Execution* execution_;
  std::vector<std::vector<Stored>> parts_;
  std::atomic<int64_t> room_in_memory_;
  SpillFile spill_;
};

}  // namespace featurewell
