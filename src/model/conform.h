#pragma once

#include "model/arrays.h"

namespace featurewell {

/// `array` as values of `type`. Text is parsed, as JSON for a map or a struct, and a float64 is
/// rounded to a declared float32. Any other loss, such as an overflow or a dropped fraction, is an
/// error that shows the value.
Result<ArrayPtr> Conform(const ArrayPtr& array, const TypePtr& type);

/// Whether some values of `from` could conform to `to`.
bool CanConform(const TypePtr& from, const TypePtr& to);

/// The type that holds the values of both, for a column whose files differ.
Result<TypePtr> CommonType(const TypePtr& left, const TypePtr& right);

}  // namespace featurewell
