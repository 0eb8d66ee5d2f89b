#include "ops/select.h"

#include <cstring>

#include "ops/constants.h"
#include "ops/reduce.h"

namespace sampan::ir {

Type Select::infer(Types operands) const {
  require<DTypeError>(operands[0].dtype == DType::boolean, "the condition must be bool, not ", operands[0].dtype);
  require_same_dtype(operands[1], operands[2]);
  return {operands[1].dtype, broadcast(operands[0].shape, broadcast(operands[1].shape, operands[2].shape))};
}

void Select::reference(Tensors operands, Tensor& out) const {
  const auto strides = [&](const Tensor& t) {
    return broadcast_strides(t.shape(), row_major_strides(t.shape()), out.rank());
  };
  const size_t size = size_of(out.dtype());
  for_each_run<4>(out.shape(), {strides(operands[0]), strides(operands[1]), strides(operands[2]), strides(out)},
                  [&](auto at, auto steps, int64_t length) {
                    for (int64_t i = 0; i < length; ++i) {
                      const size_t side = operands[0].bytes()[at[0] + i * steps[0]] != std::byte{0} ? 1 : 2;
                      std::memcpy(out.bytes() + (at[3] + i) * size,
                                  operands[side].bytes() + (at[side] + i * steps[side]) * size, size);
                    }
                  });
}

Value Select::grad(const Backward& at) const {
  const Value dy = at.dy();
  const Value zero = scalar_like(dy, 0);
  return sum_like(at.operand == 1 ? select(at.x(0), dy, zero) : select(at.x(0), zero, dy), at.x());
}

}  // namespace sampan::ir
