#include "offline/event_scan.h"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "offline/bound_windows.h"
#include "offline/part_columns.h"
#include "runtime/array_builders.h"
#include "runtime/counting_sort.h"

namespace featurewell {
namespace {

class EventScanner {
 public:
  EventScanner(const BoundLookup& lookup, size_t part, const LabelIndex& labels,
               const KeyPartitions& partitions)
      : lookup_(&lookup),
        lanes_(&lookup.windows->lanes),
        part_(part),
        labels_(&labels),
        partitions_(partitions),
        columns_(lookup, part) {
    columns_.AddTime(time_column());
    for (const Lane& lane : *lanes_) {
      if (const auto* times = std::get_if<TimeColumn>(&lane.source)) columns_.AddTime(*times);
    }
    const TimeRange range = labels.times().range();
    const auto tick_at_or_before = [&](Nanos instant) {
      return ClampToInt64(FloorDivide(instant, NanosPerTick(lookup.time_unit())));
    };
    oldest_ = tick_at_or_before(range.first - lookup.max_age);
    newest_ = tick_at_or_before(range.last - lookup.lag);
  }

  Result<ScanCounts> Scan(EventStore& store, Execution& execution) {
    const auto visit = [&](arrow::ArrayVector run, int64_t rows) -> Status {
      ARROW_ASSIGN_OR_RAISE(const int64_t kept, KeepRows(lookup_->filter, run, rows));
      if (kept > 0) ARROW_RETURN_NOT_OK(StoreRun(run, kept, store));
      return execution.Advance(rows * kScanWork);
    };
    ARROW_RETURN_NOT_OK(ScanPart(*lookup_->dataset, part_, columns_.wanted(), visit));
    return counts_;
  }

 private:
  const TimeColumn& time_column() const { return lookup_->windows->event_time; }

  Status StoreRun(const arrow::ArrayVector& run, int64_t rows, EventStore& store) {
    ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector keys, columns_.Keys(run));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr times, columns_.Times(time_column(), run));
    counts_.rows_skipped += CountUnplaced(keys, times, nullptr);
    EventBlock block{.starts = std::vector<uint32_t>(partitions_.size() + 1),
                     .groups = {sizeof(uint32_t)},
                     .times = {sizeof(int64_t)}};
    OrderByPartition(keys, *times, block.starts);
    if (order_.empty()) return Status::OK();
    arrow::ArrayVector cells;
    for (const Lane& lane : *lanes_) {
      const ArrayPtr needed = lane.guard ? cells[*lane.guard] : nullptr;
      ARROW_ASSIGN_OR_RAISE(cells.emplace_back(), columns_.Cells(lane, run, rows, needed));
      block.lanes.push_back(LayOut(lane, *cells.back(), block.starts));
    }
    return store.Add(part_, std::move(block), [&](EventBlock& stored) {
      Gather(groups_.data(), stored.groups);
      Gather(times->data()->GetValues<int64_t>(1), stored.times);
      for (size_t i = 0; i < cells.size(); ++i) Fill((*lanes_)[i], *cells[i], stored.lanes[i]);
    });
  }

  /// Lists in `order_` the rows that have a label's key and a time within reach.
  void OrderByPartition(const arrow::ArrayVector& keys, const arrow::Array& times,
                        std::span<uint32_t> starts) {
    const auto rows = static_cast<size_t>(times.length());
    groups_.resize(rows);
    for (size_t first = 0; first < rows; first += kBatchSize) {
      labels_->groups().Find(keys, first,
                             std::span(groups_).subspan(first, std::min(kBatchSize, rows - first)));
    }
    for (size_t row = 0; times.null_count() > 0 && row < rows; ++row) {
      if (times.IsNull(static_cast<int64_t>(row))) groups_[row] = kNoKey;
    }
    kept_.resize(rows);
    size_t count = 0;
    size_t of_label_keys = 0;
    const int64_t* ticks = times.data()->GetValues<int64_t>(1);
    const uint32_t* groups = groups_.data();
    uint32_t* kept = kept_.data();
    const auto oldest = static_cast<uint64_t>(oldest_);
    const uint64_t reach = static_cast<uint64_t>(newest_) - oldest;
    for (uint32_t row = 0; oldest_ <= newest_ && row < rows; ++row) {
      const size_t has_key = groups[row] != kNoKey ? 1 : 0;
      kept[count] = row;
      count += has_key & (static_cast<uint64_t>(ticks[row]) - oldest <= reach ? 1U : 0U);
      of_label_keys += has_key;
    }
    counts_.rows_of_label_keys += static_cast<int64_t>(of_label_keys);
    order_.resize(count);
    SortByKey(
        count, starts.subspan(1),
        [=, partitions = partitions_](size_t i) { return partitions.PartitionOf(groups[kept[i]]); },
        [=, order = order_.data()](size_t i, uint32_t at) { order[at] = kept[i]; });
  }

