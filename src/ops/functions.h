// The names of the elementwise functions and reductions. Kernels include this without the rest of the IR.
#pragma once

#include <cstdint>

namespace sampan::ir {

enum class UnaryFunction : std::uint8_t {
  abs,
  ceil,
  clip,  ///< to [a, b]; NaN stays NaN
  cos,
  erf,
  exp,
  floor,
  gelu,
  gelu_tanh,
  hard_sigmoid,  ///< clip(a x + b, 0, 1)
  hard_swish,    ///< x clip(a x + b, 0, 1)
  leaky_relu,    ///< a x below zero
  log,
  logical_not,
  negative,
  reciprocal,
  relu,
  rsqrt,
  sigmoid,
  sign,
  silu,
  sin,
  sqrt,
  tanh,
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
};

enum class Reduction : std::uint8_t { sum, mean, max, min, product };

}  // namespace sampan::ir
