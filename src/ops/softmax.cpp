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
  std::vector<double> values = elements<double>(operands[0]);
  const auto [outer, length, inner] = Around(out.shape(), axis);
  for (int64_t line = 0; line < outer * inner; ++line) {
    double* x = &values[line / inner * length * inner + line % inner];
    double largest = -HUGE_VAL;
    for (int64_t i = 0; i < length; ++i) largest = std::max(largest, x[i * inner]);
    double total = 0;
    for (int64_t i = 0; i < length; ++i) total += x[i * inner] = std::exp(x[i * inner] - largest);
    for (int64_t i = 0; i < length; ++i) x[i * inner] /= total;
  }
  store(values, out);
}

Value Softmax::grad(const Backward& at) const { return at.y() * (at.dy() - sum(at.dy() * at.y(), {axis})); }

}  // namespace sampan::ir
