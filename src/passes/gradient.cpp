#include "passes/gradient.h"

#include <algorithm>
#include <unordered_set>

#include "graph/insertion.h"
#include "ops/binary.h"
#include "ops/expand.h"
#include "ops/sizes.h"

namespace sampan::ir {
namespace {

using ValueSet = std::unordered_set<Value, HashValue>;

/// The operands of `node` through which a change in one of the `varying` values reaches it.
std::vector<size_t> varying_operands(const Node& node, const ValueSet& varying) {
  std::vector<size_t> positions;
  for (size_t i = 0; i < node.operands().size(); ++i) {
    if (node.op().use(i) != Use::shape && varying.contains(node.operand(i))) positions.push_back(i);
  }
  return positions;
}

/// Integers and truth values are flat almost everywhere. But the bytes that a dynamic op gives may be a tensor array.
bool may_hold_floats(Value value) {
  return is_float(value.dtype()) || (value.dtype() == DType::uint8 && value.node().op().has_dynamic_results());
}

/// The floats that depend on the chosen inputs.
ValueSet varying_values(const Graph& graph, std::span<const size_t> chosen) {
  ValueSet varying;
  for (const size_t i : chosen) varying.insert(graph.inputs()[i]);
  for (const Node& node : graph.nodes()) {
    if (varying_operands(node, varying).empty()) continue;
    for (const Value result : node.results()) {
      if (may_hold_floats(result)) varying.insert(result);
    }
  }
  return varying;
}

std::string unused_input_name(const Graph& graph, std::string name) {
  while (std::ranges::find(graph.inputs(), name, input_name) != graph.inputs().end()) name += "'";
  return name;
}

class Differentiator {
 public:
  explicit Differentiator(ValueSet varying) : varying_(std::move(varying)) {}

  void accumulate(Value value, Value gradient) {
    if (!gradient || !varying_.contains(value)) return;
    Value& total = gradients_[value];
    total = total ? total + gradient : gradient;
  }

  /// Passes the gradients of the node's results on to its operands.
  void step_back(const Node& node) {
    const std::vector<size_t> operands = varying_operands(node, varying_);
    std::vector<Value> cotangents;
    for (const Value result : node.results()) cotangents.push_back(gradients_[result]);
    if (operands.empty() || std::ranges::count(cotangents, Value()) == std::ssize(cotangents)) return;
    require<UnsupportedError>(node.op().has_grad(), node.label(), " has no gradient");
    const Insertion insertion(node.result().graph(), node.origin());
    for (const size_t i : operands) accumulate(node.operand(i), node.op().grad({node, i, cotangents}));
  }

  Value gradient_of(Value value) {
    const Value gradient = gradients_[value];
    return gradient ? gradient : expand(scalar_like(value, 0), shape_of(value));
  }

 private:
  ValueSet varying_;
  ValueMap<Value> gradients_;
};

}  // namespace

Graph gradient_graph(const Graph& forward, std::span<const size_t> chosen) {
  Graph graph = forward.clone();
  std::vector<const Node*> nodes;
  for (const Node& node : graph.nodes()) nodes.push_back(&node);

  Differentiator differentiator(varying_values(graph, chosen));
  for (const Graph::Output& output : graph.take_outputs()) {
    const std::string name = unused_input_name(graph, text("cotangent of ", output.name));
    differentiator.accumulate(output.value, graph.add_input(name, {output.value.dtype(), output.value.shape()}));
  }
  std::for_each(nodes.rbegin(), nodes.rend(), [&](const Node* node) { differentiator.step_back(*node); });
  for (const size_t i : chosen) {
    const Value input = graph.inputs()[i];
    graph.add_output(input_name(input), differentiator.gradient_of(input));
  }
  graph.remove_unused();
  return graph;
}

}  // namespace sampan::ir
