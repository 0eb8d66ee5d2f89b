// Computing at load time, or at binding, what does not depend on the data.
#include <algorithm>

#include "ops/sizes.h"
#include "passes/rules/rules.h"

namespace sampan::ir {
namespace {

bool has_constant_operands(Value value) { return std::ranges::all_of(value.node().operands(), &Value::is_constant); }

/// Adding the node again folds it, now that other rules have made its operands constant.
Value fold_again(const Match& m) {
  const Node& node = m.root().node();
  const Value again = m.root().graph().add(node.op(), node.operands())[0];
  return again.is_constant() ? again : Value();
}

bool is_open_shape_arithmetic(Value value) {
  const auto is_input = [](Value operand) { return operand.producer<Input>() != nullptr; };
  return value.type().elements &&
         (value.producer<Sizes>() == nullptr || !std::ranges::all_of(value.node().operands(), is_input));
}

bool find_source(const Size& symbol, const Graph& graph, Sizes& sizes, std::vector<Value>& operands) {
  for (const Value input : graph.inputs()) {
    const auto axis = std::ranges::find(input.shape(), symbol);
    if (axis == input.shape().end()) continue;
    if (std::ranges::count(operands, input) == 0) operands.push_back(input);
    sizes.sources.push_back({symbol, static_cast<size_t>(std::ranges::find(operands, input) - operands.begin()),
                             static_cast<size_t>(axis - input.shape().begin())});
    return true;
  }
  return false;
}

/// Formulas over the shapes of the graph's inputs read no intermediate value, and so block no fusion.
Value sizes_from_inputs(const Match& m) {
  const Value value = m.root();
  Sizes sizes{value.type().elements.value_or(Dims()), {}, value.dtype(), value.rank() == 0};
  std::vector<Value> operands;
  for (const Size& formula : sizes.formulas) {
    for (const Size& symbol : formula.symbols()) {
      if (std::ranges::count(sizes.sources, symbol, &Sizes::Source::symbol) > 0) continue;
      if (!find_source(symbol, value.graph(), sizes, operands)) return {};
    }
  }
  return value.graph().add(std::move(sizes), std::move(operands))[0];
}

}  // namespace

void add_folding_rules(Rules& rules) {
  rules.push_back({"fold_constants", Pattern::node(has_constant_operands, {}), fold_again});
  rules.push_back({"fold_shapes", Pattern::node(is_open_shape_arithmetic, {}), sizes_from_inputs});
}

}  // namespace sampan::ir
