// Folding the steps before and after a model into its graph, as plain ops that any device can run.
#pragma once

#include "graph/graph.h"
#include "sampan/model.h"

namespace sampan {

/// Applies `options.pictures` and `options.argmax`. Throws InputError where they do not fit the model.
ir::Graph with_ports(ir::Graph graph, const LoadOptions& options);

}  // namespace sampan
