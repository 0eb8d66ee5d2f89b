// Constant folding, which happens whenever a node is added.
#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

namespace sampan::ir {

/// The results of `op`, whose inferred types are `results`, if they can be computed now and are worth storing.
/// Arithmetic on float16 is done, and its results are given, in float32.
std::optional<std::vector<Tensor>> fold(const Op& op, const std::vector<Value>& operands,
                                        const std::vector<Type>& results);

}  // namespace sampan::ir
