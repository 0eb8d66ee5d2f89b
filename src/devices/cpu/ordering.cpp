#include "devices/cpu/ordering.h"

#include <algorithm>

namespace sampan::cpu {
namespace {

using ir::Node;
using ir::Value;

/// The number of elements when every unknown size is of a usual magnitude.
double typical_count(Value value) {
  double count = 1;
  for (const ir::Size& size : value.shape()) {
    count *= static_cast<double>(size.is_number() ? size.number()
                                                  : size.substitute([](const ir::Size&) { return 512; }).number());
  }
  return count;
}

bool should_wait(const Node& node) {
  if (node.is_leaf() || node.result_count() != 1 || node.result().is_output() || node.result().readers().size() != 1)
    return false;
  try {
    const double made = typical_count(node.result());
    double read = 0;
    for (const Value operand : node.operands()) read += operand.is_constant() ? 0 : typical_count(operand);
    // Something far smaller than its reader, such as a gate, would only break the chain.
    return read <= made * 1.01 && made * 16 >= typical_count(node.result().readers()[0]->result());
  } catch (const OperandError&) {
    return false;  // the sizes make no sense at that magnitude
  }
}

}  // namespace

ir::Graph with_producers_late(const ir::Graph& graph) {
  ir::Graph ordered;
  ir::ValueMap<Value> twins;
  for (const Value input : graph.inputs()) twins[input] = ordered.add_input(ir::input_name(input), input.type());
  std::vector<const Node*> pending;
  for (const Node& node : graph.nodes()) {
    if (node.op().as<ir::Input>() == nullptr && !should_wait(node)) pending.push_back(&node);
    while (!pending.empty()) {
      const Node& next = *pending.back();
      const auto missing =
          std::ranges::find_if(next.operands(), [&](Value operand) { return !twins.contains(operand); });
      if (missing != next.operands().end()) {
        pending.push_back(&missing->node());
        continue;
      }
      std::vector<Value> operands;
      for (const Value operand : next.operands()) operands.push_back(twins[operand]);
      for (const Value twin : ordered.copy(next, std::move(operands))) twins[next.result(twin.index())] = twin;
      pending.pop_back();
    }
  }
  for (const ir::Graph::Output& output : graph.outputs()) ordered.add_output(output.name, twins.at(output.value));
  return ordered;
}

}  // namespace sampan::cpu
