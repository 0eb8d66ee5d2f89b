// Cutting a graph wherever a size depends on data, so that each piece can be bound before it runs.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace sampan {

struct Piece {
  std::vector<const ir::Node*> nodes;  ///< in running order; no leaves
  std::vector<ir::Value> inputs;       ///< what it reads from outside, constants aside
  std::vector<ir::Value> outputs;      ///< what later pieces or the graph's outputs read

  /// Whether it is one op with dynamic results, which the runtime runs itself.
  bool is_dynamic() const { return nodes.front()->op().has_dynamic_results(); }
  /// The piece as a graph of its own.
  ir::Graph extract() const;
};

/// As few pieces as the data-dependent sizes allow, in running order.
std::vector<Piece> partition(const ir::Graph& graph);

}  // namespace sampan
