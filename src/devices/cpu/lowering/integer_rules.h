// Lowering quantized graphs so that bytes stay bytes: elementwise steps go into epilogues or tables, and pools and
// concatenations work on the bytes themselves.
#pragma once

#include "passes/rewriter.h"

namespace sampan::cpu::integer {

const ir::Rules& lowering_rules();

void lower(ir::Graph& graph, const ir::RuleFilter& is_allowed);

}  // namespace sampan::cpu::integer
