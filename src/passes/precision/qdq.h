// Turning the literal spelling of a quantized model into integer products. ops/quantize.h lists the patterns.
#pragma once

#include "passes/rewriter.h"

namespace sampan::ir {

const Rules& quantizing_rules();

/// Applies those rules, then makes a float constant of each `dequantize` of constants that is left.
void use_integers(Graph& graph, const RuleFilter& is_allowed);

/// Whether a scale or zero point has one entry, or one for each position along `axis`, which counts from the end.
bool varies_only_along(Value part, int axis);
/// Whether a Quantize or Dequantize node converts between float32 and bytes, on one grid.
bool has_one_byte_grid(const Node& node);

}  // namespace sampan::ir
