// Reductions, global pooling among them.
#include <cmath>

#include "formats/onnx/call.h"
#include "formats/onnx/ops/helpers.h"
#include "ops/arg_extreme.h"
#include "ops/cast.h"
#include "ops/reduce_along.h"
#include "ops/select.h"
#include "ops/slice.h"
#include "ops/unary.h"

namespace sampan::formats::onnx {
namespace {

using namespace ir;
using F = UnaryFunction;

Value reduce_as(const Call& op, Reduction reduction, Value x, ReducedAxes reduced) {
  if (!op.is_fixed("axes")) return emit(ReduceAlong{reduction, reduced}, {x, op.list("axes")});
  if (op.has("axes")) return reduce(reduction, x, op.axes(x.rank()), reduced);
  return op.flag("noop_with_empty_axes") ? x : reduce(reduction, x, axis_range(0, x.rank()), reduced);
}

ReducedAxes reduced_axes(const Call& op) {
  return op.flag("keepdims", true) ? ReducedAxes::kept : ReducedAxes::dropped;
}

Value total(const Call& op, Value x) { return reduce_as(op, Reduction::sum, x, reduced_axes(op)); }

OpMapping reducing(std::string_view type, Lowering lower) {
  return {type, "data axes : axes keepdims noop_with_empty_axes", std::move(lower)};
}

OpMapping reducing(std::string_view type, Reduction reduction) {
  return reducing(type, [=](const Call& op) { return reduce_as(op, reduction, op.x(), reduced_axes(op)); });
}

/// For formulas that need real numbers on the way, and more range than 16 bits have.
OpMapping reducing_reals(std::string_view type, Value (*formula)(const Call&, Value)) {
  return reducing(type, [=](const Call& op) {
    const DType own = op.x().dtype();
    return cast(formula(op, cast(op.x(), is_float(own) && size_of(own) <= 4 ? DType::float32 : DType::float64)), own);
  });
}

Value log_sum_exp(const Call& op, Value x) {
  const Value largest = reduce_as(op, Reduction::max, x, ReducedAxes::kept);
  const Value shift = select(unary(F::is_infinite, largest), scalar_like(x, 0), largest);
  return unary(F::log, total(op, exp(x - shift))) + total(op, shift);
}

OpMapping arg_extreme(std::string_view type, Reduction extreme) {
  return {type, "data : axis keepdims select_last_index", [=](const Call& op) {
            const Value x = op.x();
            const int axis = op.axis(x.rank(), 0);
            const bool from_end = op.flag("select_last_index");
            Value found = emit(ArgExtreme{extreme, axis}, {from_end ? slice(x, axis, -1, -Slice::beyond, -1) : x});
            if (from_end) found = length_of(x, axis) - 1 - found;
            return reduced_axes(op) == ReducedAxes::kept ? found : squeeze(found, {axis});
          }};
}

Value pool_globally(Reduction reduction, Value x) {
  require(x.rank() >= 2, "the input needs batch and channel axes, but has shape ", x.shape());
  return reduce(reduction, x, axis_range(2, x.rank()));
}

}  // namespace

OpMappings reduction_ops() {
  return {
      arg_extreme("ArgMax", Reduction::max),
      arg_extreme("ArgMin", Reduction::min),
      {"GlobalAveragePool", "X", [](const Call& op) { return pool_globally(Reduction::mean, op.x()); }},
      {"GlobalMaxPool", "X", [](const Call& op) { return pool_globally(Reduction::max, op.x()); }},
      reducing("ReduceL1", [](const Call& op) { return total(op, unary(F::abs, op.x())); }),
      reducing_reals("ReduceL2", [](const Call& op, Value x) { return sqrt(total(op, x * x)); }),
      reducing_reals("ReduceLogSum", [](const Call& op, Value x) { return unary(F::log, total(op, x)); }),
      reducing_reals("ReduceLogSumExp", log_sum_exp),
      reducing("ReduceMax", Reduction::max),
      reducing("ReduceMean", Reduction::mean),
      reducing("ReduceMin", Reduction::min),
      reducing("ReduceProd", Reduction::product),
      reducing("ReduceSum", Reduction::sum),
      reducing("ReduceSumSquare", [](const Call& op) { return total(op, op.x() * op.x()); }),
  };
}

}  // namespace sampan::formats::onnx
