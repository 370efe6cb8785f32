#include "online/vector_search.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <utility>

namespace featurewell {
namespace {

using Neighbour = VectorIndex::Neighbour;

/// A root beside the manifest, whose tag changes with the rows of `row_space`.
Result<uint64_t> ChangeMark(const OnlineStore& store, uint64_t row_space) {
  ARROW_ASSIGN_OR_RAISE(const Store::Found found,
                        store.Named(store.bytes().Read({.cells = {{0, ToHex(row_space)}}})));
  return TagOf(found.cells[0]);
}

Result<Vectors> VectorsOf(const Layout& layout, const Field& feature,
                          std::span<const std::string_view> values) {
  const auto place =
      static_cast<size_t>(FindNamed(layout.features, feature.name) - layout.features.data());
  ARROW_ASSIGN_OR_RAISE(const auto columns, layout.codec.Decode(values, {&place, 1}));
  return Vectors::Of(columns[0], feature);
}

Result<std::vector<std::shared_ptr<const VectorIndex>>> IndexLiveRows(const ServedView& view,
                                                                      const Field& feature) {
  std::map<size_t, std::shared_ptr<VectorIndex>> by_length;
  const auto add = [&](std::string_view key, std::string_view root) {
    ARROW_ASSIGN_OR_RAISE(const Vectors one,
                          VectorsOfRows(*view.layout, feature, {{WithoutTag(root)}}));
    std::shared_ptr<VectorIndex>& index = by_length[one[0].size()];
    if (!index) index = std::make_shared<VectorIndex>(Metric::kL2, 0);
    return index->Add(key, one[0]);
  };
  ARROW_RETURN_NOT_OK(view.store->Named(view.store->bytes().Scan(view.row_space, add)));
  const auto indexes = std::views::values(by_length);
  return std::vector<std::shared_ptr<const VectorIndex>>(indexes.begin(), indexes.end());
}

/// Those whose vectors are as long as the query. It is an error if there are only others.
Result<std::vector<const VectorIndex*>> Fitting(const auto& loaded, const Field& feature,
                                                size_t length) {
  std::vector<const VectorIndex*> fitting;
  size_t other_length = 0;
  for (const auto& index : loaded | std::views::values | std::views::join) {
    if (index->dimensions() == length) fitting.push_back(index.get());
    if (index->size() > 0) other_length = index->dimensions();
  }
  if (!fitting.empty() || other_length == 0) return fitting;
  return Error(ErrorKind::kArgument, "The query has ", length, " numbers, and ",
               Quote(feature.name), " has vectors of ", other_length, ". Give it as many.");
}

/// The view to search, and its feature. One that was asked for comes before any other.
Result<std::pair<size_t, const Field*>> FindTarget(const Session& session) {
  for (const bool must_be_asked : {true, false}) {
    for (const OutputColumn& output : session.plan.outputs) {
      const ServedView* view = session.of_steps[output.step];
      if (view == nullptr) continue;
      const auto& features = view->view.features;
      const auto found = std::ranges::find_if(features, [&](const Field& feature) {
        return feature.vector_index && (!must_be_asked || feature.name == output.feature);
      });
      if (found == features.end()) continue;
      if (view->store->feast() == nullptr) return std::pair(output.step, &*found);
      return Error(ErrorKind::kConfig, "A store in Feast's layout has no vector index. Give the ",
                   "view ", Quote(view->view.name), " another store.");
    }
  }
  return Error(ErrorKind::kArgument, "None of the features is of a view with a vector index. ",
               "Declare one with Field(vector_index=True), then apply and publish the view.");
}

/// One search. An index may hold a row that has since been replaced, deleted or has expired, so it
/// takes more and more candidates until enough of them are current.
class Searcher {
 public:
  Searcher(const Session& session, const ServedView& view, const Field& feature,
           const VectorQuery& query, Metric metric)
      : view_(&view),
        feature_(&feature),
        query_(&query),
        metric_(metric),
        lookups_(LookupsFor(session, nullptr)),
        store_(session.PlaceOf(view)) {}

