#include "devices/cpu/lowering/ordering.h"

#include <algorithm>
#include <ranges>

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

enum class Timing : std::uint8_t { early, in_place, late };

Timing timing_of(const Node& node) {
  if (node.is_leaf() || node.result_count() != 1) return Timing::in_place;
  try {
    const Value result = node.result();
    const double made = typical_count(result);
    double read = 0;
    for (const Value operand : node.operands()) read += operand.is_constant() ? 0 : typical_count(operand);
    // Something far smaller than its neighbours, such as a gate, would only break a chain.
    if (read > made * 1.01) return made * 64 >= read && result.rank() == 4 ? Timing::early : Timing::in_place;
    const bool has_one_reader = !result.is_output() && result.readers().size() == 1;
    return has_one_reader && made * 16 >= typical_count(result.readers()[0]->result()) ? Timing::late
                                                                                       : Timing::in_place;
  } catch (const OperandError&) {
    return Timing::in_place;  // the sizes make no sense at that magnitude
  }
}

}  // namespace

ir::Graph in_cache_order(const ir::Graph& graph) {
  ir::Graph ordered;
  ir::ValueMap<Value> twins;
  for (const Value input : graph.inputs()) twins[input] = ordered.add_input(ir::input_name(input), input.type());
  std::vector<const Node*> pending;
  for (const Node& node : graph.nodes()) {
    if (node.op().as<ir::Input>() == nullptr && timing_of(node) != Timing::late) pending.push_back(&node);
    while (!pending.empty()) {
      const Node& next = *pending.back();
      if (twins.contains(next.result())) {
        pending.pop_back();
        continue;
      }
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
      const std::vector<Node*>& readers = next.result().readers();
      if (next.is_leaf()) continue;
      const auto is_at_hand = [&](Value operand) { return operand.is_constant() || twins.contains(operand); };
      for (const Node* reader : readers | std::views::reverse) {
        if (std::ranges::all_of(reader->operands(), is_at_hand) && timing_of(*reader) == Timing::early)
          pending.push_back(reader);
      }
    }
  }
  for (const ir::Graph::Output& output : graph.outputs()) ordered.add_output(output.name, twins.at(output.value));
  return ordered;
}

}  // namespace sampan::cpu
