#include "server/log_rows.h"

#include <algorithm>
#include <set>
#include <utility>

#include <arrow/table.h>

#include "model/conform.h"

namespace featurewell::server {
namespace {

const TypePtr kTimeType = arrow::timestamp(TimeUnit::MICRO, "UTC");

/// Nothing has checked a column of the request that no feature needs.
bool IsNeeded(const OnlineResponse::Column& given, const OnlineResponse& response) {
  return std::ranges::any_of(*response.columns, [&](const OnlineResponse::Column& column) {
    return !column.is_key && std::ranges::count(column.needs, given.needs.front()) > 0;
  });
}

class RowsBuilder {
 public:
  explicit RowsBuilder(std::span<const LogEntry> entries) : entries_(entries) {}

  /// `append(entry, builder)` adds the entry's rows.
  template <typename Builder>
  Status Add(const std::string& name, const TypePtr& type, const auto& append) {
    Builder builder(type, arrow::default_memory_pool());
    for (const LogEntry& entry : entries_) ARROW_RETURN_NOT_OK(append(entry, builder));
    fields_.push_back(arrow::field(name, type));
    return builder.Finish(&columns_.emplace_back());
  }

  /// `of(entry)` is the value of all its rows.
  template <typename Builder>
  Status AddRepeated(const std::string& name, const TypePtr& type, const auto& of) {
    return Add<Builder>(name, type, [&](const LogEntry& entry, Builder& builder) {
      const auto value = of(entry);
      for (int64_t row = 0; row < entry.response->rows; ++row) {
        ARROW_RETURN_NOT_OK(builder.Append(value));
      }
      return Status::OK();
    });
  }

  Status AddValues(const std::string& name, size_t array, const TypePtr& type) {
    arrow::ArrayVector pieces;
    for (const LogEntry& entry : entries_) {
      std::ranges::copy(entry.response->arrays[array]->chunks(), std::back_inserter(pieces));
    }
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr whole, Joined(arrow::ChunkedArray(std::move(pieces))));
    fields_.push_back(arrow::field(name, type));
    return Conform(whole, type).Value(&columns_.emplace_back());
  }

  Status AddFeature(size_t i) {
    const OnlineResponse& first = *entries_[0].response;
    const OnlineResponse::Column& column = first.column(i);
    const std::string name = column.use + "__" + column.feature;
    ARROW_RETURN_NOT_OK(AddValues(name, column.values, first.values(i)->type()));
    ARROW_RETURN_NOT_OK(Add<arrow::TimestampBuilder>(
        name + "__timestamp", kTimeType, [i](const LogEntry& entry, auto& builder) {
          return builder.AppendValues(entry.response->EventMicros(i));
        }));
    return Add<arrow::Int32Builder>(
        name + "__status", arrow::int32(), [i](const LogEntry& entry, auto& builder) {
          const std::vector<ValueStatus> statuses = entry.response->Statuses(i);
          const auto* numbers = reinterpret_cast<const uint8_t*>(statuses.data());
          return builder.AppendValues(numbers, numbers + statuses.size());
        });
  }

  TablePtr Finish() && { return arrow::Table::Make(arrow::schema(std::move(fields_)), columns_); }

 private:
  std::span<const LogEntry> entries_;
  arrow::FieldVector fields_;
  arrow::ArrayVector columns_;
};

}  // namespace

Result<TablePtr> LogRows(std::span<const LogEntry> entries) {
  const OnlineResponse& first = *entries[0].response;
  RowsBuilder rows(entries);
  ARROW_RETURN_NOT_OK(rows.AddRepeated<arrow::StringBuilder>(
      "__request_id", arrow::utf8(),
      [](const LogEntry& entry) { return std::string_view(entry.request_id); }));
  ARROW_RETURN_NOT_OK(rows.AddRepeated<arrow::TimestampBuilder>(
      "__log_timestamp", kTimeType, [](const LogEntry& entry) { return entry.time_us; }));
  ARROW_RETURN_NOT_OK(rows.AddRepeated<arrow::BooleanBuilder>(
      "__degraded", arrow::boolean(),
      [](const LogEntry& entry) { return entry.response->is_degraded(); }));
  // Requests give these in any type that converts, and the files of a log must agree.
  for (const OnlineResponse::Column& field : *first.request_fields) {
    if (!IsNeeded(field, first)) continue;
    const TypePtr& given = first.arrays[field.values]->type();
    ARROW_RETURN_NOT_OK(rows.AddValues(field.name, field.values, ResolveType(field.dtype, given)));
  }
  std::set<std::string> uses;
  for (size_t i = 0; i < first.size(); ++i) {
    const OnlineResponse::Column& column = first.column(i);
    if (column.is_key) {
      if (!IsNeeded(column, first)) continue;
      const TypePtr& given = first.values(i)->type();
      ARROW_RETURN_NOT_OK(rows.AddValues(column.name, column.values,
                                         arrow::is_floating(given->id()) ? arrow::int64() : given));
      continue;
    }
    if (uses.insert(column.use).second) {
      ARROW_RETURN_NOT_OK(rows.AddRepeated<arrow::Int64Builder>(
          "__" + column.use + "__version", arrow::int64(), [&](const LogEntry& entry) {
            return entry.response->matches[column.steps.front()].version;
          }));
    }
    ARROW_RETURN_NOT_OK(rows.AddFeature(i));
  }
  return std::move(rows).Finish();
}

}  // namespace featurewell::server
