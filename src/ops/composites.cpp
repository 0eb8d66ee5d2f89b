#include "ops/composites.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/arange.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/concat.h"
#include "ops/expand.h"
#include "ops/layer_norm.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/scatter.h"
#include "ops/search.h"
#include "ops/select.h"
#include "ops/sizes.h"
#include "ops/slice.h"
#include "ops/transpose.h"
#include "ops/unary.h"

namespace sampan::ir {
namespace {

/// Normalises each row of [N, rows, length], and gives the result the shape of `x`, a gain and a bias.
Value normalize_rows(Value x, Value rows, Value gain, Value bias, double epsilon) {
  const auto per_channel = [&](Value values) {
    require(!differ(values.type().count(), x.dim(1)), "input ", x.shape(), " has ", x.dim(1),
            " channels, but a gain or bias has shape ", values.shape());
    return cast(along_axis(values, x, 1), x.dtype());
  };
  Value y = reshape_like(layer_norm(rows, {}, {}, -1, epsilon), x);
  if (gain) y = y * per_channel(gain);
  return bias ? y + per_channel(bias) : y;
}

void require_channels(Value x) {
  require(x.rank() >= 2, "the input needs batch and channel axes, but has shape ", x.shape());
}

/// From [N, the three parts of the depth, H, W] to [N, C, H, row in block, W, column in block].
Axes order_of_blocks(Value x, int64_t block, Depth depth) {
  require(x.rank() == 4, "the input must have rank 4, but has shape ", x.shape());
  require(block > 0, "the block size must be positive, but is ", block);
  return depth == Depth::place_fastest ? Axes{0, 1, 4, 2, 5, 3} : Axes{0, 3, 4, 1, 5, 2};
}

bool are_multiples(Value scales, int64_t denominator) {
  const auto is_multiple = [&](double scale) {
    const double numerator = scale * static_cast<double>(denominator);
    return numerator == std::floor(numerator) && std::abs(scale) < 1e9;
  };
  return scales.is_constant() && std::ranges::all_of(elements<double>(scales.tensor()), is_multiple);
}

}  // namespace

Value axis_length(Value x, int64_t axis) {
  const int along = normalize_axis(axis, x.rank());
  return slice(shape_of(x), 0, along, along + 1);
}

Value count_along(Value x, const Axes& axes) {
  Measure measure(x.graph());
  const Dims dims = measure(x);
  Size count = 1;
  for (const int axis : axes) count = count * dims[normalize_axis(axis, x.rank())];
  return as_scalar(measure.list({count}));
}

Value filled_like(Value x, double number) { return expand(scalar_like(x, number), shape_of(x)); }

Value as_matrix(Value x, size_t axis) {
  return reshape_by(x, [&](const Dims& dims) {
    return Dims{product(std::span(dims).first(axis)), product(std::span(dims).subspan(axis))};
  });
}

Value in_groups(Value x, int axis, int64_t count) {
  return reshape_by(x, [&](Dims dims) {
    dims[axis] = floor_div(dims[axis], Size(count));
    dims.insert(dims.begin() + axis, count);
    return dims;
  });
}

std::vector<Value> split(Value x, int axis, const std::vector<Value>& lengths) {
  std::vector<Value> bounds{integers(x.graph(), {0})};
  for (const Value length : lengths) bounds.push_back(bounds.back() + length);
  const Size total = list_entries(bounds.back().type(), "the sizes")[0];
  require(!differ(total, x.dim(axis)), "the parts add up to ", total, ", but axis ", axis, " of ", x.shape(), " has ",
          x.dim(axis));
  if (total != x.dim(axis)) {  // this reshape repeats the check once the sizes are known
    const Value shape = shape_of(x);
    x = reshape(x, concat({slice(shape, 0, 0, axis), bounds.back(), slice(shape, 0, axis + 1, Slice::beyond)}, 0));
  }
  std::vector<Value> parts;
  for (size_t i = 1; i < bounds.size(); ++i) parts.push_back(slice(x, {axis}, bounds[i - 1], bounds[i]));
  return parts;
}

Value depth_to_space(Value x, int64_t block, Depth depth) {
  const Axes order = order_of_blocks(x, block, depth);
  const Value parts = reshape_by(x, [&](const Dims& d) {
    const Size channels = floor_div(d[1], Size(block) * block);
    return depth == Depth::place_fastest ? Dims{d[0], channels, block, block, d[2], d[3]}
                                         : Dims{d[0], block, block, channels, d[2], d[3]};
  });
  return reshape_by(transpose(parts, order), [](const Dims& d) { return Dims{d[0], d[1], d[2] * d[3], d[4] * d[5]}; });
}

Value space_to_depth(Value x, int64_t block, Depth depth) {
  const Axes order = order_of_blocks(x, block, depth);
  const Size side = block;
  const Value parts = reshape_by(
      x, [&](const Dims& d) { return Dims{d[0], d[1], floor_div(d[2], side), side, floor_div(d[3], side), side}; });
  return flatten(transpose(parts, inverse(order)), 1, 4);
}

Value scaled_sizes(Value x, const Axes& axes, Value scales) {
  constexpr int64_t unit = 64;
  Measure measure(x.graph());
  Dims sizes = permuted(measure(x), axes);
  if (!are_multiples(scales, unit)) return cast(cast(measure.list(sizes), DType::float32) * scales, DType::int64);
  const std::vector<double> factors = elements<double>(scales.tensor());
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto steps = static_cast<int64_t>(factors[i] * unit);
    const int64_t common = std::gcd(steps, unit);
    sizes[i] = floor_div(sizes[i] * (steps / common), Size(unit / common));
  }
  return measure.list(std::move(sizes));
}

