#include "offline/training_job.h"

#include <algorithm>
#include <utility>

#include "offline/bound_windows.h"
#include "offline/label_index.h"

namespace featurewell {
namespace {

/// For a value that cannot be sampled, since it is still to be computed.
int64_t GuessValueBytes(const arrow::DataType& type, int64_t list_length) {
  constexpr int64_t kTextBytes = 24;
  constexpr int64_t kUsualListLength = 16;
  if (arrow::is_fixed_width(type.id())) return std::max(type.byte_width(), 1);
  int64_t members = 0;
  for (const auto& field : type.fields()) members += GuessValueBytes(*field->type(), 0);
  if (type.id() == arrow::Type::STRUCT) return members;
  return members == 0 ? kTextBytes : members * (list_length > 0 ? list_length : kUsualListLength);
}

Result<int64_t> FeatureBytes(const BoundLookup& lookup, size_t feature) {
  const WantedColumn& column = lookup.features[feature];
  if (!lookup.windows) return InView(lookup.name, EstimateValueBytes(*lookup.dataset, column));
  const Aggregation& aggregation = lookup.windows->aggregations[feature].definition;
  return GuessValueBytes(*column.type, std::max({aggregation.k, std::ssize(aggregation.edges),
                                                 std::ssize(aggregation.q)}));
}

/// About how much each slot of the program takes for one label.
Result<std::vector<int64_t>> SlotBytes(const TrainingJob& job) {
  const Program& program = job.program;
  std::vector<int64_t> bytes(program.slot_types.size());
  std::vector<int64_t> rows(bytes.size(), 1);
  for (const auto& [name, slot] : program.caller_columns) {
    ARROW_ASSIGN_OR_RAISE(
        bytes[slot],
        EstimateValueBytes(*job.labels.dataset, job.labels.columns[job.labels.IndexOf(name)]));
  }
  for (size_t round = 0; round <= program.rounds; ++round) {
    for (const Program::Fetch& fetch : program.fetches) {
      for (size_t i = 0; fetch.round == round && i < fetch.outputs.size(); ++i) {
        const FetchedColumn& column = job.fetched[fetch.step][i];
        ARROW_ASSIGN_OR_RAISE(const int64_t each,
                              FeatureBytes(job.lookups[column.lookup], column.feature));
        rows[fetch.outputs[i]] = rows[fetch.times];
        bytes[fetch.outputs[i]] = rows[fetch.times] * each;
      }
    }
    for (const Program::Operation& operation : program.operations) {
      if (operation.round != round) continue;
      // The last input of an operation on lists of keys is those lists.
      const size_t last = operation.inputs.back();
      for (const size_t slot : operation.outputs) {
        const int64_t each = GuessValueBytes(*program.slot_types[slot], 0);
        rows[slot] = operation.gives_elements ? std::max<int64_t>(bytes[last] / 8, 1) : rows[last];
        bytes[slot] = std::max(rows[slot] * each, operation.inputs.size() == 1 ? bytes[last] : 0);
      }
    }
  }
  return bytes;
}

Result<int64_t> ChunkRows(const TrainingJob& job) {
  constexpr int64_t kFewestRows = 1024;
  // Per label: an index with its key tables, a lookup's slots and claims, and its list of winners.
  constexpr int64_t kIndexBytes = 48;
  constexpr int64_t kContestBytes = 40;
  constexpr int64_t kWinnerBytes = 8;
  if (job.labels.dataset->rows() <= kFewestRows) return kFewestRows;

  int64_t label_bytes = 0;
  for (const WantedColumn& column : job.labels.columns) {
    ARROW_ASSIGN_OR_RAISE(const int64_t bytes, EstimateValueBytes(*job.labels.dataset, column));
    label_bytes += bytes;
  }
  ARROW_ASSIGN_OR_RAISE(std::vector<int64_t> slot_bytes, SlotBytes(job));
  for (const auto& [name, slot] : job.program.caller_columns) slot_bytes[slot] = 0;
  int64_t feature_bytes = 0;
  for (size_t slot = 0; slot < slot_bytes.size(); ++slot) {
    // All but numbers are held twice for a while: as the winners' values and as the result.
    feature_bytes +=
        slot_bytes[slot] * (arrow::is_primitive(job.program.slot_types[slot]->id()) ? 1 : 2);
  }
  const int64_t views = std::ssize(job.lookups);
  const int64_t threads = job.resources.threads;
  // The key tables hold another copy of some label columns.
  const int64_t indexing =
      (std::min(threads, job.program.CountKeySets()) * kIndexBytes) + label_bytes;
  const int64_t matching = indexing + (std::min(threads, views) * kContestBytes);
  // Windows fill the result while the index is still in use, and hold events besides.
  const bool has_windows =
      std::ranges::any_of(job.lookups, [](const auto& each) { return !!each.windows; });
  const int64_t row_bytes = label_bytes + (views * kWinnerBytes) +
                            std::max(matching, feature_bytes + (has_windows ? indexing : 0));
  // The rest is for staged text and the buffers of readers and writers.
  const int64_t budget = job.resources.memory_limit / 6 * (has_windows ? 3 : 4);
  return std::clamp(budget / row_bytes, kFewestRows, LabelIndex::kMostLabels);
}

}  // namespace

Result<std::shared_ptr<const TrainingJob>> TrainingJob::Make(Plan plan, DatasetPtr labels,
                                                             const TrainingOptions& options,
                                                             SourceOpener& opener) {
  ARROW_RETURN_NOT_OK(RequireDistinctOutputs(plan, labels->ColumnNames()));
  ARROW_ASSIGN_OR_RAISE(BoundPlan bound, Bind(plan, std::move(labels), options, opener));
  auto job = std::make_shared<TrainingJob>(TrainingJob{std::move(bound), std::move(plan)});
  arrow::FieldVector fields;
  for (const WantedColumn& column : job->labels.columns) {
    fields.push_back(arrow::field(column.name, column.type));
  }
  for (size_t i = 0; i < job->plan.outputs.size(); ++i) {
    const TypePtr& type = job->program.slot_types[job->program.outputs[i]];
    fields.push_back(arrow::field(job->plan.outputs[i].name, type));
  }
  job->schema = arrow::schema(std::move(fields));
  job->transformer = opener.transformer();
  job->resources = {opener.execution().threads(), opener.execution().memory_limit()};
  ARROW_ASSIGN_OR_RAISE(job->chunk_rows, ChunkRows(*job));
  return job;
}

}  // namespace featurewell
