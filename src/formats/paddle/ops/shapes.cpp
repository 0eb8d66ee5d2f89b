// Ops that rearrange elements.
#include <algorithm>

#include "formats/paddle/call.h"
#include "formats/paddle/ops/any_axis.h"
#include "ops/binary.h"
#include "ops/composites.h"
#include "ops/concat.h"
#include "ops/expand.h"
#include "ops/reshape.h"
#include "ops/select.h"
#include "ops/sizes.h"
#include "ops/transpose.h"

namespace sampan::formats::paddle {
namespace {

using namespace ir;

/// Paddle leaves a named axis alone if its size is not 1. Of unknown sizes, those that are named are taken to be 1.
Value lower_squeeze(const Call& op) {
  const Value x = op.x();
  if (x.rank() == 0) return x;
  Axes axes = op.axes("axes");
  if (axes.empty()) {
    axes = axis_range(0, x.rank());
    std::erase_if(axes, [&](int axis) { return x.dim(axis) != 1; });
  }
  std::erase_if(axes, [&](int axis) { return differ(x.dim(axis), 1); });
  return squeeze(x, axes);
}

Value lower_unsqueeze(const Call& op) {
  return reshape_by(op.x(), [&](Dims dims) {
    for (const int axis : op.axes("axes")) {
      require(dims.size() < max_rank, "the result has a rank above the limit of ", max_rank);
      dims.insert(dims.begin() + normalize_axis(axis, dims.size() + 1), 1);
    }
    return dims;
  });
}

Value lower_flatten_range(const Call& op) {
  const Value x = op.x();
  if (x.rank() == 0) return unsqueeze(x, 0);
  const int first = normalize_axis(op.integer("start_axis", 1), x.rank());
  const int last = normalize_axis(op.integer("stop_axis", 1), x.rank());
  require(first <= last, "start_axis ", first, " comes after stop_axis ", last);
  return flatten(x, first, last + 1);
}

Value lower_flatten_to_matrix(const Call& op) {
  return as_matrix(op.x(), normalize_axis(op.integer("axis", 1), op.x().rank() + 1));
}

Value lower_transpose(const Call& op) {
  Axes order = op.axes("axis");
  for (int& axis : order) axis = normalize_axis(axis, op.x().rank());
  return order == axis_range(0, op.x().rank()) ? op.x() : transpose(op.x(), std::move(order));
}

/// The IR's broadcast keeps a size where the request has 1; Paddle asks for that with -1.
Value expand_to(Value x, Value shape) {
  const Dims request = list_entries(shape.type(), "the shape");
  require(request.size() >= x.rank(), "cannot expand ", x.shape(), " to ", request);
  Shape lift;
  bool signs_are_known = true;
  for (const Size& size : request) {
    const size_t back = request.size() - lift.size();
    const bool shrinks = size == 1 && back <= x.rank() && differ(x.shape()[x.rank() - back], 1);
    require(!shrinks, "cannot expand ", x.shape(), " to ", request);
    lift.push_back(size == -1 ? 2 : 0);
    signs_are_known = signs_are_known && (size.is_number() || size.is_non_negative());
  }
  if (!signs_are_known) {
    shape = select(binary(BinaryFunction::equal, shape, scalar_like(shape, -1)), scalar_like(shape, 1), shape);
  } else if (std::ranges::count(lift, 2) > 0) {
    shape = shape + integers(x.graph(), lift);
  }
  return expand(x, shape);
}

Value lower_expand_as(const Call& op) {
  const Value like = op.optional_input("Y");
  return expand_to(op.x(), like ? shape_of(like) : op.size_list("target_shape"));
}

/// Paddle passes over empty parts, whatever their other sizes.
Value lower_concat(const Call& op) {
  std::vector<Value> parts = op.inputs("X");
  const auto is_empty = [](Value part) { return part.type().count() == 0; };
  if (!std::ranges::all_of(parts, is_empty)) std::erase_if(parts, is_empty);
  return concat(std::move(parts), op.integer("axis", 0));
}

}  // namespace

OpMappings shape_ops() {
  return {
      {"reshape2 reshape", "reshape", "X shape|ShapeTensor|Shape -> Out",
       [](const Call& op) { return reshape(op.x(), op.size_list("shape"), Zero::copies_size); }},
      {"", "view_shape", "X -> Out", [](const Call& op) { return reshape(op.x(), op.size_list("dims")); }},
      {"squeeze2 squeeze", "squeeze", "X axes -> Out", along_any_axis("axes", lower_squeeze)},
      {"unsqueeze2 unsqueeze", "unsqueeze", "X axes|AxesTensorList|AxesTensor -> Out",
       along_any_axis("axes", lower_unsqueeze, 1)},
      {"flatten_contiguous_range", "flatten", "X -> Out", lower_flatten_range},
      {"flatten2 flatten", "", "X -> Out", lower_flatten_to_matrix},
      {"transpose2 transpose", "transpose", "X -> Out", lower_transpose, "axis|perm"},
      {"expand_v2", "expand", "X shape|Shape|expand_shapes_tensor -> Out",
       [](const Call& op) { return expand_to(op.x(), op.size_list("shape")); }},
      {"expand_as_v2", "expand_as", "X Y -> Out", lower_expand_as},
      {"concat", "concat", "X axis|AxisTensor -> Out", along_any_axis("axis", lower_concat)},
      {"stack", "stack", "X -> Y", [](const Call& op) { return stack(op.inputs("X"), op.integer("axis", 0)); }},
  };
}

}  // namespace sampan::formats::paddle
