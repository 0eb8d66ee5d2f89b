// The names of the elementwise functions and reductions. Kernels include this without the rest of the IR.
#pragma once

#include <cstdint>

namespace sampan::ir {

enum class UnaryFunction : std::uint8_t {
  abs,
  acos,
  acosh,
  asin,
  asinh,
  atan,
  atanh,
  bitwise_not,  ///< of a bool, its negation
  ceil,
  clip,  ///< to [a, b]; NaN stays NaN
  cos,
  cosh,
  elu,  ///< a (exp(x) - 1) below zero
  erf,
  exp,
  expm1,
  floor,
  gelu,
  gelu_tanh,
  hard_sigmoid,  ///< clip(a x + b, 0, 1)
  hard_swish,    ///< x clip(a x + b, 0, 1)
  is_infinite,
  is_nan,
  leaky_relu,  ///< a x below zero
  log,
  log1p,
  logical_not,
  negative,
  reciprocal,
  relu,
  round,       ///< halves go to the even neighbour
  round_away,  ///< halves go away from zero
  rsqrt,
  sigmoid,
  sign,
  silu,
  sin,
  sinh,
  softplus,  ///< log(1 + exp(x))
  sqrt,
  tan,
  tanh,
  trunc,
};

enum class BinaryFunction : std::uint8_t {
  add,
  subtract,
  multiply,
  divide,        ///< integers truncate
  floor_divide,  ///< rounds towards minus infinity
  modulo,        ///< has the sign of the divisor
  power,
  maximum,  ///< NaN wins
  minimum,  ///< NaN wins
  equal,
  not_equal,
  less,
  less_equal,
  logical_and,
  logical_or,
  logical_xor,
  remainder,  ///< has the sign of the dividend
  atan2,
  bitwise_and,
  bitwise_or,
  bitwise_xor,
  shift_left,   ///< a count that is negative or too large shifts every bit out
  shift_right,  ///< the same; keeps the sign
};

enum class Reduction : std::uint8_t { sum, mean, max, min, product };

}  // namespace sampan::ir
