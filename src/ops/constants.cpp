#include "ops/constants.h"

#include "base/elements.h"

namespace sampan::ir {

Value scalar(Graph& graph, DType dtype, double number) {
  return graph.constant(make_tensor<double>(dtype == DType::float16 ? DType::float32 : dtype, {}, {number}), dtype);
}

Value integers(Graph& graph, const std::vector<int64_t>& numbers) {
  return graph.constant(Tensor::from({std::ssize(numbers)}, numbers));
}

std::optional<double> scalar_value(Value value) {
  const std::optional<Tensor>& known = value.type().value;
  if (!value.is_constant() || !known || known->size() != 1) return std::nullopt;
  return elements<double>(value.unrounded_tensor())[0];
}

}  // namespace sampan::ir
