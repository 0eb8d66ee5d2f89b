// Ops that combine the elements along axes.

#include "formats/paddle/call.h"
#include "formats/paddle/ops/any_axis.h"
#include "ops/arg_extreme.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/composites.h"
#include "ops/cumulative_sum.h"
#include "ops/reduce_along.h"
#include "ops/reshape.h"
#include "ops/select.h"
#include "ops/unary.h"

namespace sampan::formats::paddle {
namespace {

using namespace ir;

Value reduced(const Call& op, Reduction reduction, Value x) {
  const ReducedAxes kept = op.flag("keep_dim") ? ReducedAxes::kept : ReducedAxes::dropped;
  const Value axes = op.size_list("dim");
  if (axes.dim(0) == 0 || op.flag("reduce_all") || x.rank() == 0) {
    return reduce(reduction, x, axis_range(0, x.rank()), kept);
  }
  if (axes.is_constant()) return reduce(reduction, x, op.axes("dim"), kept);
  return emit(ReduceAlong{reduction, kept}, {x, axes});
}

Lowering plain(Reduction reduction) {
  return [reduction](const Call& op) {
    return reduced(op, reduction, cast(op.x(), op.dtype("out_dtype").value_or(op.x().dtype())));
  };
}

Lowering logical(Reduction reduction) {
  return [reduction](const Call& op) { return reduced(op, reduction, cast(op.x(), DType::boolean)); };
}

Value summed(const Call& op, Value x) {
  const DType own = x.dtype();
  const bool widens = own == DType::boolean || (own == DType::int32 && !op.writer().is_before(2, 3));
  return reduced(op, Reduction::sum, cast(x, op.dtype("out_dtype").value_or(widens ? DType::int64 : own)));
}

Value lower_sum_of_numbers(const Call& op) {
  return summed(op, select(unary(UnaryFunction::is_nan, op.x()), scalar_like(op.x(), 0), op.x()));
}

/// The attribute `unbiased` only repeats the correction, and not always rightly.
Value lower_variance(const Call& op) {
  const Value x = op.x();
  require_float(x.type());
  const Axes given = op.has("dim") && x.rank() > 0 ? op.axes("dim") : axis_range(0, x.rank());
  const Value centred = x - mean(x, given);
  const Value squares =
      reduce(Reduction::sum, centred * centred, given, op.flag("keep_dim") ? ReducedAxes::kept : ReducedAxes::dropped);
  const Value freedom = cast(count_along(x, given), x.dtype()) - op.real("correction", 1);
  return squares / maximum(freedom, scalar_like(x, 0));
}

Value lower_log_sum_exp(const Call& op) {
  const Value x = op.x();
  const bool is_whole = !op.has("dim") || op.flag("reduce_all") || x.rank() == 0;
  const Axes axes = is_whole ? axis_range(0, x.rank()) : op.axes("dim");
  const Value y = log_sum_exp(x, axes);
  return op.flag("keep_dim") ? y : squeeze(y, axes);
}

/// The first version of the op asks whether any element is NaN or infinite.
Value has_any(Value x, UnaryFunction test) { return reduce(Reduction::sum, unary(test, as_vector(x)), {0}); }

Lowering position_of(Reduction extreme) {
  return [extreme](const Call& op) {
    const Value x = op.x();
    const bool is_flat = op.flag("flatten") || x.rank() == 0;
    const int axis = is_flat ? 0 : normalize_axis(op.integer("axis"), x.rank());
    Value position = emit(ArgExtreme{extreme, axis}, {is_flat ? as_vector(x) : x});
    if (!op.flag("keepdims")) {
      position = squeeze(position, {axis});
    } else if (is_flat) {
      position = reshape(position, Shape(x.rank(), 1));
    }
    return cast(position, op.dtype("dtype").value_or(DType::int64));
  };
}

Value lower_cumsum(const Call& op) {
  const Value x = op.flag("flatten") ? as_vector(op.x()) : op.x();
  const Value line = x.rank() == 0 ? unsqueeze(x, 0) : x;
  const CumulativeSum sums{op.flag("exclusive"), op.flag("reverse")};
  const Value y = emit(sums, {line, op.scalar("axis", DType::int64, -1)});
  return x.rank() == 0 ? squeeze(y, {0}) : y;
}

}  // namespace

OpMappings reduction_ops() {
  constexpr std::string_view renames = "dim|axis keep_dim|keepdim out_dtype|dtype";
  return {
      {"reduce_sum", "sum", "X dim -> Out", [](const Call& op) { return summed(op, op.x()); }, renames},
      {"", "nansum", "X dim -> Out", lower_sum_of_numbers, renames},
      {"", "var", "X dim -> Out", lower_variance, renames},
      {"", "std", "X dim -> Out", [](const Call& op) { return sqrt(lower_variance(op)); }, renames},
      {"reduce_mean mean", "mean mean_all", "X dim -> Out", plain(Reduction::mean), renames},
      {"reduce_max", "max", "X dim -> Out", plain(Reduction::max), renames},
      {"reduce_min", "min", "X dim -> Out", plain(Reduction::min), renames},
      {"reduce_prod", "prod", "X dim -> Out", plain(Reduction::product), renames},
      {"reduce_all", "all", "X dim -> Out", logical(Reduction::product), renames},
      {"reduce_any", "any", "X dim -> Out", logical(Reduction::sum), renames},
      {"reduce_amax", "amax", "X dim -> Out", plain(Reduction::max), renames},
      {"reduce_amin", "amin", "X dim -> Out", plain(Reduction::min), renames},
      {"logsumexp", "logsumexp", "X -> Out", lower_log_sum_exp, renames},
      {"frobenius_norm", "frobenius_norm", "X dim -> Out",
       [](const Call& op) { return sqrt(reduced(op, Reduction::sum, op.x() * op.x())); }, renames},
      {"isnan", "", "X -> Out", [](const Call& op) { return has_any(op.x(), UnaryFunction::is_nan); }},
      {"isinf", "", "X -> Out", [](const Call& op) { return has_any(op.x(), UnaryFunction::is_infinite); }},
      {"arg_max", "argmax", "X axis -> Out", along_any_axis("axis", position_of(Reduction::max))},
      {"arg_min", "argmin", "X axis -> Out", along_any_axis("axis", position_of(Reduction::min))},
      {"cumsum", "cumsum", "X axis -> Out", lower_cumsum},
  };
}

}  // namespace sampan::formats::paddle
