#pragma once

#include <string>
#include <vector>

#include "expr/node.h"

// Builds checked nodes. Whatever has only constants for arguments is computed at once.
// All of these throw `Mistake`.

namespace featurewell::expr {

/// Chooses among the overloads of `function`, and converts the arguments for it.
Node MakeCall(const std::string& function, std::vector<Node> arguments, size_t position);

Node MakeCast(Node value, const TypePtr& type, size_t position);

/// A call of `kernel` on one argument as it is.
Node MakeUnary(Kernel kernel, Node argument, size_t position);

}  // namespace featurewell::expr
