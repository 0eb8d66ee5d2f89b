// Ops that rearrange, repeat and pad elements.
#include <algorithm>

#include "formats/onnx/call.h"
#include "formats/onnx/ops/helpers.h"
#include "ops/composites.h"
#include "ops/expand.h"
#include "ops/pad.h"
#include "ops/reduce.h"
#include "ops/search.h"
#include "ops/slice.h"
#include "ops/transpose.h"

namespace sampan::formats::onnx {
namespace {

using namespace ir;

/// The axes of a tensor of this rank that are not in the list `axes`, in order.
Value other_axes(Value axes, size_t rank) {
  const size_t count = entry_count(axes);
  require(count <= rank, "cannot drop ", count, " of ", rank, " axes");
  const Value is_other = spread(integers(axes.graph(), Shape(count, 0)), axes, rank, 1);
  return top_k(is_other, integers(axes.graph(), {static_cast<int64_t>(rank - count)}), 0).positions;
}

Value lower_squeeze(const Call& op) {
  const Value x = op.x();
  if (!op.is_fixed("axes")) return reshape(x, gather(shape_of(x), other_axes(op.list("axes"), x.rank()), 0));
  if (op.has("axes")) return squeeze(x, op.axes(x.rank()));
  Axes ones = axis_range(0, x.rank());
  std::erase_if(ones, [&](int axis) { return x.dim(axis) != 1; });
  const Value y = squeeze(x, ones);
  // A rank is fixed at loading, so open axes stay, and the run checks that none has size 1. A vector that is only
  // gathered from needs no check: as a single number it could not be. Detectors end so, and may find just one box.
  if (y.type().is_static() || (y.rank() == 1 && op.frame().is_only_first_input_of(op.output_name(0), "Gather")))
    return y;
  const Value sizes = shape_of(y);
  const Value has_no_ones =
      reduce(Reduction::min, binary(BinaryFunction::not_equal, sizes, scalar_like(sizes, 1)), {0});
  return emit(Guard{"without axes, a size that the model leaves open must not be 1"}, {has_no_ones, y});
}

Value lower_unsqueeze(const Call& op) {
  const Value x = op.x();
  const Value given = op.list("axes");
  const size_t rank = x.rank() + entry_count(given);
  if (!op.is_fixed("axes")) return reshape(x, spread(shape_of(x), other_axes(given, rank), rank, 1));
  Axes axes = op.axes(rank);
  std::ranges::sort(axes);
  return reshape_by(x, [&](Dims dims) {
    for (const int axis : axes) dims.insert(dims.begin() + axis, 1);
    return dims;
  });
}

Value lower_flatten(const Call& op) {
  const Value x = op.x();
  return as_matrix(x, op.integer("axis", 1) == std::ssize(x.shape()) ? x.rank() : op.axis(x.rank(), 1));
}

Value lower_transpose(const Call& op) {
  const Value x = op.x();
  Axes order;
  for (const int64_t axis : op.integers("perm")) order.push_back(normalize_axis(axis, x.rank()));
  if (!op.has("perm")) {
    order = axis_range(0, x.rank());
    std::ranges::reverse(order);
  }
  return transpose(x, std::move(order));
}

Value lower_pad(const Call& op) {
  const Value x = op.x();
  const Value pads = op.list("pads");
  const auto count = static_cast<int64_t>(op.has("axes") ? entry_count(op.list("axes")) : x.rank());
  require(!differ(pads.dim(0), 2 * count), "needs ", 2 * count, " pads, but has ", pads.dim(0));
  const auto side = [&](int64_t start, int64_t end) {
    const Value given = slice(pads, 0, start, end);
    return op.has("axes") ? spread(given, op.list("axes"), x.rank(), 0) : given;
  };
  const auto border = op.choose<Border>("mode", {"constant", "reflect", "edge", "wrap"});
  return pad(x, side(0, count), side(count, Slice::beyond), border,
             op.has("value") ? as_scalar(op.list("value", x.dtype())) : Value());
}

Lowering in_blocks(Value (*move)(Value, int64_t, Depth)) {
  return [move](const Call& op) {
    return move(op.x(), op.integer("blocksize"), op.choose<Depth>("mode", {"DCR", "CRD"}));
  };
}

}  // namespace

OpMappings shape_ops() {
  return {
      {"DepthToSpace", "input : blocksize mode", in_blocks(depth_to_space)},
      {"Expand", "input shape", [](const Call& op) { return expand(op.x(), op.input("shape")); }},
      {"Flatten", "input : axis", lower_flatten},
      {"Pad", "data pads value axes : mode pads value", lower_pad},
      {"Reshape", "data shape : allowzero",
       [](const Call& op) {
         return reshape(op.x(), op.input("shape"), op.flag("allowzero") ? Zero::is_zero : Zero::copies_size);
       }},
      {"SpaceToDepth", "input : blocksize mode", in_blocks(space_to_depth)},
      {"Squeeze", "data axes : axes", lower_squeeze},
      {"Tile", "input repeats", [](const Call& op) { return tile(op.x(), op.input("repeats")); }},
      {"Transpose", "data : perm", lower_transpose},
      {"Unsqueeze", "data axes : axes", lower_unsqueeze},
  };
}

}  // namespace sampan::formats::onnx
