#include "online/response.h"

#include <algorithm>
#include <span>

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
  std::vector<ValueStatus> statuses(static_cast<size_t>(rows), ValueStatus::kPresent);
  if (step && rows > 0) {
    const Matches& own = matches[*step];
    const std::span<const Matches::Match> of_keys = own.of_keys;
    std::ranges::transform(*own.key_of_rows, statuses.begin(), [of_keys](size_t key) {
      return of_keys[std::min(key, of_keys.size() - 1)].status;
    });
  }
  std::span rest(statuses);
  for (const ArrayPtr& piece : arrays[column(i).before_default]->chunks()) {
    const std::span own = rest.first(static_cast<size_t>(piece->length()));
    rest = rest.subspan(own.size());
    for (size_t row = 0, end = piece->ComputeLogicalNullCount() > 0 ? own.size() : 0; row < end;
         ++row) {
      const bool is_null = piece->IsNull(static_cast<int64_t>(row));
      if (is_null && own[row] == ValueStatus::kPresent) own[row] = ValueStatus::kNullValue;
    }
  }
  return statuses;
}

std::vector<int64_t> OnlineResponse::EventMicros(size_t i) const {
  const std::optional<size_t>& step = column(i).step;
  std::vector<int64_t> times(static_cast<size_t>(rows));
  for (size_t row = 0; step && row < times.size(); ++row) {
    const Matches::Match& match = matches[*step].At(row);
    times[row] = ClampToInt64((Nanos{match.seconds} * 1'000'000) + (match.nanos / kNanosPerMicro));
  }
  return times;
}

bool OnlineResponse::IsShared(size_t i) const {
  return std::ranges::all_of(column(i).needs, [&](size_t given) { return is_single[given]; });
}

std::string_view OnlineResponse::FallbackOf(size_t i) const {
  std::string_view worst;
  for (const size_t step : column(i).steps) {
    if (worst.empty() || matches[step].is_lacking()) worst = matches[step].fallback;
  }
  return worst;
}

bool OnlineResponse::is_degraded() const {
  return std::ranges::any_of(matches, [](const Matches& each) { return !each.fallback.empty(); });
}

StringMap OnlineResponse::Fallbacks() const {
  StringMap fallbacks;
  if (!is_degraded()) return fallbacks;
  for (size_t i = 0; i < size(); ++i) {
    if (const auto fallback = FallbackOf(i); !fallback.empty()) {
      fallbacks[column(i).name] = fallback;
    }
  }
  return fallbacks;
}

std::map<std::string, int64_t> OnlineResponse::Versions() const {
  std::map<std::string, int64_t> versions;
  for (const Column& each : *columns) {
    const int64_t number = each.steps.empty() ? 0 : matches[each.steps.front()].version;
    if (number != 0) versions[each.view] = number;
  }
  return versions;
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
