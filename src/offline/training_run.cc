#include "offline/training_run.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include <arrow/scalar.h>
#include <arrow/table.h>

namespace featurewell {

TrainingRun::TrainingRun(std::shared_ptr<const TrainingJob> job, Observer observer)
    : job_(std::move(job)),
      execution_(job_->resources, std::move(observer)),
      fetcher_(*job_, execution_) {}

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

  ARROW_ASSIGN_OR_RAISE(Columns columns, ReadLabels(rows));
  ARROW_ASSIGN_OR_RAISE(ColumnPtr times, TimesOf(columns, rows));
  Columns callers;
  for (const auto& [name, slot] : job.program.caller_columns) {
    callers.push_back(columns[job.labels.IndexOf(name)]);
  }
  ARROW_ASSIGN_OR_RAISE(const Columns features, job.program.Run(callers, std::move(times), fetcher_,
                                                                {execution_, job.transformer}));
  columns.insert(columns.end(), features.begin(), features.end());
  return arrow::Table::Make(job.schema, std::move(columns), rows);
}

Result<Columns> TrainingRun::ReadLabels(int64_t rows) {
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
  const std::vector<WantedColumn>& wanted = job_->labels.columns;
  ARROW_ASSIGN_OR_RAISE(auto pieces, ReadRows(dataset, selection, wanted, execution_));
  Columns columns;
  for (size_t c = 0; c < wanted.size(); ++c) {
    columns.push_back(std::make_shared<arrow::ChunkedArray>(std::move(pieces[c]), wanted[c].type));
  }
  return columns;
}

Result<ColumnPtr> TrainingRun::TimesOf(const Columns& labels, int64_t rows) const {
  const std::optional<TimeColumn>& column = job_->labels.time;
  const TypePtr type = job_->labels.time_type();
  if (!column) {
    const arrow::TimestampScalar now(static_cast<int64_t>(job_->labels.now), type);
    ARROW_ASSIGN_OR_RAISE(auto times, arrow::MakeArrayFromScalar(now, rows));
    return std::make_shared<arrow::ChunkedArray>(times);
  }
  const auto read = [&](const ArrayPtr& piece) -> Result<ArrayPtr> {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr times, column->Read(piece));
    return times->View(type);
  };
  ARROW_ASSIGN_OR_RAISE(
      auto pieces,
      InContext(ConvertPieces(*labels[job_->labels.IndexOf(column->name)], read), ErrorKind::kData,
                Concat("Column ", Quote(column->name), " of the labels")));
  return std::make_shared<arrow::ChunkedArray>(std::move(pieces), type);
}

Result<Report> TrainingRun::Finish() const {
  Report report{.labels = labels_done_, .chunks = chunks_, .seconds = elapsed_.count()};
  ARROW_ASSIGN_OR_RAISE(report.views, fetcher_.Reports());
  return report;
}

}  // namespace featurewell