  EventBlock::LaneStrips LayOut(const Lane& lane, const arrow::Array& cells,
                                std::span<const uint32_t> starts) const {
    EventBlock::LaneStrips strips;
    if (lane.is_condition || cells.null_count() > 0) strips.is_valid.width = 1;
    if (lane.cells.kind() != Cells::Kind::kNone) strips.words.width = sizeof(int64_t);
    if (lane.cells.kind() != Cells::Kind::kBytes) return strips;
    const auto& binary = static_cast<const arrow::BinaryArray&>(cells);
    uint32_t offset = 0;
    size_t at = 0;
    for (const uint32_t start : starts) {
      for (; at < start; ++at) offset += static_cast<uint32_t>(binary.value_length(order_[at]));
      strips.heap.heap_offsets.push_back(offset);
    }
    return strips;
  }

  template <typename T, typename ValueAt>
  void GatherWith(const Strip& strip, const ValueAt& value_at) const {
    ReadAhead(
        order_.size(), [&, order = order_.data()](size_t i) -> T { return value_at(order[i]); },
        [out = EventStore::Writable<T>(strip)](size_t i, T value) { out[i] = value; });
  }

  template <typename T>
  void Gather(const T* values, const Strip& strip) const {
    GatherWith<T>(strip, [values](uint32_t row) { return values[row]; });
  }

  void Fill(const Lane& lane, const arrow::Array& cells,
            const EventBlock::LaneStrips& strips) const {
    if (lane.is_condition) {
      GatherWith<uint8_t>(strips.is_valid, [&](uint32_t row) { return IsTrue(cells, row); });
    } else if (strips.is_valid.width > 0) {
      GatherWith<uint8_t>(strips.is_valid, [&](uint32_t row) { return cells.IsValid(row); });
    }
    if (lane.cells.kind() == Cells::Kind::kBytes) {
      const auto& binary = static_cast<const arrow::BinaryArray&>(cells);
      GatherWith<int64_t>(strips.words, [&](uint32_t row) { return binary.value_length(row); });
      auto* out = EventStore::Writable<uint8_t>(strips.heap);
      for (const uint32_t row : order_) {
        const std::string_view bytes = binary.GetView(row);
        CopyBytes(out, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
        out += bytes.size();
      }
    } else if (lane.cells.kind() != Cells::Kind::kNone) {
      Gather(cells.data()->GetValues<int64_t>(1), strips.words);
    }
  }

  const BoundLookup* lookup_;
  const std::vector<Lane>* lanes_;
  size_t part_;
  const LabelIndex* labels_;
  KeyPartitions partitions_;
  PartColumns columns_;
  int64_t oldest_;
  int64_t newest_;

  std::vector<uint32_t> groups_;
  std::vector<uint32_t> kept_;
  std::vector<uint32_t> order_;
  ScanCounts counts_;
};

}  // namespace

Result<ScanCounts> ScanEvents(const BoundLookup& lookup, size_t part, const LabelIndex& labels,
                              const KeyPartitions& partitions, EventStore& store,
                              Execution& execution) {
  return EventScanner(lookup, part, labels, partitions).Scan(store, execution);
}

}  // namespace featurewell
