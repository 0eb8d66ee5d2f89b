// Functions of one element.
#include <cmath>
#include <numbers>

#include "formats/paddle/call.h"
#include "formats/paddle/ops/channels.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/composites.h"
#include "ops/reshape.h"
#include "ops/select.h"
#include "ops/sizes.h"
#include "ops/slice.h"
#include "ops/softmax.h"
#include "ops/unary.h"

namespace sampan::formats::paddle {
namespace {

using namespace ir;
using F = UnaryFunction;

Lowering plain(F function) {
  return [function](const Call& op) { return unary(function, op.x()); };
}

/// Paddle computes most functions in float32 when it is given integers.
Value as_real(Value x) { return is_float(x.dtype()) ? x : cast(x, DType::float32); }

Lowering on_reals(F function) {
  return [function](const Call& op) { return unary(function, as_real(op.x())); };
}

Lowering logarithm(double log_of_base) {
  return [log_of_base](const Call& op) { return unary(F::log, as_real(op.x())) / log_of_base; };
}

Value above(Value x, double threshold) { return less(scalar_like(x, threshold), x); }

Value lower_round(const Call& op) {
  const Value x = op.x();
  const F function = op.writer().is_before(3, 2) ? F::round_away : F::round;
  const auto decimals = static_cast<double>(op.integer("decimals", 0));
  if (decimals == 0 || (decimals > 0 && !is_float(x.dtype()))) return unary(function, x);
  const Value real = is_float(x.dtype()) ? x : cast(x, DType::float64);
  const double unit = std::pow(10, std::abs(decimals));
  return cast(decimals > 0 ? unary(function, real * unit) / unit : unary(function, real / unit) * unit, x.dtype());
}

/// Paddle gives x itself above the threshold. From 20 on, only float64 can tell the difference.
Value softplus(Value x, double threshold) {
  const Value smooth = unary(F::softplus, x);
  return threshold >= 20 && x.dtype() != DType::float64 ? smooth : select(above(x, threshold), x, smooth);
}

Value lower_softplus(const Call& op) {
  const double beta = op.real("beta", 1);
  const Value y = softplus(beta == 1 ? op.x() : op.x() * beta, op.real("threshold", 20));
  return beta == 1 ? y : y / beta;
}

Value lower_selu(const Call& op) {
  return selu(op.x(), op.real("alpha", 1.6732632423543772), op.real("scale", 1.0507009873554805));
}

Value lower_hard_shrink(const Call& op) {
  return select(above(unary(F::abs, op.x()), op.real("threshold", 0.5)), op.x(), scalar_like(op.x(), 0));
}

Value lower_soft_shrink(const Call& op) {
  const double threshold = op.real("lambda", 0.5);
  return op.x() - clip(op.x(), -threshold, threshold);
}

Value lower_thresholded_relu(const Call& op) {
  return thresholded_relu(op.x(), op.real("threshold", 1), op.scalar("value", op.x().dtype(), 0));
}

Value lower_logit(const Call& op) {
  const double margin = op.real("eps", 1e-6F);
  const Value p = margin > 0 ? clip(op.x(), margin, 1 - margin) : op.x();
  return unary(F::log, p / (1 - p));
}

Value lower_is_finite(const Call& op) {
  return unary(F::logical_not,
               binary(BinaryFunction::logical_or, unary(F::is_nan, op.x()), unary(F::is_infinite, op.x())));
}

Value lower_prelu(const Call& op) {
  const Value x = op.x();
  const Value slope = cast(op.input("Alpha"), x.dtype());
  const std::string_view mode = op.choice("mode", {"all", "channel", "element"});
  if (mode == "all") return prelu(x, reshape(slope, Shape{}));
  require(x.rank() >= 2, "the input needs batch and channel axes, but has shape ", x.shape());
  if (mode == "element") return prelu(x, reshape(slope, slice(shape_of(x), 0, 1, Slice::beyond)));
  const size_t axis = has_channels_last(op) ? x.rank() - 1 : 1;
  require(!differ(slope.type().count(), x.shape()[axis]), "slopes of shape ", slope.shape(),
          " do not fit the channels of ", x.shape());
  return prelu(x, along_axis(slope, x, static_cast<int64_t>(axis)));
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
      {"acos", "acos", "X -> Out", on_reals(F::acos)},
      {"acosh", "acosh", "X -> Out", on_reals(F::acosh)},
      {"asin", "asin", "X -> Out", on_reals(F::asin)},
      {"asinh", "asinh", "X -> Out", on_reals(F::asinh)},
      {"atan", "atan", "X -> Out", on_reals(F::atan)},
      {"atanh", "atanh", "X -> Out", on_reals(F::atanh)},
      {"cosh", "cosh", "X -> Out", on_reals(F::cosh)},
      {"expm1", "expm1", "X -> Out", on_reals(F::expm1)},
      {"log1p", "log1p", "X -> Out", on_reals(F::log1p)},
      {"sinh", "sinh", "X -> Out", on_reals(F::sinh)},
      {"tan", "tan", "X -> Out", on_reals(F::tan)},
      {"bitwise_not", "bitwise_not", "X -> Out", plain(F::bitwise_not)},
      {"trunc", "trunc", "X -> Out", plain(F::trunc)},
      {"isinf_v2", "isinf", "X -> Out", plain(F::is_infinite)},
      {"isnan_v2", "isnan", "X -> Out", plain(F::is_nan)},
      {"isfinite_v2", "isfinite", "X -> Out", lower_is_finite},
      {"log2", "log2", "X -> Out", logarithm(std::numbers::ln2)},
      {"log10", "log10", "X -> Out", logarithm(std::numbers::ln10)},
      {"round", "round", "X -> Out", lower_round},
      {"celu", "celu", "X -> Out", [](const Call& op) { return celu(op.x(), op.real("alpha", 1)); }},
      {"selu", "selu", "X -> Out", lower_selu},
      {"logit", "logit", "X -> Out", lower_logit},
      {"prelu", "prelu", "X Alpha -> Out", lower_prelu},
      {"softplus", "softplus", "X -> Out", lower_softplus},
      {"hard_shrink", "hardshrink", "X -> Out", lower_hard_shrink},
      {"softshrink", "softshrink", "X -> Out", lower_soft_shrink, "lambda|threshold"},
      {"thresholded_relu", "thresholded_relu", "X -> Out", lower_thresholded_relu},
      {"elu", "elu", "X -> Out", [](const Call& op) { return unary(F::elu, op.x(), op.real("alpha", 1)); }},
      {"logsigmoid", "logsigmoid", "X -> Out", [](const Call& op) { return -unary(F::softplus, -op.x()); }},
      {"softsign", "softsign", "X -> Out", [](const Call& op) { return softsign(op.x()); }},
      {"tanh_shrink", "tanh_shrink", "X -> Out", [](const Call& op) { return op.x() - tanh(op.x()); }},
      {"mish", "mish", "X -> Out",
       [](const Call& op) { return op.x() * tanh(softplus(op.x(), op.real("threshold", 20))); }, "threshold|lambda"},
      {"stanh", "stanh", "X -> Out",
       [](const Call& op) { return tanh(op.x() * op.real("scale_a", 0.67F)) * op.real("scale_b", 1.7159F); }},
      {"rrelu", "rrelu", "X -> Out",
       [](const Call& op) {
         return unary(F::leaky_relu, op.x(), (op.real("lower", 0.125) + op.real("upper", 1. / 3)) / 2);
       }},
      {"log_softmax", "log_softmax", "X -> Out",
       [](const Call& op) {
         return op.x().rank() == 0 ? op.x() - op.x() : log_softmax(op.x(), op.integer("axis", -1));
       }},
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
