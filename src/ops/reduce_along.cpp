#include "ops/reduce_along.h"

#include <algorithm>

#include "base/elements.h"

namespace sampan::ir {
namespace {

Axes sorted_axes(const Shape& given, size_t rank) {
  Axes axes;
  for (const int64_t axis : given) axes.push_back(normalize_axis(axis, rank));
  std::sort(axes.begin(), axes.end());
  require(std::adjacent_find(axes.begin(), axes.end()) == axes.end(), "axes ", given, " name one axis twice");
  return axes;
}

}  // namespace

Attributes ReduceAlong::attributes() const {
  return {{"reduction", Reduce{reduction, {}}.name()}, {"kept", reduced == ReducedAxes::kept}};
}

Type ReduceAlong::infer(Types operands) const {
  const Type& x = operands[0];
  const Dims given = list_entries(operands[1], "the axes");
  require(given.size() <= x.rank(), "cannot reduce ", given.size(), " axes of ", x.shape);
  Type type(x.dtype, {});
  if (!std::all_of(given.begin(), given.end(), std::mem_fn(&Size::is_number))) {
    type.shape.resize(x.rank() - (reduced == ReducedAxes::kept ? 0 : given.size()));
    std::generate(type.shape.begin(), type.shape.end(), [] { return Size::symbol(); });
    return type;
  }
  const Axes axes = sorted_axes(to_shape(given), x.rank());
  for (const int axis : axis_range(0, x.rank())) {
    if (!std::binary_search(axes.begin(), axes.end(), axis)) {
      type.shape.push_back(x.shape[axis]);
    } else if (reduced == ReducedAxes::kept) {
      type.shape.emplace_back(1);
    }
  }
  return type;
}

void ReduceAlong::reference(Tensors operands, Tensor& out) const {
  const Reduce op{reduction, sorted_axes(elements<int64_t>(operands[1]), operands[0].rank())};
  Shape kept = operands[0].shape();
  for (const int axis : op.axes) kept[axis] = 1;
  Tensor view = out.reshaped(std::move(kept));
  op.reference(operands, view);
}

}  // namespace sampan::ir
