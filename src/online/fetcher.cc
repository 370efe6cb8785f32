#include "online/fetcher.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <optional>
#include <utility>

#include <arrow/compute/api_vector.h>

#include "online/window_lookup.h"

namespace featurewell {
namespace {

Result<arrow::ArrayVector> Nulls(std::span<const WantedColumn> columns,
                                 std::span<const size_t> wanted, int64_t rows) {
  arrow::ArrayVector nulls;
  for (const size_t place : wanted) {
    ARROW_ASSIGN_OR_RAISE(nulls.emplace_back(), arrow::MakeArrayOfNull(columns[place].type, rows));
  }
  return nulls;
}

Columns Interleaved(const WantedFeatures& wanted, arrow::ArrayVector stored,
                    arrow::ArrayVector aggregates) {
  Columns columns;
  columns.reserve(stored.size() + aggregates.size());
  auto next_stored = stored.begin();
  auto next_aggregate = aggregates.begin();
  for (const bool is_aggregation : wanted.is_aggregation) {
    columns.push_back(std::make_shared<arrow::ChunkedArray>(
        std::move(is_aggregation ? *next_aggregate++ : *next_stored++)));
  }
  return columns;
}

}  // namespace

/// The distinct keys of a fetch. Views that have the same ones share them.
struct OnlineFetcher::KeySet {
  const Request* request;
  const ServedView* view;
  EntityKeys keys;
  std::shared_ptr<const std::vector<uint32_t>> key_of_rows;
};

struct OnlineFetcher::Job {
  bool lacks_rows() const { return lookups != nullptr && lookups->has_unknown(); }