  Status Search(const std::vector<const VectorIndex*>& indexes) {
    const auto wanted = static_cast<size_t>(query_->top_k);
    size_t largest = 0;
    for (const VectorIndex* index : indexes) largest = std::max(largest, index->size());
    for (size_t count = wanted;; count *= 4) {
      std::vector<Neighbour> candidates;
      for (const VectorIndex* index : indexes) {
        std::ranges::copy(index->Nearest(query_->vector, count, metric_),
                          std::back_inserter(candidates));
      }
      std::sort(candidates.begin(), candidates.end());
      // Beyond this, one index may have nearer rows than those that another gave.
      if (count < largest) candidates.resize(std::min(count, candidates.size()));
      ARROW_RETURN_NOT_OK(KeepCurrent(candidates, wanted));
      if (rows_.size() == wanted || count >= largest) return Status::OK();
    }
  }

  Result<EntityRows> Keys(const Step& step) const {
    const Layout& layout = *view_->layout;
    std::vector<size_t> places(layout.key_types.size());
    std::iota(places.begin(), places.end(), layout.features.size());
    EntityRows keys{.now_us = query_->now_us};
    for (const KeyBinding& key : step.keys) keys.names.push_back(key.origin.name);
    ARROW_ASSIGN_OR_RAISE(keys.columns, layout.codec.Decode(rows_, places));
    return keys;
  }

  std::vector<float> TakeDistances() && { return std::move(distances_); }

 private:
  Status KeepCurrent(const std::vector<Neighbour>& candidates, size_t wanted) {
    EntityKeys keys;
    for (const Neighbour& candidate : candidates) keys.Add(candidate.key);
    const std::vector<uint32_t> places = keys.KeepDistinct();
    RowLookup lookup(*view_, keys);
    ARROW_RETURN_NOT_OK(lookup.Ask(&lookups_[store_]));
    ARROW_RETURN_NOT_OK(lookups_[store_].Run());
    const Nanos now = ToNanos(query_->now_us.value_or(NowMicros()), TimeUnit::MICRO);
    std::vector<std::string_view> current(keys.size());
    for (size_t key = 0; key < keys.size(); ++key) {
      const RowLookup::Row row = lookup.Newest(key);
      if (view_->IsFresh(row.event_time, now)) current[key] = row.values;
    }
    ARROW_ASSIGN_OR_RAISE(const Vectors vectors, VectorsOf(*view_->layout, *feature_, current));
    rows_.clear();
    distances_.clear();
    for (size_t i = 0; i < candidates.size() && rows_.size() < wanted; ++i) {
      const std::span<const float> vector = vectors[places[i]];
      if (current[places[i]].empty() || vector.size() != query_->vector.size() ||
          Distance(metric_, query_->vector, vector) != candidates[i].distance) {
        continue;
      }
      rows_.push_back(std::exchange(current[places[i]], {}));
      distances_.push_back(candidates[i].distance);
    }
    return Status::OK();
  }

