// Rewriting a graph into the forms that this device's kernels run.
#pragma once

#include "passes/rewriter.h"

namespace sampan::cpu {

/// The rules that fuse attention, and then those that fuse ops into the epilogues of kernels.
const ir::Rules& lowering_rules();

/// Spells out views and turns convolutions into the kind that has kernels. Then applies, as far as they are allowed,
/// `lowering_rules` and the passes of ports.h.
void lower(ir::Graph& graph, const ir::RuleFilter& is_allowed);

}  // namespace sampan::cpu
