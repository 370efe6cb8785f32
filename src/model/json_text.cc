#include "model/json_text.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include <arrow/util/base64.h>
#include <fmt/compile.h>

#include "model/conform.h"
#include "model/json.h"
#include "model/rfc3339.h"

namespace featurewell {
namespace {

using arrow::Type;

template <typename Array>
const Array& As(const arrow::Array& array) {
  return static_cast<const Array&>(array);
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
    return AppendJsonItems(out, "{}", array.num_fields(), [&](int64_t i) {
      AppendJsonString(out, array.type()->field(static_cast<int>(i))->name());
      out.push_back(':');
      AppendValue(out, *As<arrow::StructArray>(array).field(static_cast<int>(i)), row, false);
    });
  }
  const auto& lists = As<arrow::ListArray>(array);
  const bool is_map = array.type_id() == Type::MAP;
  const arrow::Array& values = is_map ? *As<arrow::MapArray>(array).items() : *lists.values();
  AppendJsonItems(out, is_map ? "{}" : "[]", lists.value_length(row), [&](int64_t i) {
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
      return AppendJsonString(out, As<arrow::StringArray>(array).GetView(row));
    case Type::BINARY:
      return AppendJsonString(
          out, arrow::util::base64_encode(As<arrow::BinaryArray>(array).GetView(row)));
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

}  // namespace

void AppendJsonString(std::string& out, std::string_view text) {
  const auto needs_escape = [](char c) {
    return c == '"' || c == '\\' || static_cast<uint8_t>(c) < ' ';
  };
  if (std::ranges::any_of(text, needs_escape)) {
    out += Dump(text);
    return;
  }
  (out += '"').append(text).push_back('"');
}

Result<JsonColumn> JsonColumn::Of(const ArrayPtr& values, bool is_zoned) {
  JsonColumn column;
  column.is_zoned_ = is_zoned;
  ARROW_ASSIGN_OR_RAISE(column.values_, Conform(values, TypeInJson(values->type())));
  return column;
}

void JsonColumn::AppendRow(std::string& out, int64_t row) const {
  AppendValue(out, *values_, row, is_zoned_);
}

void JsonColumn::AppendAsList(std::string& out) const {
  AppendJsonItems(out, "[]", values_->length(), [&](int64_t row) { AppendRow(out, row); });
}

}  // namespace featurewell
