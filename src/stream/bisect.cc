#include "stream/bisect.h"

#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/table.h>

#include "runtime/array_builders.h"

namespace featurewell::stream {

Status Bisect(int64_t first, int64_t count, const std::function<Status(int64_t, int64_t)>& attempt,
              const std::function<Status(int64_t, const Status&)>& reject) {
  Status outcome = Catching([&] { return attempt(first, count); });
  if (outcome.ok() || outcome.IsOutOfMemory() || outcome.IsCancelled() || count == 0) {
    return outcome;
  }
  if (count == 1) return reject(first, outcome);
  ARROW_RETURN_NOT_OK(Bisect(first, count / 2, attempt, reject));
  return Bisect(first + (count / 2), count - (count / 2), attempt, reject);
}

Result<TablePtr> KeepRows(const TablePtr& rows, const std::function<bool(int64_t)>& is_kept) {
  const arrow::BooleanArray flags(
      rows->num_rows(), MakeBitmap(static_cast<size_t>(rows->num_rows()),
                                   [&](size_t row) { return is_kept(static_cast<int64_t>(row)); }));
  if (flags.true_count() == rows->num_rows()) return rows;
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum kept, arrow::compute::Filter(rows, flags));
  return kept.table();
}

}  // namespace featurewell::stream
