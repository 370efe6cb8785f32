#include "offline/history_scan.h"

#include <algorithm>
#include <array>
#include <vector>

#include "offline/part_columns.h"

namespace featurewell {
namespace {

/// A time column's values in the current run.
struct Ticks {
  ArrayPtr array;
  const int64_t* values = nullptr;
};

/// Takes rows through the match a batch at a time. Each step is a short loop that keeps the rows
/// still in the running without a branch, since which ones those are cannot be predicted.
class PartScanner {
 public:
  PartScanner(const BoundLookup& lookup, size_t part, const LabelIndex& labels, Contest& contest)
      : lookup_(&lookup),
        part_(part),
        labels_(&labels),
        bidder_(contest),
        columns_(lookup, part),
        visibility_(VisibilityOf(lookup, labels.times())) {
    if (lookup.event_time) AddTime(*lookup.event_time, event_);
    if (lookup.created_time) AddTime(*lookup.created_time, created_);
    arrivals_.reserve(lookup.arrivals.size());
    for (const TimeColumn& column : lookup.arrivals) {
      AddTime(column,
              arrivals_.emplace_back(Ticks(), Visibility(column.unit, 0, labels.times())).first);
    }
  }
  PartScanner(const PartScanner&) = delete;
  PartScanner& operator=(const PartScanner&) = delete;
  ~PartScanner() = default;

  Result<ScanCounts> Scan(Snapshots& snapshots, Execution& execution) {
    const Dataset& dataset = *lookup_->dataset;
    int64_t rows_done = 0;
    ARROW_RETURN_NOT_OK(ScanPart(
        dataset, part_, columns_.wanted(), [&](const arrow::ArrayVector& run, int64_t rows) {
          ARROW_RETURN_NOT_OK(Convert(run, rows));
          first_sequence_ = static_cast<uint64_t>(dataset.FirstRow(part_) + rows_done + 1);
          rows_done += rows;
          counts_.rows_skipped += CountUnplaced(keys_, event_.array, is_kept_);
          if (lookup_->snapshot) NoteCopies(static_cast<size_t>(rows));
          for (size_t first = 0; first < static_cast<size_t>(rows); first += kBatchSize) {
            KeepLabelKeys(first, std::min(kBatchSize, static_cast<size_t>(rows) - first));
            KeepVisible();
            bidder_.Bid(bids_);
          }
          return execution.Advance(rows * kScanWork);
        }));
    bidder_.Flush();
    snapshots.Add(copies_);
    return counts_;
  }

 private:
  void AddTime(const TimeColumn& column, Ticks& ticks) {
    columns_.AddTime(column);
    times_.emplace_back(&column, &ticks);
  }

  Status Convert(const arrow::ArrayVector& run, int64_t rows) {
    ARROW_ASSIGN_OR_RAISE(keys_, columns_.Keys(run));
    for (const auto& [column, ticks] : times_) {
      ARROW_ASSIGN_OR_RAISE(ticks->array, columns_.Times(*column, run));
      ticks->values = ticks->array->data()->GetValues<int64_t>(1);
    }
    if (!lookup_->filter) return Status::OK();
    return InFilter(lookup_->filter->Evaluate(run, rows)).Value(&is_kept_);
  }

  /// Moves `tick` on to the row's last arrival; false if that is after every label.
  bool WaitForArrivals(size_t row, int64_t& tick) const {
    for (const auto& [ticks, visibility] : arrivals_) {
      if (ticks.array->IsNull(static_cast<int64_t>(row))) continue;
      if (visibility.IsNever(ticks.values[row])) return false;
      tick = std::max(tick, visibility.From(ticks.values[row]));
    }
    return true;
  }

  void NoteCopies(size_t rows) {
    std::optional<std::pair<int64_t, int64_t>> noted;
    for (size_t row = 0; row < rows; ++row) {
      const int64_t time = event_.values[row];
      if (event_.array->IsNull(static_cast<int64_t>(row)) || visibility_.IsNever(time)) continue;
      int64_t visible_from = visibility_.From(time);
      if (!WaitForArrivals(row, visible_from) || noted == std::pair(time, visible_from)) continue;
      noted = {time, visible_from};
      Snapshots::Note(copies_, time, visible_from);
    }
  }

  void KeepLabelKeys(size_t first, size_t rows) {
    auto& groups = bids_.groups;
    labels_->groups().Find(keys_, first, std::span(groups).first(rows));
    if (event_.array && event_.array->null_count() > 0) {
      for (size_t i = 0; i < rows; ++i) {
        if (event_.array->IsNull(static_cast<int64_t>(first + i))) groups[i] = kNoKey;
      }
    }
    for (size_t i = 0; is_kept_ && i < rows; ++i) {
      groups[i] = IsTrue(*is_kept_, static_cast<int64_t>(first + i)) ? groups[i] : kNoKey;
    }
    size_t kept = 0;
    for (size_t i = 0; i < rows; ++i) {
      const uint32_t group = groups[i];
      groups[kept] = group;
      rows_[kept] = static_cast<uint32_t>(first + i);
      kept += group != kNoKey ? 1 : 0;
    }
    bids_.size = kept;
    counts_.rows_of_label_keys += static_cast<int64_t>(kept);
  }

  void KeepVisible() {
    const Visibility visibility = visibility_;
    const int64_t* times = event_.values;
    const uint64_t first_sequence = first_sequence_;
    const bool has_extras = created_.array || !arrivals_.empty();
    size_t kept = 0;
    for (size_t i = 0, size = bids_.size; i < size; ++i) {
      const uint32_t row = rows_[i];
      const int64_t time = times != nullptr ? times[row] : 0;
      bids_.groups[kept] = bids_.groups[i];
      bids_.visible_from[kept] = visibility.From(time);
      bids_.event_times[kept] = OrderedWord(time);
      bids_.sequences[kept] = first_sequence + row;
      if (has_extras) {
        const bool has_created = created_.array && created_.array->IsValid(row);
        bids_.created_times[kept] = has_created ? OrderedWord(created_.values[row]) : 0;
        if (!WaitForArrivals(row, bids_.visible_from[kept])) continue;
      }
      kept += visibility.IsNever(time) ? 0 : 1;
    }
    bids_.size = kept;
  }

  const BoundLookup* lookup_;
  size_t part_;
  const LabelIndex* labels_;
  Contest::Bidder bidder_;

  PartColumns columns_;
  ArrayPtr is_kept_;  ///< By the source's filter, if it has one.
  arrow::ArrayVector keys_;
  std::vector<std::pair<const TimeColumn*, Ticks*>> times_;
  Ticks event_;
  Ticks created_;
  Visibility visibility_;
  std::vector<std::pair<Ticks, Visibility>> arrivals_;
  uint64_t first_sequence_ = 0;

  // The rows of the current batch that are still in the running.
  std::array<uint32_t, kBatchSize> rows_{};
  BidBatch bids_{};

  ScanCounts counts_;
  Snapshots::Copies copies_;
};

}  // namespace

Visibility VisibilityOf(const BoundLookup& lookup, const LabelTimes& labels) {
  return {lookup.time_unit(), lookup.lag, labels};
}

Result<ScanCounts> ScanHistory(const BoundLookup& lookup, size_t part, const LabelIndex& labels,
                               Contest& contest, Snapshots& snapshots, Execution& execution) {
  return PartScanner(lookup, part, labels, contest).Scan(snapshots, execution);
}

}  // namespace featurewell
