#include "ops/reshape.h"

#include <algorithm>

#include "ops/constants.h"
#include "ops/sizes.h"

namespace sampan::ir {

Dims resolve_reshape(const Dims& from, const Dims& request, Zero zero) {
  Dims shape = request;
  Size* rest = nullptr;
  Size known = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Size& size = shape[axis];
    if (size == -1) {
      require(rest == nullptr, "shape ", request, " has more than one -1");
      rest = &size;
      continue;
    }
    require(!is_negative(size), "shape ", request, " has a negative size");
    if (size == 0 && zero == Zero::copies_size) {
      require(axis < from.size(), "the 0 at index ", axis, " of shape ", request, " has no size to copy from ", from);
      size = from[axis];
    } else if (!size.is_non_negative()) {
      size = Size::symbol();  // it may turn out to be -1
    }
    known = known * size;
  }
  const Size count = product(from);
  if (rest != nullptr) {
    require(known != 0, "the -1 in shape ", request, " is ambiguous beside a size of 0");
    *rest = floor_div(count, known);
    known = known * *rest;
  }
  require(!differ(known, count), "cannot reshape ", from, " to ", request);
  return shape;
}

Type Reshape::infer(Types operands) const {
  const Type& x = operands[0];
  Type type(x.dtype, resolve_reshape(x.shape, list_entries(operands[1], "the shape"), zero));
  if (type.is_size_list()) type.elements = x.elements;
  return type;
}

void Reshape::reference(Tensors operands, Tensor& out) const {
  copy_bytes(operands[0].bytes(), out.byte_size(), out.bytes());
}

Value Reshape::grad(const Backward& at) const { return reshape_like(at.dy(), at.x()); }

Value reshape(Value x, const Shape& shape, Zero zero) { return reshape(x, integers(x.graph(), shape), zero); }

Value reshape_like(Value x, Value like) { return x.shape() == like.shape() ? x : reshape(x, shape_of(like)); }

Value reshape_by(Value x, const std::function<Dims(Dims)>& formula) {
  Measure measure(x.graph());
  const Dims from = measure(x);
  Dims to = formula(from);
  return to == from ? x : reshape(x, measure.list(std::move(to)));
}

Value squeeze(Value x, const Axes& axes) {
  std::vector<bool> dropped(x.rank());
  for (const int axis : axes) {
    require(!differ(x.dim(axis), 1), "cannot squeeze axis ", axis, " of ", x.shape());
    dropped[normalize_axis(axis, x.rank())] = true;
  }
  return reshape_by(x, [&](const Dims& from) {
    Dims to;
    for (size_t axis = 0; axis < from.size(); ++axis) {
      if (!dropped[axis]) to.push_back(from[axis]);
    }
    return to;
  });
}

Value unsqueeze(Value x, int64_t axis) {
  return reshape_by(x, [&](Dims dims) {
    dims.insert(dims.begin() + normalize_axis(axis, dims.size() + 1), 1);
    return dims;
  });
}

Value along_axis(Value x, Value like, int64_t axis) {
  Shape shape(like.rank() - normalize_axis(axis, like.rank()), 1);
  shape[0] = -1;
  return reshape(x, shape);
}

Value flatten(Value x, size_t begin, size_t end) {
  require(begin <= end && end <= x.rank(), "cannot merge axes ", begin, " up to ", end, " of ", x.shape());
  return reshape_by(x, [&](Dims dims) {
    const Size merged = product(std::span(dims).subspan(begin, end - begin));
    const auto at = [&](size_t axis) { return dims.begin() + static_cast<std::ptrdiff_t>(axis); };
    dims.insert(dims.erase(at(begin), at(end)), merged);
    return dims;
  });
}

}  // namespace sampan::ir
