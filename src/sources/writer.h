#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <arrow/io/type_fwd.h>
#include <arrow/ipc/type_fwd.h>
#include <arrow/type_fwd.h>

#include "runtime/execution.h"
#include "sources/atomic_output.h"

namespace featurewell {

struct Destination {
  /// The file or, with `partition`, the folder of all partitions.
  std::filesystem::path path;
  /// Hive's `name=value` folders, outermost first.
  std::vector<std::pair<std::string, std::string>> partition;
  /// "parquet" or "arrow"; empty to go by the extension.
  std::string format;
  bool overwrite = false;
  /// Columns whose values seldom repeat, so that a dictionary is not worth trying.
  std::vector<std::string> varied_columns;
};

/// The folder of a destination that has a `partition`.
std::filesystem::path FolderOf(const Destination& destination);

/// Writes a file that appears whole or not at all. A column named like a partition must hold that
/// partition's value, and is left to the folder's name. For one thread.
class TableWriter {
 public:
  static Result<TableWriter> Open(Destination destination, const arrow::Schema& schema,
                                  Execution& execution);

  Status Write(const std::shared_ptr<arrow::Table>& table);

  /// Without it, nothing appears.
  Status Commit();

 private:
  Status InContext(const std::function<Status()>& step) const;

  Destination destination_;
  Execution* execution_ = nullptr;
  std::unique_ptr<AtomicOutput> output_;
  std::shared_ptr<arrow::io::OutputStream> file_;
  std::shared_ptr<arrow::Schema> stored_;
  std::shared_ptr<arrow::ipc::RecordBatchWriter> writer_;
};

Status WriteTable(Destination destination, const std::shared_ptr<arrow::Table>& table,
                  Execution& execution);

/// Gives the next table of rows, or null at the end.
using TableSupplier = std::function<Result<std::shared_ptr<arrow::Table>>()>;

/// Writes all that `next` gives, and returns the number of rows.
Result<int64_t> WriteTables(const Destination& destination,
                            const std::shared_ptr<arrow::Schema>& schema, const TableSupplier& next,
                            Execution& execution);

}  // namespace featurewell
