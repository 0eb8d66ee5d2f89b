// Functions of one element, and softmax.
#include <cmath>

#include "formats/onnx/call.h"
#include "formats/onnx/ops/helpers.h"
#include "ops/arange.h"
#include "ops/arg_extreme.h"
#include "ops/cast.h"
#include "ops/composites.h"
#include "ops/select.h"
#include "ops/softmax.h"
#include "ops/unary.h"

namespace sampan::formats::onnx {
namespace {

using namespace ir;
using F = UnaryFunction;

OpMapping plain(std::string_view type, F function) {
  return {type, "X", [=](const Call& op) { return unary(function, op.x()); }};
}

Value lower_clip(const Call& op) {
  Value x = op.x();
  if (is_float(x.dtype()) && op.is_fixed("min") && op.is_fixed("max")) {
    const double high = op.real("max", HUGE_VAL);
    return clip(x, std::min(op.real("min", -HUGE_VAL), high), high);
  }
  if (op.has("min")) x = maximum(x, as_scalar(op.list("min", x.dtype())));
  return op.has("max") ? minimum(x, as_scalar(op.list("max", x.dtype()))) : x;
}

Value gelu_of(const Call& op, Value x) {
  return unary(op.choice("approximate", {"none", "tanh"}) == "tanh" ? F::gelu_tanh : F::gelu, x);
}

Value swish_of(const Call& op, Value x) { return x * sigmoid(x * op.real("alpha", 1)); }

Value lower_is_inf(const Call& op) {
  const Value x = op.x();
  if (op.flag("detect_negative", true) && op.flag("detect_positive", true)) return unary(F::is_infinite, x);
  const Value zero = scalar_like(x, 0);
  const auto wanted = [&](std::string_view name) {
    return scalar(op.graph(), DType::boolean, op.flag(name, true) ? 1 : 0);
  };
  return binary(BinaryFunction::logical_and, unary(F::is_infinite, x),
                select(less(x, zero), wanted("detect_negative"), wanted("detect_positive")));
}

Value lower_shrink(const Call& op) {
  const Value x = op.x();
  const double bias = op.real("bias", 0);
  const Value limit = scalar_like(x, op.real("lambd", 0.5));
  return select(less(x, -limit), x + bias, select(less(limit, x), x - bias, scalar_like(x, 0)));
}

Value hardmax(Value x, int64_t axis) {
  const Value winner = emit(ArgExtreme{Reduction::max, static_cast<int>(axis)}, {x});
  return cast(equal(positions_along(x, axis), winner), x.dtype());
}

OpMapping over_axis(std::string_view type, Value (*function)(Value, int64_t)) {
  return {type, "input : axis", [=](const Call& op) {
            return along_axis_in(op.opset(), function, op.x(), op.axis(op.x().rank(), op.opset() < 13 ? 1 : -1));
          }};
}

}  // namespace

OpMappings activation_ops() {
  return {
      plain("Abs", F::abs),
      plain("Acos", F::acos),
      plain("Acosh", F::acosh),
      plain("Asin", F::asin),
      plain("Asinh", F::asinh),
      plain("Atan", F::atan),
      plain("Atanh", F::atanh),
      plain("BitwiseNot", F::bitwise_not),
      plain("Ceil", F::ceil),
      plain("Cos", F::cos),
      plain("Cosh", F::cosh),
      plain("Erf", F::erf),
      plain("Exp", F::exp),
      plain("Expm1", F::expm1),
      plain("Floor", F::floor),
      plain("IsNaN", F::is_nan),
      plain("Log", F::log),
      plain("Log1p", F::log1p),
      plain("Neg", F::negative),
      plain("Not", F::logical_not),
      plain("Reciprocal", F::reciprocal),
      plain("Relu", F::relu),
      plain("Round", F::round),
      plain("Sigmoid", F::sigmoid),
      plain("Sign", F::sign),
      plain("Sin", F::sin),
      plain("Sinh", F::sinh),
      plain("Softplus", F::softplus),
      plain("Sqrt", F::sqrt),
      plain("Tan", F::tan),
      plain("Tanh", F::tanh),
      {"Celu", "X : alpha", [](const Call& op) { return celu(op.x(), op.real("alpha", 1)); }},
      {"Clip", "input min max : min max", lower_clip},
      {"Elu", "X : alpha", [](const Call& op) { return unary(F::elu, op.x(), op.real("alpha", 1)); }},
      {"GeGLU", "A B : approximate", [](const Call& op) { return gelu_of(op, op.x()) * op.input("B"); }},
      {"Gelu", "X : approximate", [](const Call& op) { return gelu_of(op, op.x()); }},
      {"HardSigmoid", "X : alpha beta",
       [](const Call& op) { return hard_sigmoid(op.x(), op.real("alpha", 0.2F), op.real("beta", 0.5)); }},
      {"HardSwish", "X", [](const Call& op) { return hard_swish(op.x()); }},
      {"IsInf", "X : detect_negative detect_positive", lower_is_inf},
      {"LeakyRelu", "X : alpha", [](const Call& op) { return unary(F::leaky_relu, op.x(), op.real("alpha", 0.01F)); }},
      {"Mish", "X", [](const Call& op) { return op.x() * tanh(unary(F::softplus, op.x())); }},
      {"PRelu", "X slope", [](const Call& op) { return prelu(op.x(), op.input("slope")); }},
      {"Selu", "X : alpha gamma",
       [](const Call& op) { return selu(op.x(), op.real("alpha", 1.6732632F), op.real("gamma", 1.050701F)); }},
      {"Shrink", "input : bias lambd", lower_shrink},
      {"Softsign", "X", [](const Call& op) { return softsign(op.x()); }},
      {"SwiGLU", "A B : alpha", [](const Call& op) { return swish_of(op, op.x()) * op.input("B"); }},
      {"Swish", "X : alpha", [](const Call& op) { return swish_of(op, op.x()); }},
      {"ThresholdedRelu", "X : alpha",
       [](const Call& op) { return thresholded_relu(op.x(), op.real("alpha", 1), scalar_like(op.x(), 0)); }},
      over_axis("Hardmax", hardmax),
      over_axis("LogSoftmax", log_softmax),
      over_axis("Softmax", softmax),
  };
}

}  // namespace sampan::formats::onnx
