#include "server/json_answer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include <arrow/util/base64.h>
#include <fmt/compile.h>

#include "model/conform.h"
#include "model/json.h"
#include "server/rfc3339.h"

namespace featurewell::server {
namespace {

using arrow::Type;

template <typename Array>
const Array& As(const arrow::Array& array) {
  return static_cast<const Array&>(array);
}

void AppendString(std::string& out, std::string_view text) {
  const auto needs_escape = [](char c) {
    return c == '"' || c == '\\' || static_cast<uint8_t>(c) < ' ';
  };
  if (std::ranges::any_of(text, needs_escape)) {
    out += Dump(text);
    return;
  }
  (out += '"').append(text).push_back('"');
}

template <typename Number>
void AppendNumber(std::string& out, Number number) {
  std::array<char, 32> digits{};
  char* end = fmt::format_to(digits.data(), FMT_COMPILE("{}"), number);
  // Else a reader would take it for an integer.
  if (std::is_floating_point_v<Number> &&
      static_cast<double>(number) == std::trunc(static_cast<double>(number)) &&
      std::none_of(digits.begin(), end, [](char c) { return c == 'e'; })) {
    end = std::copy_n(".0", 2, end);
  }
  out.append(digits.data(), static_cast<size_t>(end - digits.data()));
}

void AppendReal(std::string& out, double number) {
  if (std::isfinite(number)) return AppendNumber(out, number);
  out += std::isnan(number) ? R"("NaN")" : number > 0 ? R"("Infinity")" : R"("-Infinity")";
}

/// Calls `append(i)` for each of `count` items, with commas between them.
void AppendItems(std::string& out, std::string_view brackets, int64_t count, const auto& append) {
  out.push_back(brackets[0]);
  for (int64_t i = 0; i < count; ++i) {
    if (i > 0) out.push_back(',');
    append(i);
  }
  out.push_back(brackets[1]);
}

/// One of the few types that `AppendValue` knows.
TypePtr TypeInJson(const TypePtr& stored) {
  TypePtr type = PlainType(stored);
  const Type::type id = type->id();
  if (id == Type::NA || id == Type::BOOL || id == Type::UINT64 || id == Type::INT32 ||
      id == Type::FLOAT || id == Type::TIMESTAMP) {
    return type;
  }
  if (arrow::is_integer(id)) return arrow::int64();
  if (arrow::is_floating(id)) return arrow::float64();
  if (id == Type::MAP) {
    return arrow::map(arrow::utf8(),
                      TypeInJson(static_cast<const arrow::MapType&>(*type).item_type()));
  }
  if (arrow::is_list_like(id)) return arrow::list(TypeInJson(type->field(0)->type()));
  if (id != Type::STRUCT) return InferDType(type).name == "Bytes" ? arrow::binary() : arrow::utf8();
  arrow::FieldVector members = type->fields();
  for (auto& member : members) member = member->WithType(TypeInJson(member->type()));
  return arrow::struct_(members);
}

void AppendValue(std::string& out, const arrow::Array& array, int64_t row, bool is_zoned);

void AppendNested(std::string& out, const arrow::Array& array, int64_t row, bool is_zoned) {
  if (array.type_id() == Type::STRUCT) {
    return AppendItems(out, "{}", array.num_fields(), [&](int64_t i) {
      AppendString(out, array.type()->field(static_cast<int>(i))->name());
      out.push_back(':');
      AppendValue(out, *As<arrow::StructArray>(array).field(static_cast<int>(i)), row, false);
    });
  }
  const auto& lists = As<arrow::ListArray>(array);
  const bool is_map = array.type_id() == Type::MAP;
  const arrow::Array& values = is_map ? *As<arrow::MapArray>(array).items() : *lists.values();
  AppendItems(out, is_map ? "{}" : "[]", lists.value_length(row), [&](int64_t i) {
    if (is_map) {
      AppendValue(out, *As<arrow::MapArray>(array).keys(), lists.value_offset(row) + i, false);
      out.push_back(':');
    }
    AppendValue(out, values, lists.value_offset(row) + i, is_zoned);
  });
}

void AppendValue(std::string& out, const arrow::Array& array, int64_t row, bool is_zoned) {
  if (array.IsNull(row)) {
    out += "null";
    return;
  }
  switch (array.type_id()) {
    case Type::BOOL:
      out += As<arrow::BooleanArray>(array).Value(row) ? "true" : "false";
      return;
    case Type::INT32:
      return AppendNumber(out, As<arrow::Int32Array>(array).Value(row));
    case Type::INT64:
      return AppendNumber(out, As<arrow::Int64Array>(array).Value(row));
    case Type::UINT64:
      return AppendNumber(out, As<arrow::UInt64Array>(array).Value(row));
    case Type::FLOAT:
      return AppendReal(out, As<arrow::FloatArray>(array).Value(row));
    case Type::DOUBLE:
      return AppendReal(out, As<arrow::DoubleArray>(array).Value(row));
    case Type::STRING:
      return AppendString(out, As<arrow::StringArray>(array).GetView(row));
    case Type::BINARY:
      return AppendString(out,
                          arrow::util::base64_encode(As<arrow::BinaryArray>(array).GetView(row)));
    case Type::TIMESTAMP: {
      const Nanos time = ToNanos(As<arrow::TimestampArray>(array).Value(row),
                                 static_cast<const arrow::TimestampType&>(*array.type()).unit());
      if (!is_zoned) {
        return AppendNumber(out, ClampToInt64(FloorDivideNanos(time, kNanosPerSecond)));
      }
      AppendRfc3339(out += '"', time);
      return out.push_back('"');
    }
    default:
      return AppendNested(out, array, row, is_zoned);
  }
}

Status AppendValues(std::string& out, const OnlineResponse& response, size_t column) {
  ARROW_ASSIGN_OR_RAISE(ArrayPtr values, Joined(*response.values(column)));
  ARROW_ASSIGN_OR_RAISE(values, Conform(values, TypeInJson(values->type())));
  const bool is_zoned = response.column(column).dtype.name == "ZonedTimestamp";
  AppendItems(out, "[]", response.rows,
              [&](int64_t row) { AppendValue(out, *values, row, is_zoned); });
  return Status::OK();
}

void AppendStatuses(std::string& out, const std::vector<ValueStatus>& statuses) {
  constexpr std::array<std::string_view, 5> kNames{
      R"("INVALID")", R"("PRESENT")", R"("NULL_VALUE")", R"("NOT_FOUND")", R"("OUTSIDE_MAX_AGE")"};
  AppendItems(out, "[]", std::ssize(statuses), [&](int64_t row) {
    out += kNames[static_cast<size_t>(statuses[static_cast<size_t>(row)])];
  });
}

/// `matches` is null for a column that has no rows of its own.
void AppendTimes(std::string& out, const Matches* matches, int64_t rows) {
  if (matches == nullptr) {
    return AppendItems(out, "[]", rows, [&](int64_t) { out += R"("1970-01-01T00:00:00Z")"; });
  }
  AppendItems(out, "[]", rows, [&](int64_t row) {
    const Matches::Match& match = matches->At(static_cast<size_t>(row));
    AppendRfc3339(out += '"', match.seconds, match.nanos);
    out.push_back('"');
  });
}

void AppendMetadata(std::string& out, const OnlineResponse& response, bool with_versions) {
  out += R"("metadata":{"feature_names":)";
  AppendItems(out, "[]", static_cast<int64_t>(response.size()),
              [&](int64_t i) { AppendString(out, response.column(static_cast<size_t>(i)).name); });
  if (with_versions) {
    Json versions = Json::array();
    for (const auto& [view, number] : response.Versions()) {
      versions.push_back({{"name", view}, {"version", number}});
    }
    out += R"(,"feature_view_metadata":)" + Dump(versions);
  }
  if (response.is_degraded()) out += R"(,"degraded":)" + Dump(response.Fallbacks());
  out += "}}";
}

}  // namespace

Result<std::string> JsonAnswer(const OnlineResponse& response, bool with_versions) {
  constexpr size_t kUsualValue = 56;
  constexpr size_t kUsualColumn = 96;
  std::string out;
  out.reserve(response.size() *
              (kUsualColumn + (static_cast<size_t>(response.rows) * kUsualValue)));
  out += R"({"results":[)";
  // The features of a view have the same times, and mostly the same statuses.
  std::vector<ValueStatus> last_statuses;
  std::string statuses_text;
  std::string times_text;
  for (size_t i = 0; i < response.size(); ++i) {
    out += i == 0 ? R"({"values":)" : R"(,{"values":)";
    const OnlineResponse::Column& column = response.column(i);
    ARROW_RETURN_NOT_OK(
        About("The feature", column.name, ErrorKind::kData, AppendValues(out, response, i)));
    if (std::vector<ValueStatus> own = response.Statuses(i); i == 0 || own != last_statuses) {
      last_statuses = std::move(own);
      AppendStatuses(statuses_text = R"(,"statuses":)", last_statuses);
    }
    if (i == 0 || column.step != response.column(i - 1).step) {
      AppendTimes(times_text = R"(,"event_timestamps":)",
                  column.step ? &response.matches[*column.step] : nullptr, response.rows);
    }
    out.append(statuses_text).append(times_text).push_back('}');
  }
  AppendMetadata(out += "],", response, with_versions);
  return out;
}

}  // namespace featurewell::server
