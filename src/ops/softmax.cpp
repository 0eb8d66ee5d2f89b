#include "ops/softmax.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "ops/binary.h"
#include "ops/reduce.h"

namespace sampan::ir {

Type Softmax::infer(Types operands) const {
  require_float(operands[0]);
  return {operands[0].dtype, operands[0].shape};
}

void Softmax::reference(Tensors operands, Tensor& out) const {
  Working<double> values = working_copy<double>(operands[0]);
  const auto [outer, length, inner] = Around(out.shape(), axis);
  for (int64_t line = 0; line < outer * inner; ++line) {
    double* first = &values[line / inner * length * inner + line % inner];
    const auto x = [first, step = inner](int64_t i) -> double& { return first[i * step]; };
    double largest = -HUGE_VAL;
    for_each_index(length, [&](int64_t i) { largest = std::max(largest, x(i)); });
    double total = 0;
    for_each_index(length, [&](int64_t i) { total += x(i) = std::exp(x(i) - largest); });
    for_each_index(length, [&](int64_t i) { x(i) /= total; });
  }
  store(values, out);
}

Value Softmax::grad(const Backward& at) const { return at.y() * (at.dy() - sum(at.dy() * at.y(), {axis})); }

}  // namespace sampan::ir