  size_t step;
  const ServedView* view;
  const KeySet* set = nullptr;  ///< Null if the view is not read.
  Lookups* lookups = nullptr;
  std::optional<RowLookup> rows;
  std::unique_ptr<WindowLookup> windows;
};

std::vector<Lookups> LookupsFor(const Session& session, const BucketCache* cache) {
  std::vector<Lookups> lookups;
  lookups.reserve(session.stores.size());
  for (const StoreState& state : session.stores) lookups.emplace_back(state, cache);
  return lookups;
}

Status ReadAhead(const ServedView& view, const EntityKeys& keys, Lookups& lookups) {
  RowLookup rows(view, keys);
  ARROW_RETURN_NOT_OK(rows.Ask(&lookups));
  ARROW_RETURN_NOT_OK(lookups.Run());
  if (!view.layout->has_events()) return Status::OK();
  std::vector<size_t> all(view.layout->aggregations.size());
  std::iota(all.begin(), all.end(), size_t{0});
  for (WindowLookup windows(view, keys, all, Now());;) {
    ARROW_ASSIGN_OR_RAISE(const bool wants_more, windows.Advance(lookups));
    if (!wants_more) return Status::OK();
    ARROW_RETURN_NOT_OK(lookups.Run());
  }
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
  if (request.times->length() > kMostKeys) {
    return Error(ErrorKind::kTooLarge, "The lists of keys have over ", FormatCount(kMostKeys),
                 " elements in all. Split the request.");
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
      if (!job.windows || job.lacks_rows()) continue;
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
  Matches& matches = matches_[job.step];
  matches.key_of_rows = job.set->key_of_rows;
  matches.of_keys.resize(count + 1);
  const bool lacks_rows = job.lacks_rows();
  std::vector<std::string_view> rows(count);
  for (size_t key = 0; key < count; ++key) {
    const RowLookup::Row row = job.rows->Newest(key);
    if (row.values.empty() || (lacks_rows && job.rows->IsUnknown(key))) continue;
    const bool is_fresh = job.view->IsFresh(row.event_time, now_);
    const Nanos time = row.event_time == -kForever ? 0 : row.event_time;
    const auto seconds = static_cast<int64_t>(FloorDivideNanos(time, kNanosPerSecond));
    matches.of_keys[key] = {seconds,
                            static_cast<int32_t>(time - ToNanos(seconds, TimeUnit::SECOND)),
                            is_fresh ? ValueStatus::kPresent : ValueStatus::kOutsideMaxAge};
    matches.newest_seconds = std::max(matches.newest_seconds, seconds);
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

Result<arrow::ArrayVector> OnlineFetcher::Aggregates(const Job& job) {
  if (!job.windows) return arrow::ArrayVector();
  std::vector<uint32_t> places = *job.set->key_of_rows;
  if (job.lacks_rows()) {
    return Nulls(job.view->layout->aggregations, wanted_[job.step].aggregations,
                 std::ssize(places));
  }
  ARROW_ASSIGN_OR_RAISE(arrow::ArrayVector aggregates, job.windows->Finish());
  int64_t& newest = matches_[job.step].newest_seconds;
  newest = std::max(newest, job.windows->newest() / kNanosPerSecond);
  const auto count = static_cast<uint32_t>(job.set->keys.size());
  std::ranges::replace(places, EntityKeys::kNone, count);
  const arrow::UInt32Array indices(std::ssize(places), arrow::Buffer::Wrap(places));
  for (ArrayPtr& column : aggregates) {
    ARROW_ASSIGN_OR_RAISE(column, places.size() == count ? column->Slice(0, count)
                                                         : arrow::compute::Take(*column, indices));
  }
  return aggregates;
}

Result<Columns> OnlineFetcher::Answer(Job& job) {
  const ServedView& view = *job.view;
  if (job.lacks_rows() && !view.may_lack_rows) {
    return Blaming(Error(ErrorKind::kStore, "the cache lacks some of its rows."), kCacheFallback);
  }
  Matches& matches = matches_[job.step];
  matches.fallback = job.lacks_rows() ? kDefaultsFallback : view.fallback;
  matches.version = view.version.number;
  const int64_t newest = std::max(view.version.newest_row, view.version.cut);
  matches.newest_seconds = std::max<int64_t>(newest / kNanosPerSecond, 0);
  ARROW_ASSIGN_OR_RAISE(arrow::ArrayVector stored, Rows(job));
  ARROW_ASSIGN_OR_RAISE(arrow::ArrayVector aggregates, Aggregates(job));
  return Interleaved(wanted_[job.step], std::move(stored), std::move(aggregates));
}

Result<Columns> OnlineFetcher::Unread(const Request& request) {
  const Layout& layout = *session_->of_steps[request.step]->layout;
  const WantedFeatures& wanted = wanted_[request.step];
  const int64_t rows = request.times->length();
  matches_[request.step] = {
      .key_of_rows = std::make_shared<std::vector<uint32_t>>(static_cast<size_t>(rows)),
      .of_keys = {{}},
      .fallback = session_->is_shed[request.step] ? kOverloadFallback : kDefaultsFallback};
  ARROW_ASSIGN_OR_RAISE(auto stored, Nulls(layout.features, wanted.stored, rows));
  ARROW_ASSIGN_OR_RAISE(auto aggregates, Nulls(layout.aggregations, wanted.aggregations, rows));
  return Interleaved(wanted, std::move(stored), std::move(aggregates));
}

Status OnlineFetcher::Ask(const Request& request, Job& job, std::vector<KeySet>& sets,
                          std::vector<Lookups>& lookups) const {
  ARROW_ASSIGN_OR_RAISE(job.set, KeysOf(request, sets));
  if (const size_t store = session_->PlaceOf(*job.view); store < session_->stores.size()) {
    // With no trip to share, each view finds out by itself what the cache lacks.
    const StoreState& state = session_->stores[store];
    job.lookups = state.is_down ? &lookups.emplace_back(state, cache_) : &lookups[store];
  }
  const WantedFeatures& wanted = wanted_[job.step];
  if (!wanted.stored.empty()) {
    ARROW_RETURN_NOT_OK(job.rows.emplace(*job.view, job.set->keys).Ask(job.lookups));
  }
  if (wanted.aggregations.empty()) return Status::OK();
  job.windows = std::make_unique<WindowLookup>(*job.view, job.set->keys, wanted.aggregations, now_);
  return job.view->unpublished_windows;
}

Result<std::vector<Columns>> OnlineFetcher::Fetch(std::span<const Request> requests) {
  // Reserved, since each points into the ones before.
  std::vector<Lookups> lookups = LookupsFor(*session_, cache_);
  if (std::ranges::any_of(session_->stores, &StoreState::is_down)) {
    lookups.reserve(lookups.size() + requests.size());
  }
  std::vector<KeySet> sets;
  sets.reserve(requests.size());
  std::vector<Job> jobs;
  jobs.reserve(requests.size());
  for (const Request& request : requests) {
    Job& job = jobs.emplace_back(Job{request.step, session_->of_steps[request.step]});
    if (!job.view->is_read || session_->is_shed[job.step]) continue;
    ARROW_RETURN_NOT_OK(Ask(request, job, sets, lookups));
  }
  ARROW_RETURN_NOT_OK(Complete(jobs, lookups));
  std::vector<Columns> answers(jobs.size());
  for (size_t i = 0; i < jobs.size(); ++i) {
    Job& job = jobs[i];
    ARROW_ASSIGN_OR_RAISE(
        answers[i],
        InView(job.view->view.name, job.set != nullptr ? Answer(job) : Unread(requests[i])));
  }
  return answers;
}

}  // namespace featurewell
