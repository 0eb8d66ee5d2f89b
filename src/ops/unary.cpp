#include "ops/unary.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/elements.h"
#include "ops/binary.h"
#include "ops/select.h"

namespace sampan::ir {
namespace {

using F = UnaryFunction;

struct Definition {
  UnaryFunction function;
  std::string_view name;
  double (*on_real)(double x, double a, double b);                 // null: integers only
  int64_t (*on_integer)(int64_t x, double a, double b) = nullptr;  // null: floats only
};

template <class T>
T clamp(T x, T low, T high) {
  const T raised = x < low ? low : x;
  return raised > high ? high : raised;
}

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

constexpr double gelu_cubic = 0.044715;

double tanh_gelu(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + gelu_cubic * x * x * x)));
}

int64_t negated(int64_t x) { return static_cast<int64_t>(0 - static_cast<std::uint64_t>(x)); }

int64_t clip_integer(int64_t x, double low, double high) {
  const auto bound = [](double limit) {
    return std::isnan(limit) ? 0 : static_cast<int64_t>(clamp(limit, -0x1p63, 0x1p63 - 1024));
  };
  const int64_t raised = static_cast<double>(x) < low ? bound(low) : x;
  return static_cast<double>(raised) > high ? bound(high) : raised;
}

constexpr auto unchanged = [](auto x, double, double) { return x; };
constexpr auto never = [](int64_t, double, double) -> int64_t { return 0; };
constexpr auto is_zero = [](auto x, double, double) -> decltype(x) { return x == 0 ? 1 : 0; };
constexpr auto rectified = [](auto x, double, double) -> decltype(x) { return x < 0 ? 0 : x; };
constexpr auto sign_of = [](auto x, double, double) -> decltype(x) { return x < 0 ? -1 : x > 0 ? 1 : x; };

// clang-format off
constexpr Definition definitions[] = {
    {F::abs, "abs", [](double x, double, double) { return std::abs(x); },
                 [](int64_t x, double, double) { return x < 0 ? negated(x) : x; }},
    {F::acos, "acos", [](double x, double, double) { return std::acos(x); }},
    {F::acosh, "acosh", [](double x, double, double) { return std::acosh(x); }},
    {F::asin, "asin", [](double x, double, double) { return std::asin(x); }},
    {F::asinh, "asinh", [](double x, double, double) { return std::asinh(x); }},
    {F::atan, "atan", [](double x, double, double) { return std::atan(x); }},
    {F::atanh, "atanh", [](double x, double, double) { return std::atanh(x); }},
    {F::bitwise_not, "bitwise_not", nullptr, [](int64_t x, double, double) { return ~x; }},
    {F::ceil, "ceil", [](double x, double, double) { return std::ceil(x); }, unchanged},
    {F::clip, "clip", clamp<double>, clip_integer},
    {F::cos, "cos", [](double x, double, double) { return std::cos(x); }},
    {F::cosh, "cosh", [](double x, double, double) { return std::cosh(x); }},
    {F::elu, "elu", [](double x, double a, double) { return x < 0 ? a * std::expm1(x) : x; }},
    {F::erf, "erf", [](double x, double, double) { return std::erf(x); }},
    {F::exp, "exp", [](double x, double, double) { return std::exp(x); }},
    {F::expm1, "expm1", [](double x, double, double) { return std::expm1(x); }},
    {F::floor, "floor", [](double x, double, double) { return std::floor(x); }, unchanged},
    {F::gelu, "gelu", [](double x, double, double) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }},
    {F::gelu_tanh, "gelu_tanh", [](double x, double, double) { return tanh_gelu(x); }},
    {F::hard_sigmoid, "hard_sigmoid", [](double x, double a, double b) { return clamp(a * x + b, 0., 1.); }},
    {F::hard_swish, "hard_swish", [](double x, double a, double b) { return x * clamp(a * x + b, 0., 1.); }},
    {F::is_infinite, "is_infinite", [](double x, double, double) { return std::isinf(x) ? 1. : 0.; }, never},
    {F::is_nan, "is_nan", [](double x, double, double) { return std::isnan(x) ? 1. : 0.; }, never},
    {F::leaky_relu, "leaky_relu", [](double x, double a, double) { return x < 0 ? a * x : x; }},
    {F::log, "log", [](double x, double, double) { return std::log(x); }},
    {F::log1p, "log1p", [](double x, double, double) { return std::log1p(x); }},
    {F::logical_not, "logical_not", is_zero, is_zero},
    {F::negative, "negative", [](double x, double, double) { return -x; },
                           [](int64_t x, double, double) { return negated(x); }},
    {F::reciprocal, "reciprocal", [](double x, double, double) { return 1 / x; }},
    {F::relu, "relu", rectified, rectified},
    {F::round, "round", [](double x, double, double) { return std::nearbyint(x); }, unchanged},
    {F::round_away, "round_away", [](double x, double, double) { return std::round(x); }, unchanged},
    {F::rsqrt, "rsqrt", [](double x, double, double) { return 1 / std::sqrt(x); }},
    {F::sigmoid, "sigmoid", [](double x, double, double) { return logistic(x); }},
    {F::sign, "sign", sign_of, sign_of},
    {F::silu, "silu", [](double x, double, double) { return x * logistic(x); }},
    {F::sin, "sin", [](double x, double, double) { return std::sin(x); }},
    {F::sinh, "sinh", [](double x, double, double) { return std::sinh(x); }},
    {F::softplus, "softplus", [](double x, double, double) { return std::max(x, 0.) + std::log1p(std::exp(-std::abs(x))); }},
    {F::sqrt, "sqrt", [](double x, double, double) { return std::sqrt(x); }},
    {F::tan, "tan", [](double x, double, double) { return std::tan(x); }},
    {F::tanh, "tanh", [](double x, double, double) { return std::tanh(x); }},
    {F::trunc, "trunc", [](double x, double, double) { return std::trunc(x); }, unchanged},
};
// clang-format on

