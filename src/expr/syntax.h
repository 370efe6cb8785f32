#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/type_fwd.h>

#include "model/arrays.h"

namespace featurewell::expr {

/// An expression as written, with operators and SQL's special forms turned into calls.
struct Syntax {
  enum class Kind : uint8_t { kName, kConstant, kCall, kCast };
  using Ptr = std::shared_ptr<const Syntax>;

  Kind kind{};
  size_t position = 0;            ///< In bytes from the start of the text.
  std::vector<std::string> path;  ///< Of a name: its dotted parts, in the letter case written.
  std::shared_ptr<arrow::Scalar> constant;
  std::string function;
  TypePtr type;  ///< Of a cast.
  /// Shared where one form stands for several, as BETWEEN does for two comparisons.
  std::vector<Ptr> arguments;
};

/// The name that `now()` and `current_timestamp` parse to.
inline constexpr std::string_view kNow = "now()";

/// Reads one scalar expression by PostgreSQL's grammar.
Result<Syntax::Ptr> Parse(const std::string& text);

}  // namespace featurewell::expr
