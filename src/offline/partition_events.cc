#include "offline/partition_events.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <optional>
#include <tuple>
#include <utility>

#include "runtime/counting_sort.h"

namespace featurewell {
namespace {

/// A slot holds its key's first bucket above the number of bits of a time that choose among them.
constexpr unsigned kSlotBits = 5;
constexpr size_t kMostEvents = size_t{1} << 31U;
constexpr uint32_t kMostBuckets = 1U << (32U - kSlotBits);

template <typename T>
void ConcatenateStrips(size_t partition, std::span<const EventBlock* const> blocks, size_t count,
                       std::vector<T>& all, const auto& strip_of) {
  all.resize(count);
  T* out = all.data();
  for (size_t b = 0; b < blocks.size(); ++b) {
    // Each block has only a few lines of this partition, too few for the processor to foresee.
    constexpr size_t kBlocksAhead = 4;
    if (b + kBlocksAhead < blocks.size()) {
      const EventBlock& soon = *blocks[b + kBlocksAhead];
      const auto bytes = soon.Slice(strip_of(soon), partition);
      for (size_t at = 0; at < std::min<size_t>(bytes.size(), 512); at += 64) {
        __builtin_prefetch(&bytes[at]);
      }
    }
    const size_t own = blocks[b]->CountIn(partition);
    const auto bytes = blocks[b]->Slice(strip_of(*blocks[b]), partition);
    if (bytes.empty()) {
      std::fill_n(out, own, 1);
    } else {
      std::memcpy(out, bytes.data(), bytes.size());
    }
    out += own;
  }
}

TimeSpread SpreadOf(std::span<const int64_t> times) {
  constexpr size_t kSamples = 128;
  std::vector<int64_t> sample;
  for (size_t i = 0; i < times.size(); i += (times.size() / kSamples) + 1) {
    sample.push_back(times[i]);
  }
  using Limits = std::numeric_limits<int64_t>;
  return TimeSpread::Of(std::move(sample), Limits::min(), Limits::max());
}

/// Orders a lane's values as one, with null first.
auto CellAt(const LaneValues& lane, size_t index) {
  const bool is_valid = lane.IsValid(index);
  return std::tuple(is_valid, is_valid && !lane.words.empty() ? lane.words[index] : 0,
                    is_valid && !lane.bytes.empty() ? lane.bytes[index] : std::string_view());
}

}  // namespace

PartitionEvents::PartitionEvents(const BoundLookup& lookup, const KeyPartitions& partitions)
    : lookup_(&lookup),
      partitions_(partitions),
      read_lanes_(lookup.windows->lanes.size()),
      lanes_(read_lanes_.size()) {}

void PartitionEvents::LoadNothing(uint32_t labels) {
  keys_ = {{labels, 0}};
  times_.assign(kSpareTimes, 0);
  std::ranges::fill(lanes_, LaneValues());
}

Status PartitionEvents::Load(size_t partition, std::span<const EventBlock* const> blocks) {
  size_t count = 0;
  for (const EventBlock* block : blocks) count += block->CountIn(partition);
  if (count >= kMostEvents) {
    return Error(ErrorKind::kData, "one key has over 2^31 events within reach of the labels. ",
                 "Shorten the windows, or give fewer labels at once.");
  }
  Concatenate(partition, blocks, count);
  const std::span<const uint32_t> groups = partitions_.GroupsOf(partition);
  first_label_ = partitions_.FirstLabelOf(groups, 0);
  SortByKeyAndTime(groups);
  if (lookup_->windows->created_time || lookup_->windows->event_id) SettleTies();

  const auto reorder = [&]<typename T>(const std::vector<T>& read, std::vector<T>& sorted) {
    sorted.resize(read.empty() ? 0 : entries_.size());
    std::transform(entries_.begin(), entries_.begin() + std::ssize(sorted), sorted.begin(),
                   [values = read.data()](const Entry& entry) { return values[entry.index]; });
  };
  times_.resize(entries_.size() + kSpareTimes);
  std::ranges::transform(entries_, times_.begin(), &Entry::time);
  for (size_t i = 0; i < lanes_.size(); ++i) {
    reorder(read_lanes_[i].is_valid, lanes_[i].is_valid);
    reorder(read_lanes_[i].words, lanes_[i].words);
    reorder(read_lanes_[i].bytes, lanes_[i].bytes);
  }
  return Status::OK();
}

void PartitionEvents::Concatenate(size_t partition, std::span<const EventBlock* const> blocks,
                                  size_t count) {
  using Block = const EventBlock&;
  using Part = const Strip&;
  ConcatenateStrips(partition, blocks, count, read_groups_,
                    [](Block b) -> Part { return b.groups; });
  ConcatenateStrips(partition, blocks, count, read_times_, [](Block b) -> Part { return b.times; });
  for (size_t i = 0; i < read_lanes_.size(); ++i) {
    LaneValues& lane = read_lanes_[i];
    lane.is_valid.clear();
    if (std::ranges::any_of(blocks,
                            [i](const auto* b) { return b->lanes[i].is_valid.width > 0; })) {
      ConcatenateStrips(partition, blocks, count, lane.is_valid,
                        [i](Block b) -> Part { return b.lanes[i].is_valid; });
    }
    const Cells::Kind kind = lookup_->windows->lanes[i].cells.kind();
    if (kind == Cells::Kind::kNone) continue;
    ConcatenateStrips(partition, blocks, count, lane.words,
                      [i](Block b) -> Part { return b.lanes[i].words; });
    if (kind != Cells::Kind::kBytes) continue;
    lane.bytes.resize(count);
    size_t at = 0;
    for (const EventBlock* block : blocks) {
      const auto* heap =
          reinterpret_cast<const char*>(block->Slice(block->lanes[i].heap, partition).data());
      for (const size_t end = at + block->CountIn(partition); at < end; heap += lane.words[at++]) {
        lane.bytes[at] = {heap, static_cast<size_t>(lane.words[at])};
      }
    }
    lane.words.clear();
  }
}

/// As `LabelIndex` does, it cuts each key's events into about as many buckets of time.
void PartitionEvents::SortByKeyAndTime(std::span<const uint32_t> groups) {
  const size_t count = read_times_.size();
  const KeyPartitions partitions = partitions_;
  slots_.assign(partitions.slot_count(), 0);
  uint32_t* slots = slots_.data();
  uint32_t* buckets = read_groups_.data();
  CountKeys(count, slots, [=](size_t i) { return partitions.SlotOf(buckets[i]); });

  const bool is_in_time_order = std::ranges::is_sorted(read_times_);
  const auto fewer_bits = static_cast<uint32_t>(std::bit_width(count / (kMostBuckets / 8)));
  keys_.resize(groups.size());
  uint32_t bucket_count = 0;
  uint32_t events_end = 0;
  for (size_t k = 0; k < groups.size(); ++k) {
    uint32_t& slot = slots[partitions.SlotOf(groups[k])];
    keys_[k] = {partitions.FirstLabelOf(groups, k + 1) - first_label_, events_end += slot};
    const auto bits = is_in_time_order
                          ? 0
                          : static_cast<uint32_t>(std::bit_width((slot + slot / 2) >> fewer_bits));
    slot = (bucket_count << kSlotBits) | bits;
    bucket_count += 1U << bits;
  }

  const int64_t* times = read_times_.data();
  const TimeSpread spread = is_in_time_order ? TimeSpread() : SpreadOf(read_times_);
  ReadAhead(
      count, [=](size_t i) { return slots[partitions.SlotOf(buckets[i])]; },
      [=](size_t i, uint32_t slot) {
        const uint64_t fraction = spread.FractionOf(times[i]);
        buckets[i] = (slot >> kSlotBits) +
                     static_cast<uint32_t>(fraction >> (32U - (slot % (1U << kSlotBits))));
      });
  buckets_.assign(bucket_count, 0);
  entries_.resize(count);
  SortByKey(
      count, buckets_, [=](size_t i) { return buckets[i]; },
      [=, out = entries_.data()](size_t i, uint32_t at) {
        out[at] = {times[i], static_cast<uint32_t>(i), buckets[i]};
      });
  if (!is_in_time_order) SortWithinBuckets(std::span(entries_), buckets_);
}

void PartitionEvents::SettleTies() {
  size_t kept = 0;
  size_t begin = 0;
  for (Key& key : keys_) {
    while (begin < key.events_end) {
      size_t end = begin + 1;
      while (end < key.events_end && entries_[end].time == entries_[begin].time) ++end;
      const size_t distinct =
          end - begin > 1 ? SettleTie(std::span(entries_).subspan(begin, end - begin)) : 1;
      for (size_t i = 0; i < distinct; ++i) entries_[kept++] = entries_[begin + i];
      begin = end;
    }
    key.events_end = static_cast<uint32_t>(kept);
  }
  entries_.resize(kept);
}

/// Orders the events of one key and time, and returns how many are not repeats. Of an event's
/// copies, the first to arrive counts, as it would in a stream.
size_t PartitionEvents::SettleTie(std::span<Entry> tied) const {
  const auto cell = [&](std::optional<size_t> lane, const Entry& entry) {
    return lane ? CellAt(read_lanes_[*lane], entry.index) : decltype(CellAt({}, 0))();
  };
  const auto id = [&](const Entry& entry) { return cell(lookup_->windows->event_id, entry); };
  const auto created = [&](const Entry& entry) {
    return cell(lookup_->windows->created_time, entry);
  };
  if (lookup_->windows->event_id) {
    std::ranges::sort(tied, {}, [&](const Entry& entry) {
      return std::tuple(id(entry), ArrivalIn(read_lanes_, entry.index), created(entry),
                        entry.index);
    });
    const auto is_repeat = [&](const Entry& one, const Entry& other) {
      return std::get<bool>(id(one)) && id(one) == id(other);
    };
    tied = {tied.begin(), std::unique(tied.begin(), tied.end(), is_repeat)};
  }
  std::ranges::sort(tied, {}, [&](const Entry& entry) {
    return std::tuple(created(entry), id(entry), entry.index);
  });
  return tied.size();
}

Nanos PartitionEvents::ArrivalIn(const std::vector<LaneValues>& lanes, size_t index) const {
  Nanos arrival = -kForever;
  for (size_t a = 0; a < lookup_->arrivals.size(); ++a) {
    const LaneValues& lane = lanes[lookup_->windows->arrivals[a]];
    if (!lane.IsValid(index)) continue;
    arrival = std::max(arrival, ToNanos(lane.words[index], lookup_->arrivals[a].unit));
  }
  return arrival;
}

}  // namespace featurewell
