#pragma once

#include <string>

#include "model/arrays.h"

namespace featurewell {

/// Finds the type of a column that was stored as bare text, from all of its values.
/// It picks a type only if no value loses anything by it: "007" and a 20-digit id stay strings.
class TextTypeGuess {
 public:
  /// Narrows the guess by an array of plain strings.
  void Observe(const arrow::Array& strings);
  void Merge(const TextTypeGuess& other);

  /// Null, int64, float64, bool, date32, a UTC timestamp or, failing those, string.
  TypePtr type() const;

  /// If every value is a number, but some only as a spreadsheet shows it ("1.234,5"): one of those.
  std::string DisplayedNumber() const;

 private:
  std::string displayed_number_;
  unsigned ruled_out_ = 0;
  bool saw_text_ = false;
  bool saw_value_ = false;
};

/// Reads plain `strings` on their way to `type`: as the widest integer, float or time of its
/// family, for `Conform` to narrow. Missing marks such as "NA" become null; "NaN" does not. Where
/// `type` is no number, boolean or time, the strings come back as they are.
Result<ArrayPtr> ParseText(const ArrayPtr& strings, const TypePtr& type);

/// The error for a value, as `ShowValue` gives it, that `type` cannot hold.
Status DoesNotFit(std::string_view shown, const arrow::DataType& type);

}  // namespace featurewell
