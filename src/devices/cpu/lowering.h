// Rewriting a graph into the forms that this device's kernels run.
#pragma once

#include "passes/rewriter.h"

namespace sampan::cpu {

/// The rules that fuse ops into the endings of kernels.
const ir::Rules& lowering_rules();

/// Spells out what strides do for free, then applies the allowed `lowering_rules`.
void lower(ir::Graph& graph, const ir::RuleFilter& is_allowed);

}  // namespace sampan::cpu
