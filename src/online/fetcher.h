#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "online/response.h"
#include "online/session.h"

namespace featurewell {

/// What a program wants of one step.
struct WantedFeatures {
  std::vector<size_t> stored;        ///< Places among the layout's features.
  std::vector<size_t> aggregations;  ///< Places among its aggregations.
  std::vector<bool> is_aggregation;  ///< For each of the fetch's outputs.
};

/// Reads one request's features from the stores. For one thread.
class OnlineFetcher : public Fetcher {
 public:
  static constexpr int64_t kMostKeys = 1'000'000;  ///< Of one use of a view.

  /// `wanted` has an element for each step. `repeated` are the columns that have one value in all
  /// rows. `cache` may be null.
  OnlineFetcher(const Session& session, std::span<const WantedFeatures> wanted,
                std::span<const ColumnPtr> repeated, Nanos now, const BucketCache* cache)
      : session_(&session),
        wanted_(wanted),
        repeated_(repeated),
        now_(now),
        cache_(cache),
        matches_(wanted.size()) {}

  Result<std::vector<Columns>> Fetch(std::span<const Request> requests) override;

  /// For each step.
  std::vector<Matches>& matches() { return matches_; }

 private:
  struct KeySet;
  struct Job;

  Result<const KeySet*> KeysOf(const Request& request, std::vector<KeySet>& sets) const;
  Status Ask(const Request& request, Job& job, std::vector<KeySet>& sets,
             std::vector<Lookups>& lookups) const;
  Status Complete(std::span<Job> jobs, std::span<Lookups> lookups) const;
  Result<arrow::ArrayVector> Rows(const Job& job);
  Result<arrow::ArrayVector> Aggregates(const Job& job);
  Result<Columns> Answer(Job& job);
  Result<Columns> Unread(const Request& request);

  const Session* session_;
  std::span<const WantedFeatures> wanted_;
  std::span<const ColumnPtr> repeated_;
  Nanos now_;
  const BucketCache* cache_;
  std::vector<Matches> matches_;
};

/// One for each of the session's stores.
std::vector<Lookups> LookupsFor(const Session& session, const BucketCache* cache);

/// Reads all that any request could need of these keys, and so leaves it in the cache of `lookups`.
Status ReadAhead(const ServedView& view, const EntityKeys& keys, Lookups& lookups);

}  // namespace featurewell
