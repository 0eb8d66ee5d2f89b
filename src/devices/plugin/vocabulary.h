// The ops as plug-ins know them.
#pragma once

#include "graph/graph.h"

namespace sampan::plugin {

/// Rewrites products with views, vectors or paired batches as plain ones between reshapes and transposes.
void expand_products(ir::Graph& graph);

/// What the op's own rules give for these concrete types, so that no plug-in repeats them.
ir::Attributes derive(const ir::Op& op, ir::Types operands, const ir::Type& result);

}  // namespace sampan::plugin
