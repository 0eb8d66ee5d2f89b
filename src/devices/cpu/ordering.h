#pragma once

#include "graph/graph.h"

namespace sampan::cpu {

/// The same graph, with each node that does not shrink its data moved to just before its only reader. Large maps then
/// live briefly, and their producers and readers are neighbours that can run as one chain.
ir::Graph with_producers_late(const ir::Graph& graph);

}  // namespace sampan::cpu
