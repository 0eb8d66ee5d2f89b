// The elementwise functions. The common ones are inlined into every kernel, and the rest are called.
#pragma once

#include "kernels/elements.h"

namespace sampan::cuda {

// Each is named as the op is. From `add` on they take a second operand, and `select` also a condition.
// clang-format off
#define SAMPAN_FUNCTIONS(F)                                                                                            \
  F(abs) F(acos) F(acosh) F(asin) F(asinh) F(atan) F(atanh) F(bitwise_not) F(ceil) F(clip) F(cos) F(cosh) F(elu)       \
  F(erf) F(exp) F(expm1) F(floor) F(gelu) F(gelu_tanh) F(hard_sigmoid) F(hard_swish) F(is_infinite) F(is_nan)          \
  F(leaky_relu) F(log) F(log1p) F(logical_not) F(negative) F(reciprocal) F(relu) F(round) F(round_away) F(rsqrt)       \
  F(sigmoid) F(sign) F(silu) F(sin) F(sinh) F(softplus) F(sqrt) F(tan) F(tanh) F(trunc)                                \
  F(add) F(subtract) F(multiply) F(divide) F(floor_divide) F(modulo) F(remainder) F(power) F(maximum) F(minimum)       \
  F(atan2) F(equal) F(not_equal) F(less) F(less_equal) F(logical_and) F(logical_or) F(logical_xor) F(bitwise_and)      \
  F(bitwise_or) F(bitwise_xor) F(shift_left) F(shift_right) F(select)

#define SAMPAN_ENUMERATOR(name) name,
enum class Function : uint8_t { identity, SAMPAN_FUNCTIONS(SAMPAN_ENUMERATOR) };
#undef SAMPAN_ENUMERATOR
// clang-format on

/// Why a run's results are void. It lies in host memory that the GPU can write.
struct Fault {
  enum class Kind : int { none, index_out_of_range, division_by_zero };
  Kind kind;
  int culprit;
  int length;
  int64_t index;
};

/// How one kernel reports a fault. Several of its threads may do so at once, but they differ only in the index.
struct Alarm {
  Fault* fault;
  int culprit;  ///< stands for the op

