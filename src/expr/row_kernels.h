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

/// A list of floats, whose elements may be null.
struct Vector {
  std::span<const double> values;
  const arrow::Array* elements;
  int64_t first;

  bool has_nulls() const { return elements->null_count() > 0; }
  bool IsNull(size_t i) const { return elements->IsNull(first + static_cast<int64_t>(i)); }
};

template <typename T>
class Column {
 public:
  explicit Column(const arrow::Datum& argument)
      : array_(argument.is_array() ? argument.make_array() : Broadcast(argument, 1).ValueOrDie()),
        step_(argument.is_array() ? 1 : 0),
        has_nulls_(array_->null_count() > 0) {
    if constexpr (std::is_same_v<T, Vector>) {
      elements_ = static_cast<const arrow::ListArray&>(*array_).values();
    }
  }

  bool IsValid(int64_t row) const { return !has_nulls_ || array_->IsValid(row * step_); }

  T operator[](int64_t row) const {
    const int64_t at = row * step_;
    if constexpr (std::is_same_v<T, std::string_view>) {
      return static_cast<const arrow::BinaryArray&>(*array_).GetView(at);
    } else if constexpr (std::is_same_v<T, bool>) {
      return static_cast<const arrow::BooleanArray&>(*array_).Value(at);
    } else if constexpr (std::is_same_v<T, Vector>) {
      const auto& lists = static_cast<const arrow::ListArray&>(*array_);
      const int64_t first = lists.value_offset(at);
      return {{elements_->data()->template GetValues<double>(1) + first,
               static_cast<size_t>(lists.value_length(at))},
              elements_.get(),
              first};
    } else {
      return array_->data()->template GetValues<T>(1)[at];
    }
  }

 private:
  ArrayPtr array_;
  int64_t step_;
  bool has_nulls_;
  ArrayPtr elements_;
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
