#include "offline/windows.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <numeric>
#include <utility>

#include "aggregate/by_category.h"
#include "offline/column_scatter.h"
#include "offline/event_scan.h"
#include "offline/selected_events.h"

namespace featurewell {
namespace {

class WindowRun {
 public:
  WindowRun(const BoundLookup& lookup, const LabelIndex& labels, const KeyPartitions& partitions)
      : lookup_(&lookup),
        aggregations_(&lookup.windows->aggregations),
        labels_(&labels),
        partitions_(partitions),
        label_order_(labels),
        order_(aggregations_->size()) {
    const size_t rows = labels.times().rows();
    const FlatArray<uint64_t> every_row((rows + 63) / 64);
    std::ranges::fill(every_row, ~uint64_t{0});
    for (const WantedColumn& feature : lookup.features) {
      columns_.push_back(std::make_unique<ColumnScatter>(feature.type, rows, every_row.buffer()));
    }
    // Neighbours then share the work of selecting events and narrowing frames.
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::sort(order_, {}, [&](size_t i) {
      return std::pair((*aggregations_)[i].selection, (*aggregations_)[i].window);
    });
  }

  int64_t labels_matched() const { return labels_matched_; }

  Status AddPartition(size_t partition, std::span<const EventBlock* const> blocks) {
    std::unique_ptr<Workspace> space = Borrow();
    PartitionEvents& events = space->events;
    ARROW_RETURN_NOT_OK(events.Load(partition, blocks));
    ARROW_RETURN_NOT_OK(
        Aggregate(*space, labels_->ticks().subspan(events.first_label(), events.label_count()),
                  events.first_label()));
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(space));
    return Status::OK();
  }

  Result<Columns> Finish(Execution& execution) {
    // A label with a null key or time gets what a key without events does.
    const std::vector<int64_t> any_times(labels_->times().rows() - labels_->size());
    const std::unique_ptr<Workspace> space = Borrow();
    idle_.clear();
    space->events.LoadNothing(static_cast<uint32_t>(any_times.size()));
    ARROW_RETURN_NOT_OK(Aggregate(*space, any_times, labels_->size()));
    Columns features(columns_.size());
    ARROW_RETURN_NOT_OK(execution.ParallelFor(features.size(), [&](size_t i) {
      if (PlacedWidth(*lookup_->features[i].type) > 0) columns_[i]->Unstage(label_order_);
      return std::exchange(columns_[i], nullptr)->Finish(execution).Value(&features[i]);
    }));
    return features;
  }

 private:
  struct Workspace {
    PartitionEvents events;
    std::vector<WindowFrames> windows;
    SelectedEvents selected;
  };

  std::unique_ptr<Workspace> Borrow() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return std::make_unique<Workspace>(Workspace{{*lookup_, partitions_}});
    std::unique_ptr<Workspace> space = std::move(idle_.back());
    idle_.pop_back();
    return space;
  }

  Status Aggregate(Workspace& space, std::span<const int64_t> label_ticks, size_t first_claim) {
    if (label_ticks.empty()) return Status::OK();
    const TimeUnit unit = labels_->times().unit();
    labels_matched_ += FindFrames(*lookup_, space.events, label_ticks, unit, space.windows);
    const BoundAggregation* previous = nullptr;
    Frames frames;
    for (const size_t i : order_) {
      const BoundAggregation& aggregation = (*aggregations_)[i];
      const bool selects_anew = previous == nullptr || previous->selection != aggregation.selection;
      if (selects_anew) space.selected.Select(space.events, aggregation.selection);
      if (selects_anew || previous->window != aggregation.window) {
        const WindowFrames& window = space.windows[aggregation.window];
        frames = space.selected.Narrow({window.frames, window.entering, label_ticks, unit});
      }
      previous = &aggregation;
      ARROW_ASSIGN_OR_RAISE(ArrayPtr results,
                            About("aggregation", aggregation.definition.name, ErrorKind::kData,
                                  Slide(aggregation, space.selected, frames)));
      const auto& claims =
          PlacedWidth(*results->type()) > 0 ? label_order_.staged : label_order_.direct;
      columns_[i]->Add({std::move(results), &claims[first_claim]});
    }
    return Status::OK();
  }

  static Result<ArrayPtr> Slide(const BoundAggregation& aggregation, const SelectedEvents& events,
                                const Frames& frames) {
    if (!aggregation.selection.category) {
      return aggregation.aggregator->Slide(events.values(), frames);
    }
    return SlideByCategory(*aggregation.aggregator, events.values(), events.categories(),
                           aggregation.categories, frames);
  }

  const BoundLookup* lookup_;
  const std::vector<BoundAggregation>* aggregations_;
  const LabelIndex* labels_;
  KeyPartitions partitions_;
  LabelOrder label_order_;
  std::vector<size_t> order_;
  std::vector<std::unique_ptr<ColumnScatter>> columns_;
  std::atomic<int64_t> labels_matched_ = 0;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Workspace>> idle_;
};

}  // namespace

Result<Columns> ComputeWindows(const BoundLookup& lookup, const LabelIndex& labels,
                               MatchTally& tally, Execution& execution) {
  const Dataset& dataset = *lookup.dataset;
  const KeyPartitions partitions(labels, dataset.rows());
  std::unique_ptr<WindowRun> run;
  {
    EventStore store(dataset.part_count(), partitions.size(), execution);
    const auto scan = [&](size_t part) {
      return ScanEvents(lookup, part, labels, partitions, store, execution);
    };
    // Setting up takes one thread a while, so it goes on beside the scan.
    ARROW_RETURN_NOT_OK(execution.ParallelFor(2, [&](size_t task) {
      if (task == 0) return ScanParts(lookup, labels, tally, execution, scan);
      run = std::make_unique<WindowRun>(lookup, labels, partitions);
      return Status::OK();
    }));
    const int64_t work = dataset.rows() * std::ssize(lookup.features) / std::ssize(partitions);
    ARROW_RETURN_NOT_OK(store.ForEachPartition([&](size_t partition, auto blocks) {
      ARROW_RETURN_NOT_OK(run->AddPartition(partition, blocks));
      return execution.Advance(work);
    }));
  }
  tally.labels_matched += run->labels_matched();
  return run->Finish(execution);
}

}  // namespace featurewell
