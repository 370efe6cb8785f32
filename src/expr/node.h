#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "expr/function.h"
#include "expr/mistake.h"

namespace featurewell::expr {

/// A checked expression: an input, a constant, or a call whose arguments have the right types.
struct Node {
  TypePtr type;
  size_t position = 0;
  std::optional<size_t> input;
  arrow::Datum constant;
  Kernel kernel;
  std::vector<Node> arguments;
  std::vector<size_t> options;  ///< The arguments that `kernel` takes as scalars.
  Laziness laziness = Laziness::kNone;
};

/// Calls the node's kernel on these values of its arguments. Throws `Mistake`.
arrow::Datum Invoke(const Node& node, Arguments arguments, int64_t rows);

/// The node's value in each of `rows`; a scalar if it is constant. Throws `Mistake`, but only for a
/// row that needs the failing part: a CASE guards its branches, and `needed` guards the whole.
arrow::Datum Evaluate(const Node& node, const arrow::ArrayVector& inputs, int64_t rows,
                      const ArrayPtr& needed);

}  // namespace featurewell::expr
