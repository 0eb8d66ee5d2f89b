#pragma once

#include "graph/graph.h"

namespace sampan::cpu {

/// The same graph, reordered so that large maps live briefly, and their producers and readers are neighbours that can
/// run as one chain: a node that shrinks its data runs as soon as it can, and any other just before its only reader.
ir::Graph in_cache_order(const ir::Graph& graph);

}  // namespace sampan::cpu
