#include "ops/concat.h"

#include "ops/reshape.h"
#include "ops/sizes.h"
#include "ops/slice.h"

namespace sampan::ir {

Type Concat::infer(Types operands) const {
  const Type& first = operands[0];
  Type type(first.dtype, first.shape);
  const auto joined = static_cast<size_t>(normalize_axis(axis, first.rank()));
  for (size_t i = 1; i < operands.size(); ++i) {
    const Type& part = operands[i];
    require_same_dtype(first, part);
    require(part.rank() == first.rank(), "cannot join shapes ", first.shape, " and ", part.shape,
            ": their ranks differ");
    for (size_t a = 0; a < part.rank(); ++a) {
      Size& size = type.shape[a];
      require(a == joined || !differ(size, part.shape[a]), "cannot join shapes ", first.shape, " and ", part.shape,
              " along axis ", axis);
      size = a == joined ? size + part.shape[a] : part.shape[a].is_number() ? part.shape[a] : size;
    }
  }
  if (type.is_size_list()) {
    type.elements.emplace();
    for (size_t i = 0; i < operands.size(); ++i) {
      for (const Size& entry : list_entries(operands[i], "a part")) type.elements->push_back(entry);
    }
  }
  return type;
}

void Concat::reference(Tensors operands, Tensor& out) const {
  const Strides strides = row_major_strides(out.shape());
  const size_t size = size_of(out.dtype());
  std::byte* next = out.bytes();
  for (const Tensor& part : operands) {
    copy_strided(part.shape(), size, part.bytes(), row_major_strides(part.shape()), next, strides);
    next += part.shape()[axis] * strides[axis] * size;
  }
}

Value Concat::grad(const Backward& at) const {
  Measure measure(at.dy().graph());
  Size start = 0;
  for (size_t i = 0; i < at.operand; ++i) start = start + measure(at.x(i))[axis];
  const Size end = start + measure(at.x())[axis];
  return slice(at.dy(), {axis}, measure.list({start}), measure.list({end}));
}

Value concat(std::vector<Value> parts, int64_t axis) {
  require(!parts.empty(), "there is nothing to join");
  const Concat op{normalize_axis(axis, parts[0].rank())};
  return parts.size() == 1 ? parts[0] : emit(op, std::move(parts));
}

Value stack(std::vector<Value> parts, int64_t axis) {
  for (Value& part : parts) part = unsqueeze(part, axis);
  return concat(std::move(parts), axis);
}

}  // namespace sampan::ir
