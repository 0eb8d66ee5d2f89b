// The passes that every device gets: first simplify, then fuse.
#pragma once

#include "passes/rewriter.h"

namespace sampan::ir {

const Rules& simplifying_rules();
const Rules& fusing_rules();

void optimize(Graph& graph, const RuleFilter& is_allowed);

}  // namespace sampan::ir
