#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <arrow/type_fwd.h>

#include "runtime/execution.h"

namespace featurewell {

struct Destination {
  /// The file or, with `partition`, the folder of all partitions.
  std::filesystem::path path;
  /// Hive's `name=value` folders, outermost first.
  std::vector<std::pair<std::string, std::string>> partition;
  /// "parquet" or "arrow"; empty to go by the extension.
  std::string format;
  bool overwrite = false;
};

/// The folder of a destination that has a `partition`.
std::filesystem::path FolderOf(const Destination& destination);

/// Gives the next table of rows, or null at the end.
using TableSupplier = std::function<Result<std::shared_ptr<arrow::Table>>()>;

/// Writes all that `next` gives, so that it appears whole or not at all, and returns the number of
/// rows. A column named like a partition must hold that partition's value, and is left to the
/// folder's name.
Result<int64_t> WriteTables(const Destination& destination,
                            const std::shared_ptr<arrow::Schema>& schema, const TableSupplier& next,
                            Execution& execution);

}  // namespace featurewell
