// Cutting a graph wherever a size depends on data, so that each piece can be bound before it runs.
#pragma once

#include <unordered_set>
#include <vector>

#include "graph/graph.h"

namespace sampan {

struct Piece {
  std::vector<const ir::Node*> nodes;  ///< in running order; no leaves
  std::vector<ir::Value> inputs;       ///< what it reads from outside, constants aside
  std::vector<ir::Value> outputs;      ///< what later pieces or the graph's outputs read
  bool is_host_node = false;           ///< it is one node, which the runtime runs itself

  /// Fills `inputs` from `nodes`.
  void find_inputs();
  /// The piece as a graph of its own.
  ir::Graph extract() const;
  /// The nodes that binding works out.
  std::unordered_set<const ir::Node*> folded() const;
};

/// As few pieces as the data-dependent sizes allow, in running order. Each host node is a piece of its own.
std::vector<Piece> partition(const ir::Graph& graph, const std::unordered_set<const ir::Node*>& host_nodes);

}  // namespace sampan
