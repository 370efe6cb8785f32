#include "offline/history_fetcher.h"

#include <algorithm>
#include <map>
#include <utility>

#include <arrow/chunked_array.h>

#include "offline/scatter.h"
#include "offline/windows.h"

namespace featurewell {

/// The lookups that have the same keys and times, and so share an index of them.
struct HistoryFetcher::KeySet {
  const Request* request = nullptr;
  size_t first_lookup = 0;  ///< The one that `request` is for.
  std::shared_ptr<const LabelTimes> times;
  std::vector<size_t> lookups;
  std::vector<size_t> windows;
  int64_t history_rows = 0;
  std::unique_ptr<LabelIndex> index;

  Status BuildIndex(const BoundPlan& plan, Execution& execution) {
    if (index) return Status::OK();
    const BoundLookup& first = plan.lookups[first_lookup];
    if (std::cmp_greater(times->rows(), LabelIndex::kMostLabels)) {
      return Error(ErrorKind::kData, "The lists of keys for the view ", Quote(first.name),
                   " have over ", FormatCount(LabelIndex::kMostLabels),
                   " elements in one chunk. Lower memory_limit.");
    }
    std::vector<KeyColumn> keys;
    for (const BoundKey& key : first.keys) {
      const auto encode = [&](const ArrayPtr& piece) { return EncodeKeys(piece, key.encoding); };
      ARROW_ASSIGN_OR_RAISE(
          auto pieces,
          InContext(ConvertPieces(*request->keys[key.binding], encode), ErrorKind::kData,
                    Concat("Column ", Quote(key.label_column), " of the labels")));
      keys.push_back({std::move(pieces), key.encoding});
    }
    return LabelIndex::Build(keys, *times, execution).Value(&index);
  }
};

Result<std::vector<Columns>> HistoryFetcher::Fetch(std::span<const Request> requests) {
  std::vector<KeySet> sets = GroupByKeys(requests);
  std::vector<Winners> winners(plan_->lookups.size());
  std::vector<Columns> features(plan_->lookups.size());
  // Every match ends before any feature is read, so few indexes coexist with the result.
  ARROW_RETURN_NOT_OK(
      execution_->ParallelFor(sets.size(), [&](size_t set) { return Match(sets[set], winners); }));
  for (KeySet& set : sets) {
    label_times_.Add(set.times->range());
    ARROW_RETURN_NOT_OK(Aggregate(set, features));
  }
  ARROW_RETURN_NOT_OK(FetchWinners(std::move(winners), features));

  std::vector<Columns> answers(requests.size());
  for (size_t r = 0; r < requests.size(); ++r) {
    for (const FetchedColumn& column : plan_->fetched[requests[r].step]) {
      answers[r].push_back(features[column.lookup][column.feature]);
    }
  }
  return answers;
}

std::vector<HistoryFetcher::KeySet> HistoryFetcher::GroupByKeys(
    std::span<const Request> requests) const {
  std::map<ColumnPtr, std::shared_ptr<const LabelTimes>> times;
  std::map<std::vector<std::pair<ColumnPtr, KeyEncoding>>, size_t> set_of_keys;
  std::vector<KeySet> sets;
  for (size_t i = 0; i < plan_->lookups.size(); ++i) {
    const BoundLookup& lookup = plan_->lookups[i];
    const auto request = std::ranges::find(requests, lookup.step, &Request::step);
    if (request == requests.end()) continue;
    auto& own_times = times[request->times];
    if (!own_times) {
      const auto& type = static_cast<const arrow::TimestampType&>(*request->times->type());
      own_times = std::make_shared<LabelTimes>(request->times->chunks(), type.unit());
    }
    std::vector<std::pair<ColumnPtr, KeyEncoding>> keys{{request->times, KeyEncoding::kWord}};
    for (const BoundKey& key : lookup.keys) {
      keys.emplace_back(request->keys[key.binding], key.encoding);
    }
    const auto [known, is_new] = set_of_keys.try_emplace(keys, sets.size());
    if (is_new) sets.push_back({.request = &*request, .first_lookup = i, .times = own_times});
    KeySet& set = sets[known->second];
    (lookup.windows ? set.windows : set.lookups).push_back(i);
    set.history_rows += lookup.dataset->rows();
  }
  std::ranges::sort(sets, std::greater(), &KeySet::history_rows);
  return sets;
}

Status HistoryFetcher::Match(KeySet& set, std::vector<Winners>& winners) {
  if (set.lookups.empty()) return Status::OK();
  ARROW_RETURN_NOT_OK(set.BuildIndex(*plan_, *execution_));
  ARROW_RETURN_NOT_OK(execution_->ParallelFor(set.lookups.size(), [&](size_t member) {
    const size_t i = set.lookups[member];
    const BoundLookup& lookup = plan_->lookups[i];
    return InView(lookup.name, MatchLabels(lookup, *set.index, tallies_[i], *execution_))
        .Value(&winners[i]);
  }));
  if (set.windows.empty()) set.index.reset();
  return Status::OK();
}

/// One view at a time, since each holds its events.
Status HistoryFetcher::Aggregate(KeySet& set, std::vector<Columns>& features) {
  for (const size_t i : set.windows) {
    ARROW_RETURN_NOT_OK(set.BuildIndex(*plan_, *execution_));
    const BoundLookup& lookup = plan_->lookups[i];
    ARROW_ASSIGN_OR_RAISE(
        features[i],
        InView(lookup.name, ComputeWindows(lookup, *set.index, tallies_[i], *execution_)));
  }
  set.index.reset();
  return Status::OK();
}

Status HistoryFetcher::FetchWinners(std::vector<Winners> winners, std::vector<Columns>& features) {
  const auto fetch = [&](size_t i) {
    const BoundLookup& lookup = plan_->lookups[i];
    const Winners own = std::move(winners[i]);
    return InView(lookup.name, FetchFeatures(*lookup.dataset, lookup.features, own, *execution_))
        .Value(&features[i]);
  };
  // A view that can keep every thread busy goes alone, so that only its scratch space is in use.
  std::vector<size_t> small;
  for (size_t i = 0; i < winners.size(); ++i) {
    if (!winners[i].has_winner) continue;
    const size_t tasks = winners[i].parts.size() * plan_->lookups[i].features.size();
    if (std::cmp_less(tasks, 8 * execution_->threads())) {
      small.push_back(i);
    } else {
      ARROW_RETURN_NOT_OK(fetch(i));
    }
  }
  return execution_->ParallelFor(small.size(), [&](size_t i) { return fetch(small[i]); });
}

Result<std::vector<ViewReport>> HistoryFetcher::Reports() const {
  std::vector<ViewReport> reports;
  for (size_t i = 0; i < tallies_.size(); ++i) {
    const BoundLookup& lookup = plan_->lookups[i];
    ARROW_ASSIGN_OR_RAISE(reports.emplace_back(),
                          ReportOn(lookup, tallies_[i], plan_->labels, label_times_));
    if (lookup.windows && std::ranges::count(plan_->lookups, lookup.step, &BoundLookup::step) > 1) {
      reports.back().name += " (windows)";
    }
  }
  return reports;
}

}  // namespace featurewell
