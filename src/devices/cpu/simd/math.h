// Vector versions of the elementary functions. The polynomials are minimax fits, good to about 2e-7. NaN stays NaN.
// V is Floats or a Lockstep of them, with the same bits either way.
#pragma once

#include "devices/cpu/simd/lockstep.h"

namespace sampan::cpu::SAMPAN_ISA {

/// c0 + c1 x + c2 x^2 + ...
template <class V, class... Rest>
SAMPAN_INLINE V polynomial(const V& x, float c0, float c1, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return multiply_add(x, c1, c0);
  } else {
    return multiply_add(polynomial(x, c1, rest...), x, c0);
  }
}

template <class V>
SAMPAN_INLINE V clamp(const V& x, float low, float high) {
  return each([=](Floats v) { return at_most(at_least(v, splat(low)), splat(high)); }, x);
}

SAMPAN_INLINE Floats abs(Floats x) { return bits_as<Floats>(bits_as<Ints>(x) & INT32_MAX); }
SAMPAN_INLINE Floats with_sign_of(Floats magnitude, Floats x) {
  return bits_as<Floats>(bits_as<Ints>(magnitude) | (bits_as<Ints>(x) & INT32_MIN));
}

/// Adding this to a small number rounds it to an integer n and leaves the biased exponent of 2^n in the low bits.
constexpr float exponent_shifter = 0x1.8p23F + 127;

template <class V>
SAMPAN_INLINE V times_power(const V& x, const V& shifted) {
  return each([](Floats v, Floats n) { return v * bits_as<Floats>(bits_as<Vector<std::uint32_t>>(n) << 23); }, x,
              shifted);
}

/// e^x / 2^Halvings, for x within [-88, 88] after the halving.
template <int Halvings = 0, class V>
SAMPAN_INLINE V exp_in_range(const V& x) {
  const V shifted = multiply_add(x, 1.44269504F, exponent_shifter - Halvings);
  const V n = shifted - (exponent_shifter - Halvings);
  const V r = multiply_add(n, 2.12194440e-4F, multiply_add(n, -0.693359375F, x));  // x - n ln 2, in two parts
  return times_power(polynomial(r, 1.0F, 0.999999707F, 0.499991491F, 0.166676365F, 0.0418979877F, 0.00829031783F),
                     shifted);
}

template <class V>
SAMPAN_INLINE V exp_of_non_positive(const V& x) {
  return exp_in_range(each([](Floats v) { return at_least(v, splat(-88.0F)); }, x));
}

template <class V>
SAMPAN_INLINE V exp(const V& x) {
  return exp_in_range<1>(clamp(x, -87.4F, 89.0F)) * 2.0F;
}

/// x / (1 + e^-t)
template <class X, class V>
SAMPAN_INLINE V times_sigmoid(const X& x, const V& t) {
  return x / (1.0F + exp_in_range(clamp(0.0F - t, -88.0F, 88.5F)));
}

/// With x = 2^n m and m within [sqrt(1/2), sqrt(2)], log m = 2 atanh((m - 1) / (m + 1)).
SAMPAN_INLINE Floats log(Floats x) {
  constexpr int32_t root_of_half = 0x3F3504F3;
  const Ints is_tiny = abs(x) < 0x1p-126F;
  const Ints shifted = bits_as<Ints>(is_tiny ? abs(x) * 0x1p24F : abs(x)) - root_of_half;
  const Floats m = bits_as<Floats>((shifted & 0x7FFFFF) + root_of_half);
  const Floats s = (m - 1.0F) / (m + 1.0F);
  const Floats y = fma(__builtin_convertvector((shifted >> 23) - (is_tiny & 24), Floats), splat(0.693147181F),
                       s * polynomial(s * s, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9));
  const Floats beyond = x == 0.0F ? splat(-__builtin_inff()) : splat(__builtin_nanf(""));
  return x > 0.0F ? (x < __builtin_inff() ? y : x) : beyond;
}

template <class V>
SAMPAN_INLINE V sigmoid(const V& x) {
  return times_sigmoid(1.0F, x);
}

template <class V>
SAMPAN_INLINE V tanh(const V& x) {
  const V e = exp_of_non_positive(each([](Floats v) { return abs(v) * -2.0F; }, x));
  const V far = (1.0F - e) / (1.0F + e);
  const V near = x * polynomial(x * x, 1.0F, -0.333331484F, 0.133259866F, -0.0530528966F, 0.0172568613F);
  return each([](Floats v, Floats small, Floats large) { return abs(v) < 0.5F ? small : with_sign_of(large, v); }, x,
              near, far);
}

/// Here `normal_tail` underflows to exactly 0.
constexpr float normal_tail_limit = 12.98F;

/// The probability that a standard normal variable exceeds t, for t in [0, normal_tail_limit].
template <class V>
SAMPAN_INLINE V normal_tail(const V& t) {
  const V log2_tail = polynomial(t, -1.0F, -1.15112184F, -0.459041521F, -0.0530276588F, 0.00782350004F,
                                 -0.000689340205F, 2.38614924e-05F);
  const V shifted = log2_tail + exponent_shifter;
  const V fraction = log2_tail - (shifted - exponent_shifter);
  return times_power(
      polynomial(fraction, 1.0F, 0.693146978F, 0.24022242F, 0.0555073376F, 0.00967151801F, 0.00132647426F), shifted);
}

SAMPAN_INLINE Floats erf(Floats x) {
  const Floats near_zero = x * polynomial(x * x, 1.12837917F, -0.376126271F, 0.112836002F, -0.026854444F,
                                          0.00518953411F, -0.000802082902F, 7.8890741e-05F);
  const Floats tail = normal_tail(at_most(abs(x) * 1.41421356F, splat(normal_tail_limit)));
  return abs(x) < 1.0F ? near_zero : with_sign_of(fma(tail, splat(-2.0F), splat(1.0F)), x);
}

template <class V>
SAMPAN_INLINE V gelu(const V& x) {
  const V t = each([](Floats v) { return at_most(abs(v), splat(normal_tail_limit)); }, x);
  return each([](Floats v, Floats tail) { return v * (v < 0 ? tail : 1.0F - tail); }, x, normal_tail(t));
}

/// Within 0.00025 of gelu, in under half the instructions: for sums that 8-bit rounding has made far less exact.
SAMPAN_INLINE Floats rough_gelu(Floats x) {
  const Floats t = at_most(abs(x), splat(3.8F));
  const Floats root = polynomial(t, 0.7085656F, -0.2830656F, -0.06842626F, 0.04690126F, -0.005829913F);  // of the tail
  return fma(-t, root * root, at_least(x, Floats{}));
}

template <class V>
SAMPAN_INLINE V gelu_tanh(const V& x) {
  return times_sigmoid(x, x * polynomial(x * x, 1.59576912F, 0.0713548163F));
}

}  // namespace sampan::cpu::SAMPAN_ISA
