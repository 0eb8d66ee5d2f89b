#include "runtime/partition.h"

#include <algorithm>
#include <map>

#include "graph/specializer.h"

namespace sampan {
namespace {

using ir::Node;
using ir::Use;
using ir::Value;

/// Device pieces have even stages, and host nodes the odd ones between them.
struct Placement {
  int stage = -1;
  bool is_early = true;  ///< binding of its stage can compute it
};
using Placements = std::unordered_map<const Node*, Placement>;

bool is_small(Value value) {
  return value.type().is_static() && value.type().count().number() <= ir::max_known_elements;
}

Placement place(const Node& node, bool is_on_host, const Placements& placed) {
  if (node.is_leaf()) return {};
  const std::vector<Value>& operands = node.operands();
  int stage = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Placement& source = placed.at(&operands[i].node());
    const bool must_wait = !is_on_host && node.op().use(i) == Use::sizes && !source.is_early;
    stage = std::max(stage, source.stage + (must_wait ? 1 : 0));
  }
  if (is_on_host) return {stage | 1, false};
  stage += stage % 2;
  bool is_early = std::ranges::all_of(node.results(), is_small);
  for (size_t i = 0; i < operands.size(); ++i) {
    const Placement& source = placed.at(&operands[i].node());
    if (node.op().use(i) != Use::shape)
      is_early = is_early && is_small(operands[i]) && (source.stage < stage || source.is_early);
  }
  return {stage, is_early};
}

void find_outputs(Piece& piece) {
  const std::unordered_set<const Node*> own(piece.nodes.begin(), piece.nodes.end());
  const auto is_outside = [&](const Node* node) { return !own.contains(node); };
  for (const Node* node : piece.nodes) {
    for (const Value result : node->results()) {
      if (result.is_output() || std::ranges::any_of(result.readers(), is_outside)) piece.outputs.push_back(result);
    }
  }
}

}  // namespace

void Piece::find_inputs() {
  const std::unordered_set<const Node*> own(nodes.begin(), nodes.end());
  std::unordered_set<Value, ir::HashValue> seen;
  for (const Node* node : nodes) {
    for (const Value operand : node->operands()) {
      if (!operand.is_constant() && !own.contains(&operand.node()) && seen.insert(operand).second)
        inputs.push_back(operand);
    }
  }
}

ir::Graph Piece::extract() const {
  ir::Graph graph;
  ir::ValueMap<Value> twins;
  for (const Value input : inputs) twins[input] = graph.add_input(text(twins.size()), input.type());
  for (const Node* node : nodes) {
    for (const Value operand : node->operands()) {
      if (!twins.contains(operand)) graph.copy_with_twins(operand.node(), twins);
    }
    graph.copy_with_twins(*node, twins);
  }
  for (const Value output : outputs) graph.add_output(text(graph.outputs().size()), twins.at(output));
  return graph;
}

std::unordered_set<const Node*> Piece::folded() const {
  const ir::Graph extracted = extract();
  const auto twins = ir::needed_at_binding(extracted);
  std::unordered_set<const Node*> own;
  auto node = nodes.begin();
  for (const Node& twin : extracted.nodes()) {
    if (twin.is_leaf()) continue;
    if (twins.contains(&twin)) own.insert(*node);
    ++node;
  }
  return own;
}

std::vector<Piece> partition(const ir::Graph& graph, const std::unordered_set<const Node*>& host_nodes) {
  Placements placed;
  std::map<int, std::vector<const Node*>> stages;
  for (const Node& node : graph.nodes()) {
    const Placement placement = placed[&node] = place(node, host_nodes.contains(&node), placed);
    if (!node.is_leaf()) stages[placement.stage].push_back(&node);
  }
  std::vector<Piece> pieces;
  for (auto& [stage, nodes] : stages) {
    if (stage % 2 == 0) {
      pieces.push_back({std::move(nodes)});
    } else {
      for (const Node* node : nodes) pieces.push_back({{node}, {}, {}, true});
    }
  }
  for (Piece& piece : pieces) {
    piece.find_inputs();
    find_outputs(piece);
  }
  return pieces;
}

}  // namespace sampan
