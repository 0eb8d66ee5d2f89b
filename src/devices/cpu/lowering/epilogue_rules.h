// Fusing elementwise ops into the kernel that computes their operand.
#pragma once

#include "passes/rewriter.h"

namespace sampan::cpu {

/// Whether the value is a float from a kernel that can take more steps: one on floats, or one on bytes.
bool has_float_epilogue(ir::Value value);
bool has_integer_epilogue(ir::Value value);

/// Adds the rules that give steps to whatever matches `head`. That is a value as above, or one that dequantizes what
/// such a kernel has quantized.
void add_epilogue_rules(ir::Rules& rules, const ir::Pattern& head);

/// The sum of two arrays that are dequantized on stored grids, as one op that can take more steps.
ir::Value sum_of_bytes(ir::Value x, ir::Value y);

}  // namespace sampan::cpu
