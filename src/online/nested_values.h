#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "model/arrays.h"

// The stored form of one list, map or struct. It is laid out by column, like Arrow, so that an
// embedding is one copy.

namespace featurewell {

/// Whether values of the type can be stored at all.
bool HasStoredForm(const arrow::DataType& type);

/// Appends the value in `row`.
void AppendNested(const arrow::ArraySpan& array, int64_t row, std::string& out);

/// An empty value stands for null. Throws std::invalid_argument for damaged ones.
Result<std::shared_ptr<arrow::ArrayData>> ReadNested(const TypePtr& type,
                                                     std::span<const std::string_view> values);

/// The type in whose layout the values lie.
const arrow::DataType& StorageOf(const arrow::DataType& type);

}  // namespace featurewell
