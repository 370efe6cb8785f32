#include "offline/training_run.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include <arrow/scalar.h>
#include <arrow/table.h>

#include "model/conform.h"
#include "offline/scatter.h"

namespace featurewell {
namespace {

template <typename Convert>
Result<arrow::ArrayVector> ConvertPieces(arrow::ArrayVector pieces, const Convert& convert) {
  for (ArrayPtr& piece : pieces) {
    ARROW_ASSIGN_OR_RAISE(piece, convert(piece));
  }
  return pieces;
}

template <typename Convert>
Result<arrow::ArrayVector> ConvertLabels(const BoundLabels& labels,
                                         const std::vector<arrow::ArrayVector>& columns,
                                         const std::string& name, const Convert& convert) {
  return InContext(ConvertPieces(columns[labels.IndexOf(name)], convert), ErrorKind::kData,
                   Concat("Column ", Quote(name), " of the labels"));
}

Result<std::shared_ptr<arrow::ChunkedArray>> AsEventTimes(const arrow::ChunkedArray& stored,
                                                          const BoundLookup& lookup,
                                                          const TypePtr& type) {
  const auto convert = [&](const ArrayPtr& piece) -> Result<ArrayPtr> {
    ARROW_ASSIGN_OR_RAISE(auto times, lookup.event_time ? lookup.event_time->Read(piece) : piece);
    return Conform(times, type);
  };
  ARROW_ASSIGN_OR_RAISE(auto pieces, ConvertPieces(stored.chunks(), convert));
  return std::make_shared<arrow::ChunkedArray>(std::move(pieces), type);
}

}  // namespace

TrainingRun::TrainingRun(std::shared_ptr<const TrainingJob> job, Observer observer)
    : job_(std::move(job)),
      execution_(job_->resources, std::move(observer)),
      tallies_(job_->lookups.size()) {}

Result<TablePtr> TrainingRun::Next() {
  const int64_t rows = std::min(job_->chunk_rows, job_->labels.dataset->rows() - labels_done_);
  if (rows == 0) return nullptr;
  const auto start = std::chrono::steady_clock::now();
  ARROW_ASSIGN_OR_RAISE(auto table, Catching([&] { return ComputeChunk(rows); }));
  labels_done_ += rows;
  ++chunks_;
  elapsed_ += std::chrono::steady_clock::now() - start;
  return table;
}

Result<TablePtr> TrainingRun::ComputeChunk(int64_t rows) {
  const TrainingJob& job = *job_;
  int64_t chunk_work = rows * std::ssize(job.labels.columns);
  for (const BoundLookup& lookup : job.lookups) {
    chunk_work += lookup.dataset->rows() * (kScanWork + std::ssize(lookup.features));
  }
  execution_.BeginStage("Joining", chunk_work * job.chunk_count());
  ARROW_RETURN_NOT_OK(execution_.Advance(chunk_work * chunks_));

  ARROW_ASSIGN_OR_RAISE(Columns labels, ReadLabels(rows));
  ARROW_ASSIGN_OR_RAISE(const LabelTimes times, TimesOf(labels, rows));
  label_times_.Add(times.range());

  // Every match ends before any feature is read, so the indexes and the result never coexist.
  std::vector<Winners> winners(job.lookups.size());
  ARROW_RETURN_NOT_OK(execution_.ParallelFor(job.key_sets.size(), [&](size_t set) {
    return MatchKeySet(job.key_sets[set], labels, times, winners);
  }));
  ARROW_ASSIGN_OR_RAISE(auto features, FetchAll(std::move(winners)));

  arrow::ChunkedArrayVector columns;
  for (size_t c = 0; c < labels.size(); ++c) {
    columns.push_back(
        std::make_shared<arrow::ChunkedArray>(std::move(labels[c]), job.labels.columns[c].type));
  }
  for (const TrainingJob::Column& column : job.columns) {
    auto& feature = features[column.lookup][column.feature];
    const TypePtr& type = job.schema->field(static_cast<int>(columns.size()))->type();
    if (column.is_event_time && !feature->type()->Equals(type)) {
      ARROW_ASSIGN_OR_RAISE(feature, AsEventTimes(*feature, job.lookups[column.lookup], type));
    }
    columns.push_back(feature);
  }
  return arrow::Table::Make(job.schema, std::move(columns), rows);
}

Result<TrainingRun::Columns> TrainingRun::ReadLabels(int64_t rows) {
  const Dataset& dataset = *job_->labels.dataset;
  std::vector<PartRows> selection;
  std::vector<FlatArray<uint32_t>> cut_parts;
  for (size_t part = 0; part < dataset.part_count(); ++part) {
    const int64_t begin = std::max<int64_t>(labels_done_ - dataset.FirstRow(part), 0);
    const int64_t end =
        std::min(labels_done_ + rows - dataset.FirstRow(part), dataset.PartRows(part));
    if (begin >= end) continue;
    selection.push_back({part});
    if (end - begin < dataset.PartRows(part)) {
      const auto& chosen = cut_parts.emplace_back(static_cast<size_t>(end - begin));
      std::iota(chosen.begin(), chosen.end(), static_cast<uint32_t>(begin));
      selection.back().rows = chosen;
    }
  }
  return ReadRows(dataset, selection, job_->labels.columns, execution_);
}

Result<LabelTimes> TrainingRun::TimesOf(const Columns& labels, int64_t rows) const {
  const std::optional<TimeColumn>& column = job_->labels.time;
  if (!column) {
    const arrow::TimestampScalar now(static_cast<int64_t>(job_->labels.now), TimeUnit::NANO);
    ARROW_ASSIGN_OR_RAISE(auto times, arrow::MakeArrayFromScalar(now, rows));
    return LabelTimes({times}, TimeUnit::NANO);
  }
  const auto read = [&](const ArrayPtr& piece) { return column->Read(piece); };
  ARROW_ASSIGN_OR_RAISE(auto pieces, ConvertLabels(job_->labels, labels, column->name, read));
  return LabelTimes(std::move(pieces), column->unit);
}

Status TrainingRun::MatchKeySet(const std::vector<size_t>& members, const Columns& labels,
                                const LabelTimes& times, std::vector<Winners>& winners) {
  std::vector<KeyColumn> keys;
  for (const BoundKey& key : job_->lookups[members.front()].keys) {
    const auto encode = [&](const ArrayPtr& piece) { return EncodeKeys(piece, key.encoding); };
    ARROW_ASSIGN_OR_RAISE(auto pieces,
                          ConvertLabels(job_->labels, labels, key.label_column, encode));
    keys.push_back({std::move(pieces), key.encoding});
  }
  ARROW_ASSIGN_OR_RAISE(const auto index, LabelIndex::Build(keys, times, execution_));
  keys.clear();
  return execution_.ParallelFor(members.size(), [&](size_t member) {
    const size_t i = members[member];
    const BoundLookup& lookup = job_->lookups[i];
    return InView(lookup.name, MatchLabels(lookup, *index, tallies_[i], execution_))
        .Value(&winners[i]);
  });
}

Result<std::vector<arrow::ChunkedArrayVector>> TrainingRun::FetchAll(std::vector<Winners> winners) {
  std::vector<arrow::ChunkedArrayVector> features(winners.size());
  const auto fetch = [&](size_t i) {
    const BoundLookup& lookup = job_->lookups[i];
    const Winners own = std::move(winners[i]);
    return InView(lookup.name, FetchFeatures(*lookup.dataset, lookup.features, own, execution_))
        .Value(&features[i]);
  };
  // A view that can keep every thread busy goes alone, so that only its scratch space is in use.
  std::vector<size_t> small;
  for (size_t i = 0; i < winners.size(); ++i) {
    const size_t tasks = winners[i].parts.size() * job_->lookups[i].features.size();
    if (std::cmp_less(tasks, 8 * execution_.threads())) {
      small.push_back(i);
    } else {
      ARROW_RETURN_NOT_OK(fetch(i));
    }
  }
  ARROW_RETURN_NOT_OK(
      execution_.ParallelFor(small.size(), [&](size_t i) { return fetch(small[i]); }));
  return features;
}

Result<Report> TrainingRun::Finish() const {
  Report report{.labels = labels_done_, .chunks = chunks_, .seconds = elapsed_.count()};
  for (size_t i = 0; i < tallies_.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(report.views.emplace_back(),
                          ReportOn(job_->lookups[i], tallies_[i], job_->labels, label_times_));
  }
  return report;
}

}  // namespace featurewell
