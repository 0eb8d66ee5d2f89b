#include "passes/views.h"

#include "graph/insertion.h"
#include "ops/matmul.h"

namespace sampan::ir {

void expand_views(Graph& graph) {
  for (const Node& node : graph.nodes()) {
    const auto* product = node.op().as<MatMul>();
    if (product == nullptr || !product->has_views()) continue;
    const Insertion insertion(graph, node);
    graph.replace(node.result(), product->expand_views(node.operand(0), node.operand(1)));
  }
  graph.remove_unused();
}

}  // namespace sampan::ir
