#include "graph/op.h"

#include <algorithm>

#include "graph/graph.h"

namespace sampan::ir {

std::string Attribute::printed() const {
  return std::visit([](const auto& setting) { return text(setting); }, value);
}

std::vector<Type> Op::infer(Types operands) const {
  std::vector<Type> results = self_->infer(operands);
  for (const Type& type : results) require_possible(type, "the result");
  return results;
}

std::vector<Tensor> Op::evaluate(Tensors operands) const {
  std::vector<Type> types;
  std::vector<const Type*> pointers;
  types.reserve(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    pointers.push_back(
        &types.emplace_back(use(i) == Use::sizes ? Type::of(operands[i]) : Type::shaped_like(operands[i])));
  }
  std::vector<Tensor> results;
  for (const Type& type : infer(Types(pointers))) {
    results.push_back(has_dynamic_results() ? Tensor() : Tensor(type.dtype, to_shape(type.shape)));
  }
  reference(operands, results);
  return results;
}

Value Op::grad(const Backward& at) const {
  Value gradient;
  self_->grad(at, gradient);
  return gradient;
}

}  // namespace sampan::ir
