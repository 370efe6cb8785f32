#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "model/arrays.h"

namespace featurewell {

/// The form in which aggregates hold the values of a column: as 64-bit words or as bytes.
/// Integer words and bytes order as the values do.
class Cells {
 public:
  enum class Kind : uint8_t { kNone, kInteger, kFloat, kBytes };

  /// For when only the presence of a value matters.
  Cells() = default;

  /// Cells from which `Decode` gives the values back. `kNone` if `type` has no such form.
  static Cells Exact(const TypePtr& type);

  /// Cells of the numbers, or lists of numbers, that the values stand for; else `kNone`.
  static Cells Numeric(const TypePtr& type);

  Kind kind() const { return kind_; }
  bool is_list() const { return type_->num_fields() > 0; }

  /// The type that `Decode` gives.
  const TypePtr& type() const { return type_; }

  /// An int64 array of words or a binary array, with the nulls of `values`.
  Result<ArrayPtr> Encode(const ArrayPtr& values) const;
  Result<ArrayPtr> Decode(const ArrayPtr& cells) const;

  /// Whether both make the same cells of one column.
  bool EncodesLike(const Cells& other) const;

 private:
  Cells(Kind kind, TypePtr type) : kind_(kind), type_(std::move(type)) {}

  Kind kind_ = Kind::kNone;
  TypePtr type_ = arrow::null();
};

/// Cells as an array that `Cells::Decode` takes.
Result<ArrayPtr> ArrayOfCells(std::span<const int64_t> words);
Result<ArrayPtr> ArrayOfCells(std::span<const std::string_view> bytes);

}  // namespace featurewell
