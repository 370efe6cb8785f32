#include "online/fetcher.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include <arrow/compute/api_vector.h>

#include "online/window_lookup.h"

namespace featurewell {

/// The distinct keys of a fetch. Views that have the same ones share them.
struct OnlineFetcher::KeySet {
  const Request* request;
  const ServedView* view;
  EntityKeys keys;
  std::shared_ptr<const std::vector<uint32_t>> key_of_rows;
};

struct OnlineFetcher::Job {
  size_t step;
  const ServedView* view;
  const KeySet* set;
  Lookups* lookups;
  std::optional<RowLookup> rows;
  std::unique_ptr<WindowLookup> windows;
};

std::vector<Lookups> LookupsFor(const Session& session, const BucketCache* cache) {
  std::vector<Lookups> lookups;
  lookups.reserve(session.manifests.size());
  for (const auto& [store, snapshot] : session.manifests) {
    lookups.emplace_back(*store, *snapshot, cache);
  }
  return lookups;
}

Result<const OnlineFetcher::KeySet*> OnlineFetcher::KeysOf(const Request& request,
                                                           std::vector<KeySet>& sets) const {
  const ServedView& view = *session_->of_steps[request.step];
  const auto is_same_type = [](const TypePtr& one, const TypePtr& other) {
    return one->Equals(*other);
  };
  for (const KeySet& set : sets) {
    if (set.request->keys == request.keys && set.request->times == request.times &&
        view.store->feast() == nullptr && set.view->store->feast() == nullptr &&
        std::ranges::equal(set.view->layout->key_types, view.layout->key_types, is_same_type)) {
      return &set;
    }
  }
  const auto rows = static_cast<size_t>(request.times->length());
  const bool is_one_key = rows > 1 && std::ranges::all_of(request.keys, [&](const ColumnPtr& key) {
                            return std::ranges::count(repeated_, key) > 0;
                          });
  arrow::ArrayVector columns;
  for (const ColumnPtr& key : request.keys) {
    ARROW_ASSIGN_OR_RAISE(ArrayPtr whole, Joined(*key));
    columns.push_back(is_one_key ? whole->Slice(0, 1) : std::move(whole));
  }
  ARROW_ASSIGN_OR_RAISE(EntityKeys keys,
                        view.EncodeKeys(std::move(columns), is_one_key ? 1 : rows));
  auto places = std::make_shared<std::vector<uint32_t>>(keys.KeepDistinct());
  if (is_one_key) places->assign(rows, uint32_t{places->front()});
  return &sets.emplace_back(KeySet{&request, &view, std::move(keys), std::move(places)});
}

Status OnlineFetcher::Complete(std::span<Job> jobs, std::span<Lookups> lookups) const {
  for (bool is_first = true, is_asking = true; is_asking; is_first = false) {
    is_asking = false;
    for (Job& job : jobs) {
      if (!job.windows) continue;
      ARROW_ASSIGN_OR_RAISE(const bool wants_more,
                            InView(job.view->view.name, job.windows->Advance(*job.lookups)));
      is_asking = is_asking || wants_more;
    }
    // The first trip is made even with nothing to read: it shows that no version has switched.
    for (Lookups& of_store : lookups) {
      if (is_first || of_store.has_reads()) ARROW_RETURN_NOT_OK(of_store.Run());
    }
  }
  return Status::OK();
}

Result<arrow::ArrayVector> OnlineFetcher::Rows(const Job& job) {
  if (!job.rows) return arrow::ArrayVector();
  const size_t count = job.set->keys.size();
  Matches& matches =
      matches_[job.step] = {job.set->key_of_rows, std::vector<Matches::Match>(count + 1)};
  std::vector<std::string_view> rows(count);
  for (size_t key = 0; key < count; ++key) {
    const RowLookup::Row row = job.rows->Newest(key);
    if (row.values.empty()) continue;
    const bool is_fresh = job.view->IsFresh(row.event_time, now_);
    const Nanos time = row.event_time == -kForever ? 0 : row.event_time;
    const auto seconds = static_cast<int64_t>(FloorDivideNanos(time, kNanosPerSecond));
    matches.of_keys[key] = {seconds,
                            static_cast<int32_t>(time - ToNanos(seconds, TimeUnit::SECOND)),
                            is_fresh ? ValueStatus::kPresent : ValueStatus::kOutsideMaxAge};
    if (is_fresh) rows[key] = row.values;
  }
  if (const std::vector<uint32_t>& places = *job.set->key_of_rows; places.size() != count) {
    std::vector<std::string_view> spread(places.size());
    std::ranges::transform(places, spread.begin(), [&](uint32_t key) {
      return key == EntityKeys::kNone ? std::string_view() : rows[key];
    });
    rows = std::move(spread);
  }
  return job.view->layout->codec.Decode(rows, wanted_[job.step].stored);
}

Result<Columns> OnlineFetcher::Answer(Job& job) {
  ARROW_ASSIGN_OR_RAISE(arrow::ArrayVector stored, Rows(job));
  arrow::ArrayVector aggregates;
  if (job.windows) {
    ARROW_ASSIGN_OR_RAISE(aggregates, job.windows->Finish());
    std::vector<uint32_t> places = *job.set->key_of_rows;
    const auto count = static_cast<uint32_t>(job.set->keys.size());
    std::ranges::replace(places, EntityKeys::kNone, count);
    const arrow::UInt32Array indices(std::ssize(places), arrow::Buffer::Wrap(places));
    for (ArrayPtr& column : aggregates) {
      ARROW_ASSIGN_OR_RAISE(column, places.size() == count
                                        ? column->Slice(0, count)
                                        : arrow::compute::Take(*column, indices));
    }
  }
  Columns columns;
  columns.reserve(stored.size() + aggregates.size());
  auto next_stored = stored.begin();
  auto next_aggregate = aggregates.begin();
  for (const bool is_aggregation : wanted_[job.step].is_aggregation) {
    columns.push_back(std::make_shared<arrow::ChunkedArray>(
        std::move(is_aggregation ? *next_aggregate++ : *next_stored++)));
  }
  return columns;
}

Result<std::vector<Columns>> OnlineFetcher::Fetch(std::span<const Request> requests) {
  matches_.resize(wanted_.size());
  std::vector<Lookups> lookups = LookupsFor(*session_, cache_);
  // Reserved, since each points into the ones before.
  std::vector<KeySet> sets;
  sets.reserve(requests.size());
  std::vector<Job> jobs;
  jobs.reserve(requests.size());
  for (const Request& request : requests) {
    const ServedView* view = session_->of_steps[request.step];
    ARROW_ASSIGN_OR_RAISE(const KeySet* set, KeysOf(request, sets));
    const size_t store = session_->PlaceOf(*view);
    Job& job = jobs.emplace_back(
        Job{request.step, view, set, store < lookups.size() ? &lookups[store] : nullptr});
    const WantedFeatures& wanted = wanted_[request.step];
    if (!wanted.stored.empty()) {
      ARROW_RETURN_NOT_OK(job.rows.emplace(*view, set->keys).Ask(job.lookups));
    }
    if (!wanted.aggregations.empty()) {
      ARROW_RETURN_NOT_OK(view->unpublished_windows);
      job.windows = std::make_unique<WindowLookup>(*view, set->keys, wanted.aggregations, now_);
    }
  }
  ARROW_RETURN_NOT_OK(Complete(jobs, lookups));
  std::vector<Columns> answers;
  answers.reserve(jobs.size());
  for (Job& job : jobs) {
    ARROW_ASSIGN_OR_RAISE(answers.emplace_back(), InView(job.view->view.name, Answer(job)));
  }
  return answers;
}

}  // namespace featurewell
