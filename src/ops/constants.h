// Small constants for code that builds graphs, and reading them back.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace sampan::ir {

/// A 0-D constant. The number is converted to `dtype`.
Value scalar(Graph& graph, DType dtype, double number);
inline Value scalar_like(Value x, double number) { return scalar(x.graph(), x.dtype(), number); }
/// An int64 vector.
Value integers(Graph& graph, const std::vector<int64_t>& numbers);

/// The number in a one-element constant of any rank.
std::optional<double> scalar_value(Value value);

}  // namespace sampan::ir
