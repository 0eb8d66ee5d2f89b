// Computing float16 models in float32.
#pragma once

#include "graph/graph.h"

namespace sampan::ir {

/// Moves all arithmetic on float16 to float32, at any depth. The inputs and outputs keep their dtypes. Beside the
/// outputs, the only rounding that stays is that of a model's own cast whose result is used as it is: one that reaches
/// another of its casts, a branch, a loop or an array through ops that only move elements. A cast that feeds arithmetic
/// merely says which type to compute in, which is how converters and ONNX Runtime take it.
void widen_float16(Graph& graph);

}  // namespace sampan::ir
