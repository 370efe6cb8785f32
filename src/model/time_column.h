#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/arrays.h"
#include "model/time.h"

namespace featurewell {

/// How to read a column as UTC times. A naive time is UTC, and a date is its midnight.
class TimeFormat {
 public:
  /// `spelling` is empty for timestamps, dates and ISO 8601 text; "s", "ms", "us" or "ns" for
  /// numbers since the epoch; or a strptime pattern. Typed timestamps and dates ignore it.
  explicit TimeFormat(std::string spelling = "");

  Status Validate() const;

  /// The unit that holds a column of `type` exactly. None for text with fractions of a second,
  /// where it depends on the values (see `HasNanoseconds`). Fails if `type` cannot hold times.
  Result<std::optional<TimeUnit>> UnitFor(const TypePtr& type) const;

  /// Whether times stored as `type` order as their stored values do.
  bool KeepsOrder(const TypePtr& type) const;

  /// `array` as a timestamp array of `unit`. A value that is no time, or that `unit` cannot hold
  /// exactly, is an error that shows it.
  Result<ArrayPtr> Read(const ArrayPtr& array, TimeUnit unit) const;

  /// One time, given as trimmed text; none if it does not have this format.
  std::optional<Nanos> Parse(std::string_view text) const;

 private:
  Result<ArrayPtr> ReadPlain(const ArrayPtr& array, TimeUnit unit) const;
  Result<ArrayPtr> ReadText(const arrow::Array& strings, TimeUnit unit) const;
  std::string Cure() const;

  std::string spelling_;
  std::optional<TimeUnit> epoch_unit_;
};

/// Whether some time in the text array has more than six digits after its decimal point.
Result<bool> HasNanoseconds(const ArrayPtr& array);

}  // namespace featurewell
