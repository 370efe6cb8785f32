#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/chunked_array.h>
#include <arrow/type.h>

#include "model/error.h"

namespace featurewell {

using ArrayPtr = std::shared_ptr<arrow::Array>;
using ColumnPtr = std::shared_ptr<arrow::ChunkedArray>;
using TablePtr = std::shared_ptr<arrow::Table>;
using TypePtr = std::shared_ptr<arrow::DataType>;

/// `type` without the encodings that change no value: dictionaries, runs and views.
TypePtr PlainType(const TypePtr& type);

/// The same values, of their `PlainType`.
Result<ArrayPtr> Decode(const ArrayPtr& array);

/// Whether `type` holds strings, in any encoding.
bool IsText(const TypePtr& type);

/// Applies `convert`, which maps a plain array value by value, to an array in any encoding.
/// A small dictionary is converted once instead of once for each row.
Result<ArrayPtr> ConvertValues(const ArrayPtr& array,
                               const std::function<Result<ArrayPtr>(const ArrayPtr&)>& convert);

/// What `convert` gives for each piece of `column`.
template <typename Convert>
Result<arrow::ArrayVector> ConvertPieces(const arrow::ChunkedArray& column,
                                         const Convert& convert) {
  arrow::ArrayVector pieces = column.chunks();
  for (ArrayPtr& piece : pieces) {
    ARROW_ASSIGN_OR_RAISE(piece, convert(piece));
  }
  return pieces;
}

/// Whether a row of a boolean array is true, and not null.
inline bool IsTrue(const arrow::Array& flags, int64_t row) {
  return flags.IsValid(row) && static_cast<const arrow::BooleanArray&>(flags).Value(row);
}

/// One value as an error message shows it.
std::string ShowValue(const arrow::Array& array, int64_t row);

/// Calls `body` with `array`, which holds plain strings, as its concrete class.
template <typename Body>
auto WithStrings(const arrow::Array& array, const Body& body) {
  if (array.type_id() == arrow::Type::LARGE_STRING) {
    return body(static_cast<const arrow::LargeStringArray&>(array));
  }
  return body(static_cast<const arrow::StringArray&>(array));
}

/// `text` without the white space around it.
std::string_view Trim(std::string_view text);

/// Whether `text` is how files spell a missing number or time: blank, "NA", "null" and the like.
bool IsMissingMark(std::string_view text);

/// Builds an array of `type` from plain `strings`. Nulls and missing marks become null; `parse`
/// gets every other value, trimmed, and returns a `Result` of the builder's value type.
template <typename Builder, typename Parse>
Result<ArrayPtr> ParseEach(const arrow::Array& strings, const TypePtr& type, const Parse& parse) {
  Builder builder(type, arrow::default_memory_pool());
  ARROW_RETURN_NOT_OK(builder.Reserve(strings.length()));
  ARROW_RETURN_NOT_OK(WithStrings(strings, [&](const auto& texts) {
    for (const std::optional<std::string_view> cell : texts) {
      const std::string_view text = Trim(cell.value_or(""));
      if (IsMissingMark(text)) {
        builder.UnsafeAppendNull();
        continue;
      }
      ARROW_ASSIGN_OR_RAISE(const auto value, parse(text));
      builder.UnsafeAppend(value);
    }
    return Status::OK();
  }));
  return builder.Finish();
}

}  // namespace featurewell
