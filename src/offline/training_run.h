#pragma once

#include <chrono>
#include <memory>

#include "offline/history_fetcher.h"
#include "offline/training_job.h"
#include "sources/writer.h"

namespace featurewell {

/// One computation of a job's result, a chunk of labels at a time. For one thread at a time.
class TrainingRun {
 public:
  TrainingRun(std::shared_ptr<const TrainingJob> job, Observer observer);

  Execution& execution() { return execution_; }
  const TrainingJob& job() const { return *job_; }

  /// The next rows of the result, or null at the end.
  Result<TablePtr> Next();

  /// Writes the rest of the result, whole or not at all, and returns its number of rows.
  Result<int64_t> Write(const Destination& destination) {
    return WriteTables(destination, job_->schema, [this] { return Next(); }, execution_);
  }

  /// Call once `Next` has given null.
  Result<Report> Finish() const;

 private:
  Result<TablePtr> ComputeChunk(int64_t rows);
  Result<Columns> ReadLabels(int64_t rows);
  Result<ColumnPtr> TimesOf(const Columns& labels, int64_t rows) const;

  std::shared_ptr<const TrainingJob> job_;
  Execution execution_;
  HistoryFetcher fetcher_;
  int64_t labels_done_ = 0;
  int64_t chunks_ = 0;
  std::chrono::duration<double> elapsed_{};
};

}  // namespace featurewell
