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
  const size_t axis = op.integer("axis", 1) == std::ssize(x.shape()) ? x.rank() : op.axis(x.rank(), 1);
  return reshape_by(x, [&](const Dims& dims) {
    return Dims{product(std::span(dims).first(axis)), product(std::span(dims).subspan(axis))};
  });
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

/// Moves blocks between the channels and the plane of x [N, C, H, W].
struct Blocks {
  explicit Blocks(const Call& op)
      : x(op.x()), size(op.integer("blocksize")), channel_first(op.choice("mode", {"DCR", "CRD"}) == "CRD") {
    require(x.rank() == 4, "the input must have rank 4, not shape ", x.shape());
    require(size.number() > 0, "the block size must be positive, but is ", size);
  }

  /// From [N, the three parts of the depth, H, W] to [N, C, H, row in block, W, column in block].
  Axes order() const { return channel_first ? Axes{0, 1, 4, 2, 5, 3} : Axes{0, 3, 4, 1, 5, 2}; }

  Value to_space() const {
    const Value split = reshape_by(x, [&](const Dims& d) {
      const Size channels = floor_div(d[1], size * size);
      return channel_first ? Dims{d[0], channels, size, size, d[2], d[3]}
                           : Dims{d[0], size, size, channels, d[2], d[3]};
    });
    return flatten(flatten(transpose(split, order()), 4, 6), 2, 4);
  }

  Value to_depth() const {
    const Value split = reshape_by(
        x, [&](const Dims& d) { return Dims{d[0], d[1], floor_div(d[2], size), size, floor_div(d[3], size), size}; });
    return flatten(transpose(split, inverse(order())), 1, 4);
  }

  Value x;
  Size size;
  bool channel_first;
};

}  // namespace

OpMappings shape_ops() {
  return {
      {"DepthToSpace", "input : blocksize mode", [](const Call& op) { return Blocks(op).to_space(); }},
      {"Expand", "input shape", [](const Call& op) { return expand(op.x(), op.input("shape")); }},
      {"Flatten", "input : axis", lower_flatten},
      {"Pad", "data pads value axes : mode pads value", lower_pad},
      {"Reshape", "data shape : allowzero",
       [](const Call& op) {
         return reshape(op.x(), op.input("shape"), op.flag("allowzero") ? Zero::is_zero : Zero::copies_size);
       }},
      {"SpaceToDepth", "input : blocksize mode", [](const Call& op) { return Blocks(op).to_depth(); }},
      {"Squeeze", "data axes : axes", lower_squeeze},
      {"Tile", "input repeats", [](const Call& op) { return tile(op.x(), op.input("repeats")); }},
      {"Transpose", "data : perm", lower_transpose},
      {"Unsqueeze", "data axes : axes", lower_unsqueeze},
  };
}

}  // namespace sampan::formats::onnx
