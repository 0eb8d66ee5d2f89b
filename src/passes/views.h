#pragma once

#include "graph/graph.h"

namespace sampan::ir {

/// Writes the reshapes and transposes that Paddle fuses into products as nodes again. No device sees such a view.
void expand_views(Graph& graph);

}  // namespace sampan::ir
