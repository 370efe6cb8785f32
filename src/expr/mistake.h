#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>

#include "model/error.h"

namespace featurewell::expr {

/// What is wrong at one place in an expression. Thrown within this folder, and never out of it.
class Mistake : public std::runtime_error {
 public:
  /// `position` is in bytes from the start of the text.
  Mistake(const std::string& problem, size_t position)
      : std::runtime_error(problem), position_(position) {}

  /// The problem and its place, with the line of `text` and a caret under it.
  Status In(std::string_view text, ErrorKind kind) const;

 private:
  size_t position_;
};

}  // namespace featurewell::expr
