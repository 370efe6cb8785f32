#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include <arrow/type_fwd.h>

#include "runtime/execution.h"
#include "sources/data_file.h"
#include "sources/spill_file.h"

namespace featurewell {

using BatchPtr = std::shared_ptr<arrow::RecordBatch>;

/// Gives back a staged batch, any number of times and from any thread.
struct StagedBatch {
  std::shared_ptr<arrow::Schema> schema;
  int64_t rows = 0;
  std::function<Result<BatchPtr>()> load;
};

/// Keeps the batches of inputs that can only be read from start to end, such as text, so that they
/// are parsed once. A small share of the memory limit stays in memory; the rest goes to a nameless
/// temporary file, which lasts as long as its batches. Safe from many threads.
class Staging {
 public:
  explicit Staging(Execution& execution);

  Execution& execution() const { return *execution_; }

  /// `batch` must have no dictionaries.
  Result<StagedBatch> Keep(const BatchPtr& batch);

 private:
  Result<StagedBatch> Spill(const arrow::RecordBatch& batch);

  Execution* execution_;
  std::mutex mutex_;
  int64_t room_in_memory_;
  std::shared_ptr<SpillFile> spill_ = std::make_shared<SpillFile>();
};

/// A file of the given batches, whose columns may differ: one that a batch lacks is null there.
Result<DataFilePtr> FileOfBatches(std::vector<StagedBatch> batches, bool is_untyped);

}  // namespace featurewell
