#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "model/dtype.h"

// Feast's protobuf message `Value`. A null is no bytes at all. Times are whole seconds.

namespace featurewell {

/// Fails for what the message cannot hold, such as a null in a list.
Result<std::string> EncodeFeastValue(const arrow::Array& array, int64_t row, const DType& dtype);

/// `type` is what `ResolveType` gives when nothing is known of the source.
Result<ArrayPtr> DecodeFeastValues(std::span<const std::string_view> values, const TypePtr& type);

}  // namespace featurewell
