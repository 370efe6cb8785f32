#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <string_view>

#include "model/loose_value.h"

namespace featurewell {

/// JSON that may come from anyone. Objects keep their order, and an integer that 64 bits cannot
/// hold is text.
struct LooseJson {
  /// Past either limit it stops at once, with a failure of the kind `kTooLarge`.
  static Result<LooseJson> Parse(std::string_view json, int most_levels,
                                 int64_t most_values = std::numeric_limits<int64_t>::max());

  LooseValue root;
  std::unique_ptr<char[]> texts;  ///< What its strings point into.
};

/// Plain strings of JSON objects, as values of `type`.
Result<ArrayPtr> ParseJson(const arrow::Array& strings, const TypePtr& type);

}  // namespace featurewell
