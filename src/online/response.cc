#include "online/response.h"

#include <algorithm>

#include <arrow/array/concatenate.h>
#include <arrow/record_batch.h>

namespace featurewell {

Result<ArrayPtr> Joined(const arrow::ChunkedArray& column) {
  if (column.num_chunks() == 1) return column.chunk(0);
  return column.num_chunks() == 0 ? arrow::MakeEmptyArray(column.type())
                                  : arrow::Concatenate(column.chunks());
}

std::vector<ValueStatus> OnlineResponse::Statuses(size_t i) const {
  const std::optional<size_t>& step = column(i).step;
  std::vector<ValueStatus> statuses;
  statuses.reserve(static_cast<size_t>(rows));
  for (const ArrayPtr& piece : arrays[column(i).before_default]->chunks()) {
    for (int64_t row = 0; row < piece->length(); ++row) {
      const ValueStatus found =
          step ? matches[*step].At(statuses.size()).status : ValueStatus::kPresent;
      const bool is_null = found == ValueStatus::kPresent && piece->IsNull(row);
      statuses.push_back(is_null ? ValueStatus::kNullValue : found);
    }
  }
  return statuses;
}

std::vector<Nanos> OnlineResponse::EventTimes(size_t i) const {
  const std::optional<size_t>& step = column(i).step;
  std::vector<Nanos> times(static_cast<size_t>(rows));
  for (size_t row = 0; step && row < times.size(); ++row) {
    const Matches::Match& match = matches[*step].At(row);
    times[row] = ToNanos(match.seconds, TimeUnit::SECOND) + match.nanos;
  }
  return times;
}

bool OnlineResponse::IsShared(size_t i) const {
  return std::ranges::all_of(column(i).needs, [&](size_t given) { return is_single[given]; });
}

Result<std::shared_ptr<arrow::RecordBatch>> OnlineResponse::ToBatch() const {
  arrow::FieldVector fields;
  arrow::ArrayVector whole;
  for (size_t i = 0; i < size(); ++i) {
    fields.push_back(arrow::field(column(i).name, values(i)->type()));
    ARROW_ASSIGN_OR_RAISE(whole.emplace_back(), Joined(*values(i)));
  }
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), rows, std::move(whole));
}

}  // namespace featurewell
