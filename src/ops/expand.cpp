#include "ops/expand.h"

#include "ops/reduce.h"

namespace sampan::ir {

Type Expand::infer(Types operands) const {
  const Type& x = operands[0];
  const Dims shape = list_entries(operands[1], "the shape");
  for (const Size& size : shape) require(!is_negative(size), "shape ", shape, " has a negative size");
  Type type(x.dtype, broadcast(x.shape, shape));
  if (type.is_size_list() && x.elements) {
    type.elements = x.elements->size() == 1 ? Dims(type.count().number(), x.elements->front()) : *x.elements;
  }
  return type;
}

void Expand::reference(Tensors operands, Tensor& out) const {
  const Tensor& x = operands[0];
  copy_strided(out.shape(), size_of(x.dtype()), x.bytes(),
               broadcast_strides(x.shape(), row_major_strides(x.shape()), out.rank()), out.bytes(),
               row_major_strides(out.shape()));
}

Value Expand::grad(const Backward& at) const { return sum_like(at.dy(), at.x()); }

}  // namespace sampan::ir