  const ServedView* view_;
  const Field* feature_;
  const VectorQuery* query_;
  Metric metric_;
  std::vector<Lookups> lookups_;
  size_t store_;
  std::vector<std::string_view> rows_;
  std::vector<float> distances_;
};

Status AddDistances(std::vector<float> distances, OnlineResponse& response) {
  auto columns = *response.columns;
  if (FindNamed(columns, "distance") != nullptr) {
    return Error(ErrorKind::kNameCollision,
                 "A search adds the column 'distance', and a feature has ",
                 "that name. Leave the feature out, or set full_feature_names=True.");
  }
  columns.push_back(
      {"distance", response.arrays.size(), response.arrays.size(), {}, {0}, false, {"Float32"}});
  response.columns = std::make_shared<const decltype(columns)>(std::move(columns));
  response.arrays.push_back(
      std::make_shared<arrow::ChunkedArray>(std::make_shared<arrow::FloatArray>(
          response.rows, arrow::Buffer::FromVector(std::move(distances)))));
  return Status::OK();
}

}  // namespace

Result<Vectors> VectorsOfRows(const Layout& layout, const Field& feature,
                              std::span<const std::string_view> rows) {
  return VectorsOf(layout, feature, SplitStamps(rows).values);
}

Status MarkChange(const OnlineStore& store, uint64_t row_space) {
  ARROW_ASSIGN_OR_RAISE(const uint64_t mark, ChangeMark(store, row_space));
  // If another writer gets in between, its mark also comes after this one's rows.
  const Store::Change change{ToHex(row_space), mark, Tagged("")};
  return store.Named(store.bytes().Swap(0, {&change, 1}, Store::Expiry::kNever)).status();
}

Result<VectorSearch::Indexes> VectorSearch::IndexesOf(const ServedView& view,
                                                      const Field& feature) const {
  const std::string name = view.view.name + ":" + feature.name;
  std::unique_lock lock(loaded_->mutex);
  Indexes known = loaded_->by_feature[name];
  lock.unlock();
  Indexes indexes;
  for (size_t i = 0; i < view.rows.size(); ++i) {
    const Segment& segment = view.version.rows[i].vector_indexes.at(feature.name);
    if (view.rows[i].HasExpired()) continue;
    if (!known.contains(segment.id)) {
      ARROW_ASSIGN_OR_RAISE(const std::string saved, view.store->ReadWhole(segment));
      ARROW_ASSIGN_OR_RAISE(known[segment.id].emplace_back(), VectorIndex::Load(saved));
    }
    indexes[segment.id] = known[segment.id];
  }
  if (view.row_space != 0) {
    ARROW_ASSIGN_OR_RAISE(const uint64_t mark, ChangeMark(*view.store, view.row_space));
    if (mark == 0 || !known.contains(mark)) {
      ARROW_ASSIGN_OR_RAISE(known[mark], IndexLiveRows(view, feature));
    }
    indexes[mark] = known[mark];
  }
  lock.lock();
  return loaded_->by_feature[name] = indexes;
}

Result<OnlineResponse> VectorSearch::Find(const OnlineReader& reader,
                                          const VectorQuery& query) const {
  if (query.top_k < 1 || query.top_k > VectorQuery::kMostResults) {
    return Error(ErrorKind::kArgument, "top_k is ", query.top_k, ". Give a number from 1 to ",
                 FormatCount(VectorQuery::kMostResults), ".");
  }
  if (!std::ranges::all_of(query.vector, [](float number) { return std::isfinite(number); })) {
    return Error(ErrorKind::kArgument, "The query has a NaN or an infinity. Give finite numbers.");
  }
  OnlineResponse response;
  ARROW_RETURN_NOT_OK(reader.WithSession([&](const OnlineReader::Compiled& compiled) -> Status {
    const Session& session = compiled.session();
    ARROW_ASSIGN_OR_RAISE(const auto target, FindTarget(session));
    const auto [step, feature] = target;
    const ServedView& view = *session.of_steps[step];
    ARROW_ASSIGN_OR_RAISE(
        const Metric metric,
        ParseMetric(query.metric.empty() ? feature->vector_search_metric : query.metric));
    ARROW_ASSIGN_OR_RAISE(const Indexes loaded, IndexesOf(view, *feature));
    ARROW_ASSIGN_OR_RAISE(const auto indexes, Fitting(loaded, *feature, query.vector.size()));
    Searcher searcher(session, view, *feature, query, metric);
    ARROW_RETURN_NOT_OK(searcher.Search(indexes));
    ARROW_ASSIGN_OR_RAISE(const EntityRows keys, searcher.Keys(session.plan.steps[step]));
    ARROW_ASSIGN_OR_RAISE(const auto bound, compiled.BindTo(keys));
    ARROW_ASSIGN_OR_RAISE(response, bound->Run(keys, reader.transformer(), nullptr));
    return AddDistances(std::move(searcher).TakeDistances(), response);
  }));
  return response;
}

}  // namespace featurewell
