#include "graph/specializer.h"

#include "base/elements.h"

namespace sampan::ir {

std::unordered_set<const Node*> needed_at_binding(const Graph& graph) {
  std::unordered_set<const Node*> needed;
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    bool reads_shapes_only = !node->is_leaf();
    for (size_t i = 0; i < node->operands().size(); ++i) {
      const Use use = node->op().use(i);
      reads_shapes_only = reads_shapes_only && use == Use::shape;
      if (use == Use::sizes || (use == Use::data && needed.contains(&*node))) needed.insert(&node->operand(i).node());
    }
    if (reads_shapes_only) needed.insert(&*node);
  }
  return needed;
}

Specializer::Specializer(const Graph& graph) {
  const std::unordered_set<const Node*> needed = needed_at_binding(graph);
  ValueMap<size_t> slots;
  const auto slot = [&](Value value) {
    const auto [entry, is_new] = slots.emplace(value, values_.size());
    if (is_new) values_.push_back(value);
    return entry->second;
  };
  for (const Value input : graph.inputs()) {
    slot(input);
    input_is_read_.push_back(needed.contains(&input.node()));
  }
  for (const Node& node : graph.nodes()) {
    if (node.is_leaf()) continue;
    Instruction& instruction = instructions_.emplace_back(Instruction{&node, {}, {}, needed.contains(&node)});
    for (const Value operand : node.operands()) instruction.operands.push_back(slot(operand));
    for (const Value result : node.results()) instruction.results.push_back(slot(result));
  }
  for (const Graph::Output& output : graph.outputs()) outputs_.push_back(slot(output.value));
}

Specializer::Facts Specializer::specialize(Tensors inputs) const {
  Facts facts;
  facts.own_.resize(values_.size());
  facts.tensors_.resize(values_.size());
  facts.types_.reserve(values_.size());
  for (size_t slot = 0; slot < values_.size(); ++slot) {
    facts.types_.push_back(values_[slot].is_constant() ? &values_[slot].type() : &facts.own_[slot]);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (input_is_read_[i]) facts.tensors_[i] = inputs[i].clone();
    facts.own_[i] = input_is_read_[i] ? Type::of(*facts.tensors_[i]) : Type::shaped_like(inputs[i]);
  }
  std::vector<const Type*> operands;
  for (const Instruction& instruction : instructions_) {
    operands.clear();
    for (const size_t slot : instruction.operands) operands.push_back(facts.types_[slot]);
    blaming(*instruction.node, [&] {
      std::vector<Type> results = instruction.node->op().infer(Types(operands));
      for (size_t i = 0; i < results.size(); ++i) {
        require(results[i].is_static(), "the result's shape ", results[i].shape, " is not known before it runs");
        facts.own_[instruction.results[i]] = std::move(results[i]);
      }
      if (instruction.runs_at_binding) compute(instruction, facts);
    });
  }
  return facts;
}

void Specializer::compute(const Instruction& instruction, Facts& facts) const {
  const Op& op = instruction.node->op();
  std::vector<Tensor> operands;
  for (size_t i = 0; i < instruction.operands.size(); ++i) {
    const size_t slot = instruction.operands[i];
    if (op.use(i) == Use::shape) {
      // Only the shape is read, so any address will do.
      operands.push_back(Tensor::borrow(facts.type(slot).dtype, to_shape(facts.type(slot).shape), this));
    } else {
      operands.push_back(values_[slot].is_constant() ? values_[slot].tensor() : facts.tensor(slot));
    }
  }
  std::vector<Tensor> results;
  for (const size_t slot : instruction.results)
    results.emplace_back(facts.type(slot).dtype, to_shape(facts.type(slot).shape));
  op.reference(operands, results);
  for (size_t i = 0; i < results.size(); ++i) {
    facts.own_[instruction.results[i]] = Type::of(results[i]);
    facts.tensors_[instruction.results[i]] = std::move(results[i]);
  }
}

}  // namespace sampan::ir
