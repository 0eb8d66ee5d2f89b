#pragma once

#include "graph/graph.h"

namespace sampan::ir {

/// NumPy's einsum, with ellipses, diagonals, broadcasting and implicit results, as matrix products from left to right.
Value einsum(std::string_view equation, const std::vector<Value>& operands);

}  // namespace sampan::ir
