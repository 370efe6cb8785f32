#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <arrow/builder.h>
#include <arrow/datum.h>
#include <arrow/util/bit_util.h>

#include "model/arrays.h"

// Turns a C++ function of one row's values into a function of columns. A null argument gives null
// without a call.

namespace featurewell::expr {

/// Arrays of one length, and scalars that stand for a value in each row. At least one is an array.
using Arguments = std::vector<arrow::Datum>;

int64_t RowsOf(const Arguments& arguments);
Result<ArrayPtr> Broadcast(const arrow::Datum& argument, int64_t rows);

/// Stops a row's function, and with it the expression.
template <typename... Args>
[[noreturn]] void Refuse(const Args&... reason) {
  throw std::domain_error(Concat(reason...));
}

/// A list of floats. It is valid until its column gives the next.
struct Vector {
  std::span<const double> values;
  bool has_null = false;
};

/// An argument's values, row by row, also where it is a scalar.
class ColumnBase {
 public:
  explicit ColumnBase(const arrow::Datum& argument);

  bool IsValid(int64_t row) const {
    return validity_ == nullptr || arrow::bit_util::GetBit(validity_, offset_ + PlaceOf(row));
  }

 protected:
  const arrow::Array& array() const { return *array_; }
  int64_t PlaceOf(int64_t row) const { return row * step_; }

 private:
  ArrayPtr array_;
  int64_t step_;
  int64_t offset_;
  const uint8_t* validity_;
};

template <typename T>
class Column : public ColumnBase {
 public:
  using ColumnBase::ColumnBase;
  T operator[](int64_t row) const { return values_[PlaceOf(row)]; }

 private:
  const T* values_ = array().data()->template GetValues<T>(1);
};

template <>
class Column<bool> : public ColumnBase {
 public:
  using ColumnBase::ColumnBase;
  bool operator[](int64_t row) const {
    return static_cast<const arrow::BooleanArray&>(array()).Value(PlaceOf(row));
  }
};

template <>
class Column<std::string_view> : public ColumnBase {
 public:
  using ColumnBase::ColumnBase;
  std::string_view operator[](int64_t row) const {
    return static_cast<const arrow::BinaryArray&>(array()).GetView(PlaceOf(row));
  }
};

/// Of lists of float64 or, since embeddings are too large to widen all at once, of float32.
template <>
class Column<Vector> : public ColumnBase {
 public:
  using ColumnBase::ColumnBase;
  Vector operator[](int64_t row) const;

 private:
  mutable std::vector<double> widened_;
};

/// The Arrow side of what a row's function returns. An empty optional is null.
template <typename T>
struct Returned : arrow::CTypeTraits<T> {};
template <>
struct Returned<std::string_view> : arrow::CTypeTraits<std::string> {};
template <typename T>
struct Returned<std::optional<T>> : Returned<T> {};

template <typename Body, typename Out, typename... In>
Result<ArrayPtr> MapRowsAs(const Body& body, const Arguments& arguments,
                           const std::function<Out(In...)>* /*signature*/) {
  const auto columns = [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::tuple(Column<std::decay_t<In>>(arguments[kIndex])...);
  }(std::index_sequence_for<In...>());
  const int64_t rows = RowsOf(arguments);
  typename Returned<Out>::BuilderType builder;
  ARROW_RETURN_NOT_OK(builder.Reserve(rows));
  for (int64_t row = 0; row < rows; ++row) {
    const auto result = std::apply(
        [&](const auto&... column) {
          using Optional = decltype(std::optional(body(column[row]...)));
          return (column.IsValid(row) && ...) ? Optional(body(column[row]...)) : Optional();
        },
        columns);
    if (!result) {
      builder.UnsafeAppendNull();
    } else if constexpr (std::is_arithmetic_v<typename decltype(result)::value_type>) {
      builder.UnsafeAppend(*result);
    } else {
      ARROW_RETURN_NOT_OK(builder.Append(*result));
    }
  }
  return builder.Finish();
}

template <typename Body>
using SignatureOf = decltype(std::function(std::declval<Body>()));

/// `body` takes int64_t (or the ticks of a time), double, bool, string_view or Vector.
template <typename Body>
Result<ArrayPtr> MapRows(const Body& body, const Arguments& arguments) {
  return MapRowsAs(body, arguments, static_cast<const SignatureOf<Body>*>(nullptr));
}

}  // namespace featurewell::expr
