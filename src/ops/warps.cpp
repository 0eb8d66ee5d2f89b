#include "ops/warps.h"

#include "base/elements.h"
#include "ops/arange.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/concat.h"
#include "ops/conv.h"
#include "ops/grid_sample.h"
#include "ops/matmul.h"
#include "ops/operands.h"
#include "ops/reshape.h"
#include "ops/sizes.h"
#include "ops/slice.h"
#include "ops/transpose.h"

namespace sampan::ir {

Value coordinate_grid(Value sizes, DType dtype, AxisOrder order) {
  const int64_t rank = std::ssize(list_entries(sizes.type(), "the sizes"));
  Value grid;
  for (int64_t axis = 0; axis < rank; ++axis) {
    Shape along(rank + 1, 1);
    along[axis] = -1;
    Shape unit(rank);
    unit[order == AxisOrder::first_first ? axis : rank - 1 - axis] = 1;
    const Value term = reshape(cast(arange(slice(sizes, 0, axis, axis + 1)), dtype), along) *
                       cast(integers(sizes.graph(), unit), dtype);
    grid = grid ? grid + term : term;
  }
  return grid;
}

Value affine_grid(Value theta, Value sizes, bool align_corners) {
  require_float(theta.type());
  require_rank(theta.type(), 3, "theta");
  const int64_t rank = std::ssize(list_entries(sizes.type(), "the sizes"));
  require(rank == 2 || rank == 3, "the grid must have 2 or 3 spatial axes, not ", rank);
  require_shape(theta.type(), {theta.dim(0), rank, rank + 1}, "theta");
  const Value lengths = cast(slice(sizes, 0, -1, -Slice::beyond, -1), theta.dtype());
  const Value pixels = flatten(coordinate_grid(sizes, theta.dtype(), AxisOrder::last_first), 0, rank);
  const Value points =
      (align_corners ? pixels * 2 / maximum(lengths - 1, scalar_like(theta, 1)) : (pixels * 2 + 1) / lengths) - 1;
  const Value maps = swap_axes(theta, 1, 2);
  const Value moved = matmul(points, slice(maps, 1, 0, rank)) + slice(maps, 1, rank, rank + 1);
  Measure measure(theta.graph());
  const Value batch = measure.list({measure(theta)[0]});
  return reshape(moved, concat({batch, cast(sizes, DType::int64), integers(theta.graph(), {rank})}, 0));
}

// Each output's K samples are laid side by side in a row, which leaves a plain 1 x K convolution with stride K.
Value deformable_conv(Value x, Value weight, Value offsets, Value mask, const DeformableConv& op) {
  Graph& graph = x.graph();
  require_rank(x.type(), 4, "the input");
  require_rank(weight.type(), 4, "the weight");
  op.window.check(2);
  require<UnsupportedError>(
      weight.dim(2).is_number() && weight.dim(3).is_number() && op.window.padding == Padding::given,
      "the kernel size and the padding must be known at loading");
  const int64_t groups = op.offset_groups;
  require(groups > 0 && !differ(floor_div(x.dim(1), Size(groups)) * groups, x.dim(1)), "the channels of input ",
          x.shape(), " cannot be cut into ", groups, " offset groups");
  const Shape kernel = to_shape({weight.dim(2), weight.dim(3)});
  const int64_t taps = element_count(kernel);
  const auto output_size = [&](const Dims& input, size_t axis) {
    return op.window.output_size(axis, input[axis + 2], kernel[axis]);
  };
  const auto require_for_each_tap = [&](Value value, int64_t count, std::string_view role) {
    require_shape(value.type(),
                  {x.dim(0), Size(groups) * taps * count, output_size(x.shape(), 0), output_size(x.shape(), 1)}, role);
  };
  require_for_each_tap(offsets, 2, "the offsets");
  if (mask) require_for_each_tap(mask, 1, "the mask");

  Measure measure(graph);
  const Dims in = measure(x);
  const Size images = in[0] * groups;
  const Size height = output_size(in, 0);
  const Size width = output_size(in, 1);
  const auto by_pixel = [&](Value value, int64_t count) {
    return transpose(reshape(value, measure.list({images, Size(taps) * count, height, width})), {0, 2, 3, 1});
  };
  const auto setting = [&](int64_t WindowAxis::* member) {
    return cast(integers(graph, {op.window.axes[0].*member, op.window.axes[1].*member}), offsets.dtype());
  };
  const auto positions = [&](Value sizes) { return coordinate_grid(sizes, offsets.dtype(), AxisOrder::first_first); };
  const Value corners =
      positions(measure.list({height, width})) * setting(&WindowAxis::stride) - setting(&WindowAxis::pad_before);
  const Value spread = flatten(positions(integers(graph, kernel)), 0, 2) * setting(&WindowAxis::dilation);
  const Value points = by_pixel(offsets, 2) + flatten(unsqueeze(corners, 2) + spread, 2, 4);

  std::vector<Value> operands{reshape(x, measure.list({images, floor_div(in[1], Size(groups)), in[2], in[3]})),
                              reshape(points, measure.list({images, height, width * taps, 2}))};
  if (mask) operands.push_back(flatten(by_pixel(mask, 1), 2, 4));
  const Value samples = emit(GridSample{.coordinates = GridSample::Coordinates::pixels}, std::move(operands));
  return emit(
      Conv{{{WindowAxis{}, WindowAxis{.stride = taps}}}, op.groups},
      {reshape(samples, measure.list({in[0], in[1], height, width * taps})), unsqueeze(flatten(weight, 2, 4), 2)});
}

}  // namespace sampan::ir
