#include "ops/composites.h"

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

}  // namespace

Value tile(Value x, Value repeats) {
  const Dims counts = list_entries(repeats.type(), "the repeats");
  require(counts.size() == x.rank(), "the repeats ", counts, " do not fit the axes of ", x.shape());
  repeats = cast(as_vector(repeats), DType::int64);
  for (auto axis = static_cast<int>(x.rank()) - 1; axis >= 0; --axis) {
    if (counts[axis] == 1) continue;
    const Value copies = concat({slice(repeats, 0, axis, axis + 1), integers(x.graph(), Shape(x.rank() - axis, 1))}, 0);
    x = flatten(expand(unsqueeze(x, axis), copies), axis, axis + 2);
  }
  return x;
}

Value triangle(Value x, Triangle kept, Value diagonal) {
  require(x.rank() >= 2, "needs matrices, not shape ", x.shape());
  const Value own = positions_along(x, -1) - positions_along(x, -2);
  const Value last = cast(diagonal, DType::int64);
  return select(kept == Triangle::lower ? less(last, own) : less(own, last), scalar_like(x, 0), x);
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
  const Value beyond_one = sum(terms - large, axes) + (sum(large, axes) - 1);
  return cast(shifted - unary(UnaryFunction::log1p, beyond_one), x.dtype());
}

Value celu(Value x, double alpha) { return unary(UnaryFunction::elu, x / alpha, 1) * alpha; }

Value selu(Value x, double alpha, double scale) { return unary(UnaryFunction::elu, x, alpha) * scale; }

Value softsign(Value x) { return x / (unary(UnaryFunction::abs, x) + 1); }

Value thresholded_relu(Value x, double threshold, Value otherwise) {
  return select(less(scalar_like(x, threshold), x), x, otherwise);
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