constexpr bool in_enum_order() {
  size_t position = 0;
  return std::ranges::all_of(definitions,
                             [&](const Definition& d) { return static_cast<size_t>(d.function) == position++; });
}
static_assert(in_enum_order());

const Definition& definition(UnaryFunction function) { return definitions[static_cast<size_t>(function)]; }

}  // namespace

std::string_view Unary::name() const { return definition(function).name; }

Attributes Unary::attributes() const { return a == 0 && b == 0 ? Attributes{} : Attributes{{"a", a}, {"b", b}}; }

Type Unary::infer(Types operands) const {
  const Type& x = operands[0];
  if (definition(function).on_integer == nullptr) require_float(x);
  if (definition(function).on_real == nullptr) require<DTypeError>(!is_float(x.dtype), "takes integers, not ", x.dtype);
  const bool is_test = function == F::logical_not || function == F::is_infinite || function == F::is_nan;
  Type type(is_test ? DType::boolean : x.dtype, x.shape);
  if (function == F::negative && x.elements && !x.value) {
    type.elements.emplace();
    for (const Size& entry : *x.elements) type.elements->push_back(entry * -1);
  }
  return type;
}

double Unary::operator()(double x) const { return definition(function).on_real(x, a, b); }

void Unary::transform(std::span<double> x, DType) const {
  for (double& element : x) element = (*this)(element);
}

void Unary::transform(std::span<int64_t> x, DType dtype) const {
  const bool flips_truth = function == F::bitwise_not && dtype == DType::boolean;
  const auto on_integer = definition(flips_truth ? F::logical_not : function).on_integer;
  for (int64_t& element : x) element = on_integer(element, a, b);
}

void Unary::reference(Tensors operands, Tensor& out) const {
  map_elements(operands[0], out, [&](auto part) { transform(part, operands[0].dtype()); });
}

Value Unary::grad(const Backward& at) const {
  using std::numbers::inv_sqrtpi;
  using std::numbers::sqrt2;
  const Value x = at.x();
  const Value y = at.y();
  const Value dy = at.dy();
  const Value zero = scalar_like(x, 0);
  const auto between = [&](double low, Value v, double high, Value inside) {
    return select(less(scalar_like(v, low), v), select(less(v, scalar_like(v, high)), inside, zero), zero);
  };
  switch (function) {
    case F::abs: return dy * unary(F::sign, x);
    case F::acos: return -dy / sqrt(1 - x * x);
    case F::acosh: return dy / sqrt(x * x - 1);
    case F::asin: return dy / sqrt(1 - x * x);
    case F::asinh: return dy / sqrt(x * x + 1);
    case F::atan: return dy / (x * x + 1);
    case F::atanh: return dy / (1 - x * x);
    case F::ceil:
    case F::floor:
    case F::round:
    case F::round_away:
    case F::trunc:
    case F::sign: return {};
    case F::clip: return between(a, x, b, dy);
    case F::cos: return -dy * unary(F::sin, x);
    case F::cosh: return dy * unary(F::sinh, x);
    case F::elu: return select(less(zero, x), dy, dy * (y + a));
    case F::erf: return dy * exp(-x * x) * (2 * inv_sqrtpi);
    case F::exp: return dy * y;
    case F::expm1: return dy * (y + 1);
    case F::gelu: return dy * ((unary(F::erf, x / sqrt2) + 1) * 0.5 + x * exp(x * x * -0.5) * (inv_sqrtpi / sqrt2));
    case F::gelu_tanh: {
      const Value square = x * x;
      const Value t = tanh(x * (square * gelu_cubic + 1) * (sqrt2 * inv_sqrtpi));
      return dy * (t + 1 + x * (1 - t * t) * (square * (3 * gelu_cubic) + 1) * (sqrt2 * inv_sqrtpi)) * 0.5;
    }
    case F::hard_sigmoid: return between(0, y, 1, dy * a);
    case F::hard_swish: {
      const Value ramp = hard_sigmoid(x, a, b);
      return dy * (ramp + between(0, ramp, 1, x * a));
    }
    case F::leaky_relu: return select(less(zero, x), dy, dy * a);
    case F::log: return dy / x;
    case F::log1p: return dy / (x + 1);
    case F::negative: return -dy;
    case F::reciprocal: return -dy * y * y;
    case F::relu: return select(less(zero, y), dy, zero);
    case F::rsqrt: return dy * y * y * y * -0.5;
    case F::sigmoid: return dy * y * (1 - y);
    case F::silu: {
      const Value gate = sigmoid(x);
      return dy * (gate + y * (1 - gate));
    }
    case F::sin: return dy * unary(F::cos, x);
    case F::sinh: return dy * unary(F::cosh, x);
    case F::softplus: return dy * sigmoid(x);
    case F::sqrt: return dy * 0.5 / y;
    case F::tan: return dy * (y * y + 1);
    case F::tanh: return dy * (1 - y * y);
    default: fail<UnsupportedError>(at.node.label(), " has no gradient");
  }
}

}  // namespace sampan::ir
