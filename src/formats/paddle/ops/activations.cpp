// Functions of one element.
#include <cmath>

#include "formats/paddle/call.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/softmax.h"
#include "ops/unary.h"

namespace sampan::formats::paddle {
namespace {

using namespace ir;
using F = UnaryFunction;

Lowering plain(F function) {
  return [function](const Call& op) { return unary(function, op.x()); };
}

/// Paddle computes these in float32 when it is given integers.
Lowering on_reals(F function) {
  return [function](const Call& op) {
    return unary(function, is_float(op.x().dtype()) ? op.x() : cast(op.x(), DType::float32));
  };
}

Value lower_hard_swish(const Call& op) {
  const double threshold = op.real("threshold", 6);
  const double scale = op.real("scale", 6);
  const double offset = op.real("offset", 3);
  if (threshold == scale && scale > 0) return hard_swish(op.x(), 1 / scale, offset / scale);
  return op.x() * clip(op.x() + offset, 0, threshold) / scale;
}

Value lower_swish(const Call& op) {
  const double beta = op.real("beta", 1);
  return beta == 1 ? silu(op.x()) : op.x() * sigmoid(op.x() * beta);
}

Value lower_clip(const Call& op) {
  const Value x = op.x();
  const Value low = op.scalar("min", x.dtype(), -HUGE_VAL);
  const Value high = op.scalar("max", x.dtype(), HUGE_VAL);
  const std::optional<double> least = scalar_value(low);
  const std::optional<double> most = scalar_value(high);
  if (!least || !most) return minimum(maximum(x, low), high);
  require(!(*least > *most), "min=", *least, " is above max=", *most);
  return clip(x, *least, *most);
}

Value lower_softmax(const Call& op) {
  if (op.x().rank() == 0) return exp(op.x() - op.x());
  return softmax(op.x(), op.integer("axis", -1));
}

}  // namespace

OpMappings activation_ops() {
  return {
      {"abs", "abs", "X -> Out", plain(F::abs)},
      {"ceil", "ceil", "X -> Out", plain(F::ceil)},
      {"cos", "cos", "X -> Out", on_reals(F::cos)},
      {"erf", "erf", "X -> Out", on_reals(F::erf)},
      {"exp", "exp", "X -> Out", on_reals(F::exp)},
      {"floor", "floor", "X -> Out", plain(F::floor)},
      {"log", "log", "X -> Out", on_reals(F::log)},
      {"logical_not", "logical_not", "X -> Out", plain(F::logical_not)},
      {"reciprocal", "reciprocal", "X -> Out", on_reals(F::reciprocal)},
      {"relu", "relu", "X -> Out", plain(F::relu)},
      {"rsqrt", "rsqrt", "X -> Out", on_reals(F::rsqrt)},
      {"sigmoid", "sigmoid", "X -> Out", on_reals(F::sigmoid)},
      {"sign", "sign", "X -> Out", plain(F::sign)},
      {"silu", "silu", "X -> Out", plain(F::silu)},
      {"sin", "sin", "X -> Out", on_reals(F::sin)},
      {"sqrt", "sqrt", "X -> Out", on_reals(F::sqrt)},
      {"tanh", "tanh", "X -> Out", on_reals(F::tanh)},
      {"clip", "clip", "X min|Min max|Max -> Out", lower_clip},
      {"hard_swish", "hardswish", "X -> Out", lower_hard_swish},
      {"softmax", "softmax", "X -> Out", lower_softmax},
      {"swish", "swish", "X -> Out", lower_swish},
      {"square", "square", "X -> Out", [](const Call& op) { return op.x() * op.x(); }},
      {"relu6", "relu6", "X -> Out", [](const Call& op) { return clip(op.x(), 0, op.real("threshold", 6)); }},
      {"brelu", "hardtanh", "X -> Out",
       [](const Call& op) { return clip(op.x(), op.real("t_min", 0), op.real("t_max", 24)); }},
      {"gelu", "gelu", "X -> Out",
       [](const Call& op) { return unary(op.flag("approximate") ? F::gelu_tanh : F::gelu, op.x()); }},
      {"hard_sigmoid", "hardsigmoid", "X -> Out",
       [](const Call& op) { return hard_sigmoid(op.x(), op.real("slope", 0.2F), op.real("offset", 0.5)); }},
      {"leaky_relu", "leaky_relu", "X -> Out",
       [](const Call& op) { return unary(F::leaky_relu, op.x(), op.real("alpha", 0.02F)); }, "alpha|negative_slope"},
  };
}

}  // namespace sampan::formats::paddle
