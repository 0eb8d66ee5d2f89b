#include "ops/reduce.h"

#include <algorithm>
#include <limits>

#include "base/elements.h"
#include "ops/reshape.h"

namespace sampan::ir {
namespace {

template <class Number>
Number combine(Reduction reduction, Number total, Number x) {
  using Wrapping = std::conditional_t<std::is_integral_v<Number>, std::uint64_t, Number>;
  const bool is_nan = !(x <= 0 || x >= 0);
  switch (reduction) {
    case Reduction::max: return x > total || is_nan ? x : total;
    case Reduction::min: return x < total || is_nan ? x : total;
    case Reduction::product: return static_cast<Number>(static_cast<Wrapping>(total) * static_cast<Wrapping>(x));
    default: return static_cast<Number>(static_cast<Wrapping>(total) + static_cast<Wrapping>(x));
  }
}

template <class Number>
Number start(Reduction reduction) {
  using Limits = std::numeric_limits<Number>;
  switch (reduction) {
    case Reduction::max: return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
    case Reduction::min: return Limits::has_infinity ? Limits::infinity() : Limits::max();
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
  return type;
}

void Reduce::reference(Tensors operands, Tensor& out) const {
  const Tensor& x = operands[0];
  with_number_type(x.dtype(), [&]<class Number>(Number) {
    const std::vector<Number> values = elements<Number>(x);
    std::vector<Number> totals(out.size(), start<Number>(reduction));
    const Strides into = broadcast_strides(out.shape(), row_major_strides(out.shape()), x.rank());
    for_each_run<2>(x.shape(), {row_major_strides(x.shape()), into}, [&](auto at, auto steps, int64_t length) {
      for (int64_t i = 0; i < length; ++i) {
        Number& total = totals[at[1] + i * steps[1]];
        total = combine(reduction, total, values[at[0] + i]);
      }
    });
    const int64_t count = x.size() / out.size();
    if (reduction == Reduction::mean && (count > 0 || is_float(x.dtype()))) {
      for (Number& total : totals) total /= static_cast<Number>(count);
    }
    store(totals, out);
  });
}

Value reduce(Reduction reduction, Value x, Axes axes, ReducedAxes reduced) {
  for (int& axis : axes) axis = normalize_axis(axis, x.rank());
  std::sort(axes.begin(), axes.end());
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  if (axes.empty()) return x;
  const Value y = emit(Reduce{reduction, axes}, {x});
  return reduced == ReducedAxes::kept ? y : squeeze(y, axes);
}

}  // namespace sampan::ir
