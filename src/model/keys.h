#pragma once

#include <cstdint>
#include <optional>

#include "model/arrays.h"

namespace featurewell {

/// The form in which two key columns compare exactly.
enum class KeyEncoding : uint8_t {
  kWord,   ///< An int64 or int32 array: integers, whole floats and booleans.
  kWide,   ///< A binary array of 128-bit integers: times, decimals, and uint64 against signed.
  kBytes,  ///< A binary array: strings or bytes.
};

/// How keys of these two types compare; none if they cannot be equal or cannot be keys.
std::optional<KeyEncoding> CommonKeyEncoding(const TypePtr& left, const TypePtr& right);

/// `array` in `encoding`. NaN, which pandas uses for a missing id, becomes null. A float that is
/// not whole, or too large to be an exact id, is an error.
Result<ArrayPtr> EncodeKeys(const ArrayPtr& array, KeyEncoding encoding);

}  // namespace featurewell
