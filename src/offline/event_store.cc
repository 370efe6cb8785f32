#include "offline/event_store.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

namespace featurewell {
namespace {

size_t Aligned(size_t bytes) { return (bytes + 7) / 8 * 8; }

/// The bytes of the partitions from `first` to `end`.
size_t BytesOf(EventBlock& block, size_t first, size_t end) {
  size_t bytes = 0;
  block.ForEachStrip([&](const Strip& strip) {
    bytes += Aligned(block.OffsetOf(strip, end) - block.OffsetOf(strip, first));
  });
  return bytes;
}

}  // namespace

void EventBlock::ForEachStrip(const std::function<void(Strip&)>& visit) {
  visit(groups);
  visit(times);
  for (LaneStrips& lane : lanes) {
    for (Strip* strip : {&lane.is_valid, &lane.words, &lane.heap}) {
      if (strip->width > 0 || !strip->heap_offsets.empty()) visit(*strip);
    }
  }
}

EventStore::EventStore(size_t parts, size_t partitions, Execution& execution)
    : partitions_(partitions),
      execution_(&execution),
      parts_(parts),
      room_in_memory_(execution.memory_limit() / 6) {}

Status EventStore::Add(size_t part, EventBlock block,
                       const std::function<void(EventBlock&)>& fill) {
  const size_t bytes = BytesOf(block, 0, partitions_);
  const bool fits = (room_in_memory_ -= static_cast<int64_t>(bytes)) >= 0;
  Stored stored{std::move(block),
                FlatArray<uint8_t>(bytes, fits ? Lifetime::kLong : Lifetime::kBrief)};
  size_t used = 0;
  stored.block.ForEachStrip([&](Strip& strip) {
    strip.bytes = stored.memory.subspan(used, stored.block.OffsetOf(strip, partitions_));
    used += Aligned(strip.bytes.size());
  });
  fill(stored.block);
  if (!fits) {
    ARROW_ASSIGN_OR_RAISE(stored.spilled_at, spill_.Append(std::exchange(stored.memory, {})));
  }
  parts_[part].push_back(std::move(stored));
  return Status::OK();
}

Status EventStore::Load(std::span<Stored*> spilled, size_t first, size_t end,
                        std::span<uint8_t> memory) const {
  std::vector<size_t> places(spilled.size() + 1);
  for (size_t i = 0; i < spilled.size(); ++i) {
    places[i + 1] = places[i] + BytesOf(spilled[i]->block, first, end);
  }
  return execution_->ParallelFor(spilled.size(), [&](size_t i) {
    EventBlock& block = spilled[i]->block;
    size_t in_memory = places[i];
    auto in_file = static_cast<size_t>(spilled[i]->spilled_at);
    Status status;
    block.ForEachStrip([&](Strip& strip) {
      strip.first_byte = block.OffsetOf(strip, first);
      const auto bytes = memory.subspan(in_memory, block.OffsetOf(strip, end) - strip.first_byte);
      status &= spill_.Read(static_cast<int64_t>(in_file + strip.first_byte), bytes);
      strip.bytes = bytes;
      in_memory += Aligned(bytes.size());
      in_file += Aligned(block.OffsetOf(strip, partitions_));
    });
    return status;
  });
}

Status EventStore::ForEachPartition(const Visit& visit) {
  std::vector<const EventBlock*> blocks;
  std::vector<Stored*> spilled;
  std::vector<size_t> events(partitions_);
  std::vector<size_t> spilled_bytes(partitions_);
  for (Stored& stored : std::views::join(parts_)) {
    blocks.push_back(&stored.block);
    for (size_t p = 0; p < partitions_; ++p) events[p] += stored.block.CountIn(p);
    if (stored.spilled_at < 0) continue;
    spilled.push_back(&stored);
    for (size_t p = 0; p < partitions_; ++p) spilled_bytes[p] += BytesOf(stored.block, p, p + 1);
  }
  const auto budget = static_cast<size_t>(execution_->memory_limit() / 8);
  FlatArray<uint8_t> memory;
  for (size_t first = 0, end = 0; first < partitions_; first = end) {
    size_t bytes = spilled_bytes[end++];
    while (end < partitions_ && bytes + spilled_bytes[end] <= budget) bytes += spilled_bytes[end++];
    if (bytes > memory.size()) {
      memory = {};
      memory = FlatArray<uint8_t>(std::max(bytes, budget));
    }
    ARROW_RETURN_NOT_OK(Load(spilled, first, end, memory));
    // The busiest go first, so that no thread is left with one at the end. The rest keep their
    // order, in which neighbours share cache lines.
    std::vector<size_t> order(end - first);
    std::iota(order.begin(), order.end(), first);
    const size_t total = std::reduce(&events[first], &events[end - 1] + 1);
    std::ranges::sort(order, {}, [&](size_t p) { return std::pair(events[p] <= total / 32, p); });
    ARROW_RETURN_NOT_OK(
        execution_->ParallelFor(order.size(), [&](size_t i) { return visit(order[i], blocks); }));
  }
  return Status::OK();
}

}  // namespace featurewell
