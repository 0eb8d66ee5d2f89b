// Vector versions of the elementary functions. The polynomials are minimax fits, good to about 2e-7. NaN stays NaN.
#pragma once

#include "devices/cpu/simd/vector.h"

namespace sampan::cpu::SAMPAN_ISA {

/// c0 + c1 x + c2 x^2 + ...
template <class... Rest>
SAMPAN_INLINE Floats polynomial(Floats x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(c0);
  } else {
    return fma(polynomial(x, rest...), x, splat(c0));
  }
}

SAMPAN_INLINE Floats clamp(Floats x, float low, float high) { return at_most(at_least(x, splat(low)), splat(high)); }
SAMPAN_INLINE Floats abs(Floats x) { return bits_as<Floats>(bits_as<Ints>(x) & INT32_MAX); }
SAMPAN_INLINE Floats with_sign_of(Floats magnitude, Floats x) {
  return bits_as<Floats>(bits_as<Ints>(magnitude) | (bits_as<Ints>(x) & INT32_MIN));
}

/// Adding this to a small number rounds it to an integer n and leaves the biased exponent of 2^n in the low bits.
constexpr float exponent_shifter = 0x1.8p23F + 127;
SAMPAN_INLINE Floats shifted_to_power(Floats shifted) {
  return bits_as<Floats>(bits_as<Vector<std::uint32_t>>(shifted) << 23);
}

/// e^x / 2^Halvings, for x within [-88, 88] after the halving.
template <int Halvings = 0>
SAMPAN_INLINE Floats exp_in_range(Floats x) {
  const Floats shifted = fma(x, splat(1.44269504F), splat(exponent_shifter - Halvings));
  const Floats n = shifted - (exponent_shifter - Halvings);
  const Floats r = fma(n, splat(2.12194440e-4F), fma(n, splat(-0.693359375F), x));  // x - n ln 2, in two parts
  return polynomial(r, 1.0F, 0.999999707F, 0.499991491F, 0.166676365F, 0.0418979877F, 0.00829031783F) *
         shifted_to_power(shifted);
}

SAMPAN_INLINE Floats exp_of_non_positive(Floats x) { return exp_in_range(at_least(x, splat(-88.0F))); }
SAMPAN_INLINE Floats exp(Floats x) { return exp_in_range<1>(clamp(x, -87.4F, 89.0F)) * 2.0F; }
SAMPAN_INLINE Floats sigmoid(Floats x) { return 1.0F / (1.0F + exp_in_range(clamp(-x, -88.0F, 88.5F))); }

/// With x = 2^n m and m within [sqrt(1/2), sqrt(2)], log m = 2 atanh((m - 1) / (m + 1)). Denormals count as zero.
SAMPAN_INLINE Floats log(Floats x) {
  constexpr int32_t root_of_half = 0x3F3504F3;
  const Ints shifted = bits_as<Ints>(abs(x)) - root_of_half;
  const Floats m = bits_as<Floats>((shifted & 0x7FFFFF) + root_of_half);
  const Floats s = (m - 1.0F) / (m + 1.0F);
  const Floats y = fma(__builtin_convertvector(shifted >> 23, Floats), splat(0.693147181F),
                       s * polynomial(s * s, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9));
  const Floats beyond = abs(x) < 0x1p-126F ? splat(-__builtin_inff()) : splat(__builtin_nanf(""));
  return x >= 0x1p-126F ? (x < __builtin_inff() ? y : x) : beyond;
}

SAMPAN_INLINE Floats tanh(Floats x) {
  const Floats near_zero = x * polynomial(x * x, 1.0F, -0.333331484F, 0.133259866F, -0.0530528966F, 0.0172568613F);
  const Floats e = exp_of_non_positive(abs(x) * -2.0F);
  return abs(x) < 0.5F ? near_zero : with_sign_of((1.0F - e) / (1.0F + e), x);
}

constexpr float normal_tail_limit = 6.5F;

/// The probability that a standard normal variable exceeds t, for t in [0, normal_tail_limit].
SAMPAN_INLINE Floats normal_tail(Floats t) {
  const Floats log2_tail = polynomial(t, -1.0F, -1.15112184F, -0.459041521F, -0.0530276588F, 0.00782350004F,
                                      -0.000689340205F, 2.38614924e-05F);
  const Floats shifted = log2_tail + exponent_shifter;
  const Floats fraction = log2_tail - (shifted - exponent_shifter);
  return polynomial(fraction, 1.0F, 0.693146978F, 0.24022242F, 0.0555073376F, 0.00967151801F, 0.00132647426F) *
         shifted_to_power(shifted);
}

SAMPAN_INLINE Floats erf(Floats x) {
  const Floats near_zero =
      x * polynomial(x * x, 1.12837917F, -0.376126271F, 0.112836002F, -0.026854444F, 0.00518953411F, -0.000802082902F, 7.8890741e-05F);
  const Floats tail = normal_tail(at_most(abs(x) * 1.41421356F, splat(normal_tail_limit)));
  return abs(x) < 1.0F ? near_zero : with_sign_of(fma(tail, splat(-2.0F), splat(1.0F)), x);
}

SAMPAN_INLINE Floats gelu(Floats x) {
  const Floats t = at_most(abs(x), splat(normal_tail_limit));
  return fma(-t, normal_tail(t), at_least(x, Floats{}));
}

SAMPAN_INLINE Floats gelu_tanh(Floats x) { return x * sigmoid(x * polynomial(x * x, 1.59576912F, 0.0713548163F)); }

}  // namespace sampan::cpu::SAMPAN_ISA
