#include "offline/training_job.h"

#include <algorithm>
#include <map>
#include <utility>

#include "offline/label_index.h"

namespace featurewell {
namespace {

std::vector<std::vector<size_t>> GroupByKeys(const std::vector<BoundLookup>& lookups) {
  std::map<std::vector<std::pair<std::string, KeyEncoding>>, std::vector<size_t>> by_keys;
  for (size_t i = 0; i < lookups.size(); ++i) {
    std::vector<std::pair<std::string, KeyEncoding>> keys;
    for (const BoundKey& key : lookups[i].keys) keys.emplace_back(key.label_column, key.encoding);
    by_keys[keys].push_back(i);
  }
  std::vector<std::vector<size_t>> sets;
  sets.reserve(by_keys.size());
  for (auto& [keys, members] : by_keys) sets.push_back(std::move(members));
  std::ranges::sort(sets, std::greater(), [&](const std::vector<size_t>& members) {
    int64_t rows = 0;
    for (const size_t member : members) rows += lookups[member].dataset->rows();
    return rows;
  });
  return sets;
}

/// A matched row's own time is read like one more feature. A static view gives nulls.
Status AddEventTimeFeature(BoundLookup& lookup) {
  if (!lookup.event_time) {
    lookup.features.push_back({lookup.features.front().name, arrow::null()});
    return Status::OK();
  }
  ARROW_ASSIGN_OR_RAISE(const ColumnInfo stored, lookup.dataset->Stored(lookup.event_time->name));
  lookup.features.push_back({lookup.event_time->name, PlainType(stored.type)});
  return Status::OK();
}

Status LayOutColumns(TrainingJob& job, bool include_event_timestamps) {
  arrow::FieldVector fields;
  std::map<std::string, std::string> origins;
  const auto add = [&](const std::string& name, const TypePtr& type, const std::string& origin) {
    fields.push_back(arrow::field(name, type));
    const auto [earlier, is_new] = origins.emplace(name, origin);
    return is_new ? Status::OK() : NameCollision(name, earlier->second, origin);
  };
  for (const WantedColumn& column : job.labels.columns) {
    ARROW_RETURN_NOT_OK(add(column.name, column.type, "the labels"));
  }
  for (BoundLookup& lookup : job.lookups) {
    if (include_event_timestamps) ARROW_RETURN_NOT_OK(AddEventTimeFeature(lookup));
  }
  for (const OutputColumn& output : job.plan.outputs) {
    const BoundLookup& lookup = job.lookups[output.lookup];
    const WantedColumn& feature = lookup.features[output.feature];
    const std::string reference = Quote(lookup.name + ":" + feature.name);
    ARROW_RETURN_NOT_OK(add(output.name, feature.type, reference));
    job.columns.push_back({output.lookup, output.feature});
    if (!include_event_timestamps) continue;
    const TimeUnit unit = lookup.event_time ? lookup.event_time->unit : TimeUnit::MICRO;
    ARROW_RETURN_NOT_OK(
        add(output.name + "__ts", arrow::timestamp(unit, "UTC"), "the time of " + reference));
    job.columns.push_back({output.lookup, lookup.features.size() - 1, /*is_event_time=*/true});
  }
  job.schema = arrow::schema(std::move(fields));
  return Status::OK();
}

Result<int64_t> ChunkRows(const TrainingJob& job) {
  constexpr int64_t kFewestRows = 1024;
  // Per label: an index with its key tables, a lookup's slots and claims, and its list of winners.
  constexpr int64_t kIndexBytes = 48;
  constexpr int64_t kContestBytes = 40;
  constexpr int64_t kWinnerBytes = 8;
  if (job.labels.dataset->rows() <= kFewestRows) return kFewestRows;

  ARROW_ASSIGN_OR_RAISE(const int64_t label_bytes,
                        EstimateRowBytes(*job.labels.dataset, job.labels.columns));
  int64_t feature_bytes = 0;
  for (const BoundLookup& lookup : job.lookups) {
    for (const WantedColumn& feature : lookup.features) {
      ARROW_ASSIGN_OR_RAISE(const int64_t bytes,
                            InView(lookup.name, EstimateRowBytes(*lookup.dataset, {&feature, 1})));
      // All but numbers are held twice for a while: as the winners' values and as the result.
      feature_bytes += arrow::is_primitive(feature.type->id()) ? bytes : 2 * bytes;
    }
  }
  const auto views = static_cast<int64_t>(job.lookups.size());
  const int64_t threads = job.resources.threads;
  const int64_t matching =
      (std::min(threads, static_cast<int64_t>(job.key_sets.size())) * kIndexBytes) +
      (std::min(threads, views) * kContestBytes);
  // The key tables hold another copy of some label columns.
  const int64_t row_bytes =
      label_bytes + (views * kWinnerBytes) + std::max(matching + label_bytes, feature_bytes);
  // The rest is for staged text and the buffers of readers and writers.
  const int64_t budget = job.resources.memory_limit / 3 * 2;
  return std::clamp(budget / row_bytes, kFewestRows, LabelIndex::kMostLabels);
}

}  // namespace

Result<std::shared_ptr<const TrainingJob>> TrainingJob::Make(Plan plan, DatasetPtr labels,
                                                             const TrainingOptions& options,
                                                             SourceOpener& opener) {
  auto job = std::make_shared<TrainingJob>();
  ARROW_ASSIGN_OR_RAISE(BoundPlan bound, Bind(plan, std::move(labels), options, opener));
  job->plan = std::move(plan);
  job->labels = std::move(bound.labels);
  job->lookups = std::move(bound.lookups);
  job->key_sets = GroupByKeys(job->lookups);
  job->resources = {opener.execution().threads(), opener.execution().memory_limit()};
  ARROW_RETURN_NOT_OK(LayOutColumns(*job, options.include_event_timestamps));
  ARROW_ASSIGN_OR_RAISE(job->chunk_rows, ChunkRows(*job));
  return job;
}

}  // namespace featurewell
