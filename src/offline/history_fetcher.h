#pragma once

#include <vector>

#include "offline/binding.h"
#include "offline/match.h"
#include "offline/report.h"

namespace featurewell {

/// Fetches features from their sources' history, as they stood at each row's time.
class HistoryFetcher : public Fetcher {
 public:
  /// `plan` and `execution` must outlive it.
  HistoryFetcher(const BoundPlan& plan, Execution& execution)
      : plan_(&plan), execution_(&execution), tallies_(plan.lookups.size()) {}

  Result<std::vector<Columns>> Fetch(std::span<const Request> requests) override;

  /// On all fetches so far.
  Result<std::vector<ViewReport>> Reports() const;

 private:
  struct KeySet;

  std::vector<KeySet> GroupByKeys(std::span<const Request> requests) const;
  Status Match(KeySet& set, std::vector<Winners>& winners);
  Status Aggregate(KeySet& set, std::vector<Columns>& features);
  Status FetchWinners(std::vector<Winners> winners, std::vector<Columns>& features);

  const BoundPlan* plan_;
  Execution* execution_;
  std::vector<MatchTally> tallies_;
  TimeRange label_times_;
};

}  // namespace featurewell
