#include "ops/gather.h"

#include <algorithm>

#include "base/elements.h"

namespace sampan::ir {

int64_t Gather::position(int64_t index, int64_t length) const {
  const int64_t lowest = negative == Negative::from_end ? -length : 0;
  require(index >= lowest && index < length, "index ", index, " is out of range for an axis of size ", length);
  return index < 0 ? index + length : index;
}

Type Gather::infer(Types operands) const {
  const Type& x = operands[0];
  const Type& indices = operands[1];
  require<DTypeError>(is_integer(indices.dtype), "the indices must be integers, not ", indices.dtype);
  Type type(x.dtype, x.shape);
  const auto place = type.shape.erase(type.shape.begin() + normalize_axis(axis, x.rank()));
  type.shape.insert(place, indices.shape.begin(), indices.shape.end());
  if (x.elements && indices.value && type.is_size_list()) {
    type.elements.emplace();
    for (const int64_t index : elements<int64_t>(*indices.value)) {
      type.elements->push_back((*x.elements)[position(index, std::ssize(*x.elements))]);
    }
  }
  return type;
}

void Gather::reference(Tensors operands, Tensor& out) const {
  const auto [outer, length, inner] = Around(operands[0].shape(), axis);
  const Working<int64_t> indices = working_copy<int64_t>(operands[1]);
  const size_t row = inner * size_of(out.dtype());
  std::byte* next = out.bytes();
  for (int64_t o = 0; o < outer; ++o) {
    for (const int64_t index : indices) {
      next = copy_bytes(operands[0].bytes() + (o * length + position(index, length)) * row, row, next);
    }
  }
}

}  // namespace sampan::ir
