#include "model/arrays.h"

#include <algorithm>
#include <array>

#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/compute/initialize.h>
#include <arrow/scalar.h>

namespace featurewell {
namespace {

std::shared_ptr<arrow::Field> PlainField(const std::shared_ptr<arrow::Field>& field) {
  return field->WithType(PlainType(field->type()));
}

}  // namespace

TypePtr PlainType(const TypePtr& type) {
  switch (type->id()) {
    case arrow::Type::DICTIONARY:
      return PlainType(static_cast<const arrow::DictionaryType&>(*type).value_type());
    case arrow::Type::RUN_END_ENCODED:
      return PlainType(static_cast<const arrow::RunEndEncodedType&>(*type).value_type());
    case arrow::Type::STRING_VIEW:
      return arrow::large_utf8();
    case arrow::Type::BINARY_VIEW:
      return arrow::large_binary();
    case arrow::Type::LIST:
      return arrow::list(PlainField(type->field(0)));
    case arrow::Type::LARGE_LIST:
      return arrow::large_list(PlainField(type->field(0)));
    case arrow::Type::FIXED_SIZE_LIST:
      return arrow::fixed_size_list(
          PlainField(type->field(0)),
          static_cast<const arrow::FixedSizeListType&>(*type).list_size());
    case arrow::Type::MAP:
      return std::make_shared<arrow::MapType>(
          PlainField(type->field(0)), static_cast<const arrow::MapType&>(*type).keys_sorted());
    case arrow::Type::STRUCT: {
      arrow::FieldVector members = type->fields();
      std::ranges::transform(members, members.begin(), PlainField);
      return arrow::struct_(members);
    }
    default:
      return type;
  }
}

Result<ArrayPtr> Decode(const ArrayPtr& array) {
  switch (array->type_id()) {
    case arrow::Type::DICTIONARY: {
      const auto& encoded = static_cast<const arrow::DictionaryArray&>(*array);
      ARROW_ASSIGN_OR_RAISE(auto entries, Decode(encoded.dictionary()));
      return arrow::compute::Take(*entries, *encoded.indices());
    }
    case arrow::Type::RUN_END_ENCODED: {
      ARROW_RETURN_NOT_OK(arrow::compute::Initialize());
      ARROW_ASSIGN_OR_RAISE(auto values, arrow::compute::RunEndDecode(array));
      return Decode(values.make_array());
    }
    default: {
      const TypePtr plain = PlainType(array->type());
      return plain->Equals(*array->type()) ? array : arrow::compute::Cast(*array, plain);
    }
  }
}

bool IsText(const TypePtr& type) { return arrow::is_string(PlainType(type)->id()); }

Result<ArrayPtr> ConvertValues(const ArrayPtr& array,
                               const std::function<Result<ArrayPtr>(const ArrayPtr&)>& convert) {
  if (array->type_id() == arrow::Type::DICTIONARY) {
    const auto& encoded = static_cast<const arrow::DictionaryArray&>(*array);
    if (encoded.dictionary()->length() < array->length()) {
      // A failure may come from an entry that no row uses, so only the rows can confirm it.
      const auto values = ConvertValues(encoded.dictionary(), convert);
      if (values.ok()) return arrow::compute::Take(**values, *encoded.indices());
    }
  }
  ARROW_ASSIGN_OR_RAISE(auto plain, Decode(array));
  return convert(plain);
}

std::string ShowValue(const arrow::Array& array, int64_t row) {
  auto value = array.GetScalar(row);
  if (value.ok() && array.type_id() == arrow::Type::DICTIONARY) {
    value = static_cast<const arrow::DictionaryScalar&>(**value).GetEncodedValue();
  }
  if (!value.ok()) return "a value";
  const std::string text = (*value)->ToString();
  return arrow::is_numeric((*value)->type->id()) || !(*value)->is_valid ? text : Quote(text);
}

std::string_view Trim(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

bool IsMissingMark(std::string_view text) {
  if (text.empty()) return true;
  if (text.back() >= '0' && text.back() <= '9') return false;
  constexpr std::array<std::string_view, 10> kMarks{"NA",   "N/A",  "n/a",  "#N/A", "<NA>",
                                                    "NULL", "null", "None", "\\N",  "NaT"};
  return std::ranges::find(kMarks, text) != kMarks.end();
}

}  // namespace featurewell
