#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "model/arrays.h"

// The engine takes rows all or none, and a stream must go on without only the bad ones.

namespace featurewell::stream {

/// Calls `attempt` on `count` rows from `first` and, where it fails, on each half of them in turn,
/// until `reject` gets a single row.
Status Bisect(int64_t first, int64_t count, const std::function<Status(int64_t, int64_t)>& attempt,
              const std::function<Status(int64_t row, const Status& why)>& reject);

Result<TablePtr> KeepRows(const TablePtr& rows, const std::function<bool(int64_t row)>& is_kept);

}  // namespace featurewell::stream
