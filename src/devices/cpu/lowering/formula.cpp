#include "devices/cpu/lowering/formula.h"

#include <algorithm>
#include <deque>
#include <numeric>

#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/select.h"
#include "ops/unary.h"

namespace sampan::cpu {
namespace {

/// Shape arithmetic is left to binding. An integer division can fail, and the error must name it.
bool may_join_formula(ir::Value value) {
  using F = ir::BinaryFunction;
  const auto* op = value.producer<ir::Binary>();
  const bool divides = op != nullptr && (op->function == F::divide || op->function == F::floor_divide ||
                                         op->function == F::modulo || op->function == F::remainder);
  return is_elementwise(value.node()) && !value.type().is_size_list() && (is_float(value.dtype()) || !divides);
}

/// The formula of `root` with that of its operand `inner` ahead of it; none if that would be too long.
ir::Value joined_formula(const ir::Node& root, ir::Value inner) {
  const std::array<const ir::Node*, 2> nodes{&inner.node(), &root};
  std::vector<ir::Value> operands;
  for (const ir::Node* node : nodes) {
    for (const ir::Value operand : node->operands()) {
      if (operand != inner && std::ranges::count(operands, operand) == 0) operands.push_back(operand);
    }
  }
  Formula joined;
  for (const ir::Node* node : nodes) {
    const size_t first_term = operands.size() + joined.terms.size();
    for (Formula::Term term : Formula::of(*node).terms) {
      for (size_t& index : term.operands) {
        if (index >= node->operands().size()) {
          index += first_term - node->operands().size();
        } else if (node->operand(index) == inner) {
          index = first_term - 1;
        } else {
          index = std::ranges::find(operands, node->operand(index)) - operands.begin();
        }
      }
      joined.terms.push_back(std::move(term));
    }
  }
  if (operands.size() > Formula::max_operands || joined.terms.size() > Formula::max_terms) return {};
  return emit(std::move(joined), std::move(operands));
}

ir::Value with_an_operand_joined(const ir::Match& match) {
  const ir::Node& root = match.root().node();
  for (const ir::Value operand : root.operands()) {
    const bool is_private =
        !operand.is_output() && std::ranges::count(operand.readers(), &root) == std::ssize(operand.readers());
    if (!is_private || !may_join_formula(operand) || operand.shape() != match.root().shape()) continue;
    if (const ir::Value joined = joined_formula(root, operand)) return joined;
  }
  return {};
}

}  // namespace

Formula Formula::of(const ir::Node& node) {
  if (const auto* formula = node.op().as<Formula>()) return *formula;
  std::vector<size_t> operands(node.operands().size());
  std::iota(operands.begin(), operands.end(), 0);
  return {{{node.op(), std::move(operands), node.result().dtype()}}};
}

ir::Type Formula::infer(ir::Types operands) const {
  std::deque<ir::Type> results;
  for (const Term& term : terms) {
    std::vector<const ir::Type*> own;
    for (const size_t i : term.operands)
      own.push_back(i < operands.size() ? &operands[i] : &results[i - operands.size()]);
    results.push_back(std::move(term.op.infer(ir::Types(own))[0]));
  }
  return results.back();
}

void Formula::reference(ir::Tensors operands, Tensor& out) const {
  std::vector<Tensor> all(operands.begin(), operands.end());
  for (const Term& term : terms) {
    std::vector<Tensor> own;
    for (const size_t i : term.operands) own.push_back(all[i]);
    all.push_back(term.op.evaluate(own)[0]);
  }
  copy_bytes(all.back().bytes(), out.byte_size(), out.bytes());
}

bool is_elementwise(const ir::Node& node) {
  const ir::Op& op = node.op();
  return op.as<Formula>() != nullptr || op.as<ir::Unary>() != nullptr || op.as<ir::Binary>() != nullptr ||
         op.as<ir::Cast>() != nullptr || op.as<ir::Select>() != nullptr;
}

const ir::Rules& formula_rules() {
  static const ir::Rules rules{{"fuse_elementwise", ir::Pattern::node(may_join_formula, {}), with_an_operand_joined}};
  return rules;
}

}  // namespace sampan::cpu
