#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "offline/match.h"
#include "offline/report.h"
#include "offline/training_job.h"
#include "sources/writer.h"

namespace featurewell {

using TablePtr = std::shared_ptr<arrow::Table>;

/// One computation of a job's result, a chunk of labels at a time. For one thread at a time.
class TrainingRun {
 public:
  TrainingRun(std::shared_ptr<const TrainingJob> job, Observer observer);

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
  using Columns = std::vector<arrow::ArrayVector>;

  Result<TablePtr> ComputeChunk(int64_t rows);
  Result<Columns> ReadLabels(int64_t rows);
  Result<LabelTimes> TimesOf(const Columns& labels, int64_t rows) const;
  Status MatchKeySet(const std::vector<size_t>& members, const Columns& labels,
                     const LabelTimes& times, std::vector<Winners>& winners);
  Result<std::vector<arrow::ChunkedArrayVector>> FetchAll(std::vector<Winners> winners);

  std::shared_ptr<const TrainingJob> job_;
  Execution execution_;
  std::vector<MatchTally> tallies_;
  TimeRange label_times_;
  int64_t labels_done_ = 0;
  int64_t chunks_ = 0;
  std::chrono::duration<double> elapsed_{};
};

}  // namespace featurewell