bool are_whole(Value scales) { return are_multiples(scales, 1); }

Value tile(Value x, Value repeats) {
  const Dims counts = list_entries(repeats.type(), "the repeats");
  require(counts.size() == x.rank(), "the repeats ", counts, " do not fit the axes of ", x.shape());
  repeats = cast(as_vector(repeats), DType::int64);
  // Only merging an axis with its repeats copies, so that is put off for as long as the rank allows.
  constexpr size_t highest_rank = 8;
  Axes unmerged;
  const auto merge = [&] {
    for (; !unmerged.empty(); unmerged.pop_back()) x = flatten(x, unmerged.back(), unmerged.back() + 2);
  };
  for (auto axis = static_cast<int>(x.rank()) - 1; axis >= 0; --axis) {
    if (counts[axis] == 1) continue;
    if (x.rank() >= highest_rank) merge();
    const Value copies = concat({slice(repeats, 0, axis, axis + 1), integers(x.graph(), Shape(x.rank() - axis, 1))}, 0);
    x = expand(unsqueeze(x, axis), copies);
    unmerged.push_back(axis);
  }
  merge();
  return x;
}

Value triangle(Value x, Triangle kept, Value diagonal) {
  require(x.rank() >= 2, "needs matrices, not shape ", x.shape());
  const Value column = positions_along(x, -1);
  const Value reach = scalar_like(column, max_elements);
  const Value last = positions_along(x, -2) + maximum(minimum(cast(diagonal, DType::int64), reach), 0 - reach);
  // Each element is compared, which is quicker in 32 bits.
  const bool is_narrow = x.dim(-1).is_number() && x.dim(-1).number() < INT32_MAX;
  const auto compared = [&](Value at) {
    return is_narrow ? cast(maximum(minimum(at, scalar_like(at, INT32_MAX)), scalar_like(at, -1)), DType::int32) : at;
  };
  return select(
      kept == Triangle::lower ? less(compared(last), compared(column)) : less(compared(column), compared(last)),
      scalar_like(x, 0), x);
}

Value masked_select(Value x, Value mask) {
  x = expand(x, shape_of(mask));
  return gather_nd(x, non_zero(expand(mask, shape_of(x))));
}

Value log_sum_exp(Value x, const Axes& axes) {
  const Value largest = reduce(Reduction::max, x, axes);
  const Value shift = select(unary(UnaryFunction::is_infinite, largest), scalar_like(x, 0), largest);
  return unary(UnaryFunction::log, sum(exp(x - shift), axes)) + shift;
}

Value log_softmax(Value x, int64_t axis) {
  const Axes axes{normalize_axis(axis, x.rank())};
  const Value wide = is_float(x.dtype()) && size_of(x.dtype()) < 4 ? cast(x, DType::float32) : x;
  const Value shifted = wide - reduce(Reduction::max, wide, axes);
  // The largest term is 1 and would swallow tiny ones, so large and small parts are summed apart.
  const Value terms = exp(shifted);
  const Value large = hard_sigmoid(terms, 2, -1);
  const Value beyond_one = sum(terms - large, axes) + (sum(large, axes) + -1);
  return cast(shifted - unary(UnaryFunction::log1p, beyond_one), x.dtype());
}

Value celu(Value x, double alpha) { return unary(UnaryFunction::elu, x / alpha, 1) * alpha; }

Value selu(Value x, double alpha, double scale) { return unary(UnaryFunction::elu, x, alpha) * scale; }

Value softsign(Value x) { return x / (unary(UnaryFunction::abs, x) + 1); }

Value thresholded_relu(Value x, double threshold, Value otherwise) {
  return select(less(scalar_like(x, threshold), x), x, otherwise);
}

Value inverse_rms(Value x, int64_t axis, double epsilon) {
  return unary(UnaryFunction::rsqrt, mean(x * x, axis_range(normalize_axis(axis, x.rank()), x.rank())) + epsilon);
}

// The mean over neighbouring channels is a pooling of [N, 1, C, positions].
Value local_response_norm(Value x, int64_t size, double alpha, double beta, double bias) {
  require(size > 0, "the size must be positive, but is ", size);
  const Window window{{{.pad_before = (size - 1) / 2, .pad_after = size / 2}, {}}};
  const Value squares = unsqueeze(flatten(x * x, 2, x.rank()), 1);
  const Value means = reshape_like(emit(Pool{Pooling::padded_average, {size, 1}, window}, {squares}), x);
  return x * binary(BinaryFunction::power, means * alpha + bias, scalar_like(x, -beta));
}

Value prelu(Value x, Value slope) {
  const std::optional<double> only = scalar_value(slope);
  if (only && is_float(x.dtype()) && slope.rank() <= x.rank()) return unary(UnaryFunction::leaky_relu, x, *only);
  return relu(x) + minimum(x, scalar_like(x, 0)) * slope;
}

Value group_norm(Value x, int64_t groups, Value gain, Value bias, double epsilon) {
  require_channels(x);
  require(groups > 0 && !differ(floor_div(x.dim(1), Size(groups)) * groups, x.dim(1)), "groups=", groups,
          " does not divide the channels of ", x.shape());
  const Value rows = reshape_by(x, [&](const Dims& d) {
    return Dims{d[0], groups, floor_div(d[1], Size(groups)) * product(std::span(d).subspan(2))};
  });
  return normalize_rows(x, rows, gain, bias, epsilon);
}

Value instance_norm(Value x, Value gain, Value bias, double epsilon) {
  require_channels(x);
  return normalize_rows(x, flatten(x, 2, x.rank()), gain, bias, epsilon);
}

}  // namespace sampan::ir
