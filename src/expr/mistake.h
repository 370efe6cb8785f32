#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "model/error.h"

namespace featurewell::expr {

/// What is wrong at one place in an expression. Thrown within this folder, and never out of it.
struct Mistake {
  std::string problem;
  size_t position;  ///< In bytes from the start of the text.

  /// The problem and its place, with the line of `text` and a caret under it.
  Status In(std::string_view text, ErrorKind kind) const;
};

}  // namespace featurewell::expr