  SAMPAN_INLINE void raise(Fault::Kind kind, int length = 0, int64_t index = 0) const {
    *fault = {kind, culprit, length, index};
  }
};

/// NaN passes through these three.
SAMPAN_INLINE float clamped(float x, float low, float high) {
  const float raised = x < low ? low : x;
  return raised > high ? high : raised;
}

template <class Number>
SAMPAN_INLINE Number larger(Number x, Number y) {
  return x > y || is_nan(x) ? x : y;
}

template <class Number>
SAMPAN_INLINE Number smaller(Number x, Number y) {
  return x < y || is_nan(x) ? x : y;
}

SAMPAN_INLINE float logistic(float x) { return 1 / (1 + expf(-x)); }

SAMPAN_INLINE int64_t wrapping_add(int64_t x, int64_t y) {
  return static_cast<int64_t>(static_cast<uint64_t>(x) + static_cast<uint64_t>(y));
}

SAMPAN_INLINE int64_t wrapping_multiply(int64_t x, int64_t y) {
  return static_cast<int64_t>(static_cast<uint64_t>(x) * static_cast<uint64_t>(y));
}

/// The functions that are written alike for reals and integers.
template <class Number>
SAMPAN_INLINE Number ordering_function(Function function, Number x, Number y) {
  switch (function) {
    case Function::sign: return x < 0 ? -1 : x > 0 ? 1 : x;
    case Function::maximum: return larger(x, y);
    case Function::minimum: return smaller(x, y);
    case Function::is_nan: return is_nan(x);
    case Function::equal: return x == y;
    case Function::not_equal: return x != y;
    case Function::less: return x < y;
    case Function::less_equal: return x <= y;
    case Function::logical_not: return x == 0;
    case Function::logical_and: return x != 0 && y != 0;
    case Function::logical_or: return x != 0 || y != 0;
    case Function::logical_xor: return (x != 0) != (y != 0);
    default: return x;
  }
}

/// `y` is the second operand, or the parameter of a function of one.
SAMPAN_OUTLINE float real_function(Function function, float x, float y) {
  switch (function) {
    case Function::abs: return fabsf(x);
    case Function::acos: return acosf(x);
    case Function::acosh: return acoshf(x);
    case Function::asin: return asinf(x);
    case Function::asinh: return asinhf(x);
    case Function::atan: return atanf(x);
    case Function::atanh: return atanhf(x);
    case Function::ceil: return ceilf(x);
    case Function::cos: return cosf(x);
    case Function::cosh: return coshf(x);
    case Function::elu: return x < 0 ? y * expm1f(x) : x;
    case Function::erf: return erff(x);
    case Function::exp: return expf(x);
    case Function::expm1: return expm1f(x);
    case Function::floor: return floorf(x);
    case Function::gelu: return x / 2 * erfcf(x * -0.70710678F);
    case Function::gelu_tanh: return x * logistic(1.59576912F * (x + 0.044715F * x * x * x));
    case Function::is_infinite: return fabsf(x) == INFINITY ? 1 : 0;
    case Function::leaky_relu: return x < 0 ? y * x : x;
    case Function::log: return logf(x);
    case Function::log1p: return log1pf(x);
    case Function::negative: return -x;
    case Function::reciprocal: return 1 / x;
    case Function::round: return rintf(x);
    case Function::round_away: return roundf(x);
    case Function::rsqrt: return 1 / sqrtf(x);
    case Function::sigmoid: return logistic(x);
    case Function::silu: return x * logistic(x);
    case Function::sin: return sinf(x);
    case Function::sinh: return sinhf(x);
    case Function::softplus: return larger(x, 0.0F) + log1pf(expf(-fabsf(x)));
    case Function::sqrt: return sqrtf(x);
    case Function::tan: return tanf(x);
    case Function::tanh: return tanhf(x);
    case Function::trunc: return truncf(x);
    case Function::subtract: return x - y;
    case Function::divide: return x / y;
    // In float, a quotient just under a whole number would round up to it.
    case Function::floor_divide: return static_cast<float>(floor(static_cast<double>(x) / y));
    case Function::modulo:
    case Function::remainder: {
      const float rest = fmodf(x, y);
      return function == Function::modulo && rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
    }
    case Function::power: return powf(x, y);
    case Function::atan2: return atan2f(x, y);
    default: return ordering_function(function, x, y);
  }
}

SAMPAN_INLINE int64_t integer_division(Function function, int64_t x, int64_t y, Alarm alarm) {
  if (y == 0) {
    alarm.raise(Fault::Kind::division_by_zero);
    return 0;
  }
  const int64_t quotient = y == -1 ? wrapping_multiply(x, -1) : x / y;
  const int64_t rest = y == -1 ? 0 : x - quotient * y;
  const bool rounded_up = rest != 0 && (rest < 0) != (y < 0);
  switch (function) {
    case Function::divide: return quotient;
    case Function::floor_divide: return rounded_up ? quotient - 1 : quotient;
    case Function::modulo: return rounded_up ? rest + y : rest;
    default: return rest;
  }
}

SAMPAN_INLINE int64_t integer_power(int64_t x, int64_t y) {
  if (y < 0) return x == 1 || x == -1 ? (y % 2 == 0 ? 1 : x) : 0;
  int64_t result = 1;
  for (; y > 0; y /= 2, x = wrapping_multiply(x, x)) {
    if (y % 2 == 1) result = wrapping_multiply(result, x);
  }
  return result;
}

SAMPAN_OUTLINE int64_t integer_function(Function function, int64_t x, int64_t y, Alarm alarm) {
  switch (function) {
    case Function::abs: return x < 0 ? wrapping_multiply(x, -1) : x;
    case Function::bitwise_not: return ~x;
    case Function::is_infinite: return 0;
    case Function::negative: return wrapping_multiply(x, -1);
    case Function::relu: return x < 0 ? 0 : x;
    case Function::add: return wrapping_add(x, y);
    case Function::subtract: return wrapping_add(x, wrapping_multiply(y, -1));
    case Function::multiply: return wrapping_multiply(x, y);
    case Function::divide:
    case Function::floor_divide:
    case Function::modulo:
    case Function::remainder: return integer_division(function, x, y, alarm);
    case Function::power: return integer_power(x, y);
    case Function::bitwise_and: return x & y;
    case Function::bitwise_or: return x | y;
    case Function::bitwise_xor: return x ^ y;
    case Function::shift_left: return y < 0 || y > 63 ? 0 : static_cast<int64_t>(static_cast<uint64_t>(x) << y);
    case Function::shift_right: return x >> (y < 0 || y > 63 ? 63 : y);
    default: return ordering_function(function, x, y);
  }
}

}  // namespace sampan::cuda
