#pragma once

#include <cstdint>
#include <limits>
#include <list>
#include <memory>
#include <string>
#include <string_view>

#include "model/dtype.h"
#include "model/loose_value.h"

namespace featurewell {

/// JSON that may come from anyone. Objects keep their order, and an integer that 64 bits cannot
/// hold is text. NaN and Infinity may be bare, as Python writes them.
struct LooseJson {
  /// Past either limit it stops at once, with a failure of the kind `kTooLarge`.
  static Result<LooseJson> Parse(std::string_view json, int most_levels,
                                 int64_t most_values = std::numeric_limits<int64_t>::max());

  /// The same for one of many: it reuses the memory of `root`, whose strings then point into
  /// `texts`. That has room for one byte more than `json`.
  static Status ParseInto(LooseValue& root, std::string_view json, char* texts, int most_levels,
                          int64_t most_values);

  LooseValue root;
  std::unique_ptr<char[]> texts;  ///< What its strings point into.
};

/// Reads what JSON has no kind for, by the declared type. Values may then point into it.
class JsonInterpreter {
 public:
  /// `declared` may be null.
  Status Interpret(LooseValue& value, const DType* declared);

 private:
  Status InterpretText(std::string_view text, std::string_view type, LooseValue& value);

  std::list<std::string> decoded_;
};

/// Plain strings of JSON objects, as values of `type`.
Result<ArrayPtr> ParseJson(const arrow::Array& strings, const TypePtr& type);

}  // namespace featurewell
