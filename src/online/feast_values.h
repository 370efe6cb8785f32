#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "model/dtype.h"
#include "model/loose_value.h"

// Feast's protobuf message `Value`. A null is no bytes at all. Times are whole seconds.

namespace featurewell {

/// Encodes values of one type.
class FeastEncoder {
 public:
  /// Typed lists have no nulls. A list of `Value`s can, but Feast cannot read one back from a
  /// store.
  enum class NullElements : uint8_t { kRefused, kAsListOfValues };

  /// `dtype` must outlive it.
  explicit FeastEncoder(const DType& dtype, NullElements nulls = NullElements::kRefused);

  /// Fails for what the message cannot hold.
  Status Append(const arrow::Array& array, int64_t row, std::string& out) const;
  Result<std::string> Encode(const arrow::Array& array, int64_t row) const;

 private:
  Status AppendList(const arrow::Array& array, int64_t row, std::string& out) const;
  Status AppendBody(const arrow::Array& array, int64_t row, std::string& out) const;
  Status AppendEntries(const arrow::Array& array, int64_t row, std::string& out) const;

  const DType* dtype_;
  const DType* element_;  ///< The same, unless that is a list or a set.
  NullElements nulls_;
  size_t kind_;
};

/// It points into `bytes`, and throws if those are no `Value`, nest too deeply or hold more values
/// than are left.
LooseValue ParseFeastValue(std::string_view bytes, int64_t& values_left);

/// `type` is what `ResolveType` gives when nothing is known of the source.
Result<ArrayPtr> DecodeFeastValues(std::span<const std::string_view> values, const TypePtr& type);

}  // namespace featurewell
