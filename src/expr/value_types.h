#pragma once

#include <string>
#include <string_view>

#include "model/arrays.h"

namespace featurewell::expr {

/// The type in which operators see values of `type`: int64, float64, string, binary, date32,
/// timestamps and durations of microseconds or nanoseconds, and lists and maps of those.
TypePtr Widened(const TypePtr& type);

/// The widened type that holds values of both widened types; null if there is none.
TypePtr Unified(const TypePtr& one, const TypePtr& other);

/// `array` in a type that `Widened` or `Unified` gave for it.
Result<ArrayPtr> Widen(const ArrayPtr& array, const TypePtr& type);

/// Whether SQL's CAST goes from a widened type to `to`.
bool CanCast(const TypePtr& from, const TypePtr& to);

/// SQL's CAST of an array of a widened type. A value that does not fit is an error that shows it.
Result<ArrayPtr> CastTo(const ArrayPtr& array, const TypePtr& type);

/// The type that CAST knows by this name; null if there is none.
TypePtr TypeNamed(std::string_view name);

/// As messages call it: "integer", "list of text".
std::string NameOf(const arrow::DataType& type);

std::string Lowered(std::string_view text);

}  // namespace featurewell::expr
