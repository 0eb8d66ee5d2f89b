// The passes that every device gets: first simplify, then fuse.
#pragma once

#include "passes/rewriter.h"

namespace sampan::ir {

const Rules& simplifying_rules();
const Rules& fusing_rules();

void optimize(Graph& graph, const RuleFilter& is_allowed);

/// Applies one rule, all of one phase ("simplify" or "fuse"), or bfloat16 placement, which alone takes op types.
/// Returns the number of rewrites, or of ops placed. Throws OperandError for any other name.
size_t apply_by_name(Graph& graph, std::string_view name, const std::vector<std::string>& enabled_op_types);

}  // namespace sampan::ir
