#include "ops/arg_extreme.h"

#include <cmath>

#include "base/elements.h"

namespace sampan::ir {

Type ArgExtreme::infer(Types operands) const {
  require(operands[0].dim(axis) != 0, "axis ", axis, " of ", operands[0].shape, " is empty");
  Type type(DType::int64, operands[0].shape);
  type.shape[axis] = 1;
  return type;
}

void ArgExtreme::reference(Tensors operands, Tensor& out) const {
  const Tensor& x = operands[0];
  const Around around(x.shape(), axis);
  const std::span<int64_t> positions = out.values<int64_t>();
  with_number_type(x.dtype(), [&]<class Number>(Number) {
    Working<Number> line = filled<Number>(around.length);
    for (int64_t at = 0; at < out.size(); ++at) {
      load(x, at / around.inner * around.length * around.inner + at % around.inner, around.inner, std::span(line));
      int64_t best = 0;
      for (int64_t i = 1; i < around.length && !std::isnan(line[best]); ++i) {
        checkpoint();
        if (std::isnan(line[i]) || (extreme == Reduction::max ? line[i] > line[best] : line[i] < line[best])) best = i;
      }
      positions[at] = best;
    }
  });
}

}  // namespace sampan::ir
