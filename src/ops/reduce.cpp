#include "ops/reduce.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "base/elements.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/expand.h"
#include "ops/reshape.h"
#include "ops/select.h"
#include "ops/sizes.h"

namespace sampan::ir {
namespace {

template <class Number>
Number combine(Reduction reduction, Number total, Number x) {
  using Wrapping = std::conditional_t<std::is_integral_v<Number>, std::uint64_t, Number>;
  const bool is_nan = std::isnan(x);
  switch (reduction) {
    case Reduction::max: return x > total || is_nan ? x : total;
    case Reduction::min: return x < total || is_nan ? x : total;
    case Reduction::product: return static_cast<Number>(static_cast<Wrapping>(total) * static_cast<Wrapping>(x));
    default: return static_cast<Number>(static_cast<Wrapping>(total) + static_cast<Wrapping>(x));
  }
}

template <class Number>
std::pair<Number, Number> extremes(DType dtype) {
  if constexpr (std::is_floating_point_v<Number>) {
    return {-std::numeric_limits<Number>::infinity(), std::numeric_limits<Number>::infinity()};
  } else {
    if (dtype == DType::boolean || dtype == DType::uint8) return {0, dtype == DType::boolean ? 1 : 255};
    const Number highest = std::numeric_limits<Number>::max() >> (64 - 8 * size_of(dtype));
    return {-highest - 1, highest};
  }
}

template <class Number>
Number start(Reduction reduction, DType dtype) {
  const auto [lowest, highest] = extremes<Number>(dtype);
  switch (reduction) {
    case Reduction::max: return lowest;
    case Reduction::min: return highest;
    case Reduction::product: return 1;
    default: return 0;
  }
}

}  // namespace

std::string_view Reduce::name() const {
  constexpr std::array names{"reduce_sum", "reduce_mean", "reduce_max", "reduce_min", "reduce_product"};
  return names.at(static_cast<size_t>(reduction));
}

Type Reduce::infer(Types operands) const {
  Type type(operands[0].dtype, operands[0].shape);
  for (const int axis : axes) type.shape[normalize_axis(axis, type.rank())] = 1;
  if (operands[0].elements && !operands[0].value && (reduction == Reduction::sum || reduction == Reduction::product)) {
    const Dims& entries = *operands[0].elements;
    type.elements =
        Dims{reduction == Reduction::sum ? std::accumulate(entries.begin(), entries.end(), Size(0)) : product(entries)};
  }
  return type;
}

int64_t Reduce::combined(int64_t total, int64_t x) const { return combine(reduction, total, x); }

void Reduce::reference(Tensors operands, Tensor& out) const {
  const Tensor& x = operands[0];
  with_number_type(x.dtype(), [&]<class Number>(Number) {
    const Working<Number> values = working_copy<Number>(x);
    Working<Number> totals = filled<Number>(out.size(), start<Number>(reduction, x.dtype()));
    const Strides into = broadcast_strides(out.shape(), row_major_strides(out.shape()), x.rank());
    for_each_run<2>(x.shape(), {row_major_strides(x.shape()), into}, [&](auto at, auto steps, int64_t length) {
      for (int64_t i = 0; i < length; ++i) {
        Number& total = totals[at[1] + i * steps[1]];
        total = combine(reduction, total, values[at[0] + i]);
      }
    });
    const int64_t count = x.size() / out.size();
    if (reduction == Reduction::mean && (count > 0 || is_float(x.dtype()))) {
      for_each_index(out.size(), [&](int64_t i) { totals[i] /= static_cast<Number>(count); });
    }
    store(totals, out);
  });
}

Value Reduce::grad(const Backward& at) const {
  const Value x = at.x();
  const Value dy = at.dy();
  switch (reduction) {
    case Reduction::sum: return expand(dy, shape_of(x));
    case Reduction::mean: {
      Measure measure(x.graph());
      const Value count = measure.list({product(permuted(measure(x), axes))});
      // A 16-bit float cannot hold the count.
      const DType wide = x.dtype() == DType::float64 ? DType::float64 : DType::float32;
      return expand(cast(cast(dy, wide) / cast(count, wide), x.dtype()), shape_of(x));
    }
    case Reduction::product: {
      // The product of all other elements, which dividing the result would not give beside a zero.
      const Value zero = scalar_like(x, 0);
      const Value is_zero = cast(equal(x, zero), x.dtype());
      const Value factors = x + is_zero;
      return select(equal(sum(is_zero, axes), is_zero), dy * reduce(reduction, factors, axes) / factors, zero);
    }
    default: {
      const Value is_chosen = cast(equal(x, at.y()), x.dtype());
      return is_chosen * (dy / sum(is_chosen, axes));
    }
  }
}

Value reduce(Reduction reduction, Value x, Axes axes, ReducedAxes reduced) {
  for (int& axis : axes) axis = normalize_axis(axis, x.rank());
  std::sort(axes.begin(), axes.end());
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  if (axes.empty()) return x;
  const Value y = emit(Reduce{reduction, axes}, {x});
  return reduced == ReducedAxes::kept ? y : squeeze(y, axes);
}

Value sum_like(Value x, Value like) {
  if (!x) return x;
  const auto added = static_cast<int>(x.rank() - like.rank());
  Axes summed = axis_range(0, added);
  Axes undecided;
  for (const int axis : axis_range(0, like.rank())) {
    const Size& size = like.dim(axis);
    if (size == x.dim(added + axis)) continue;
    if (size == 1) summed.push_back(added + axis);
    if (!size.is_number()) undecided.push_back(axis);
  }
  x = squeeze(sum(x, summed), axis_range(0, added));
  for (const int axis : undecided) {
    // Only the run tells whether n positions came from m = n or from m = 1. Either way they are n - m + 1 copies of m.
    Measure measure(x.graph());
    Dims dims = measure(x);
    const Size size = measure(like)[axis];
    const Size copies = std::exchange(dims[axis], size) - size + 1;
    dims.insert(dims.begin() + axis, copies);
    x = reduce(Reduction::sum, reshape(x, measure.list(std::move(dims))), {axis}, ReducedAxes::dropped);
  }
  return x;
}

}  // namespace sampan::ir
