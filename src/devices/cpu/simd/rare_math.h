// The elementary functions that no tile applies itself, each good to a few units in the last place. NaN stays NaN.
#pragma once

#include "devices/cpu/simd/math.h"

namespace sampan::cpu::SAMPAN_ISA {

SAMPAN_INLINE Floats expm1(Floats x) {
  const Floats near_zero = x * polynomial(x, 1.0F, 1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720, 1.0F / 5040,
                                          1.0F / 40320, 1.0F / 362880);
  return abs(x) < 0.7F ? near_zero : exp(x) - 1.0F;
}

/// The quotient makes up for the rounding of 1 + x.
SAMPAN_INLINE Floats log1p(Floats x) {
  const Floats sum = 1.0F + x;
  return ((sum == 1.0F) | (x == __builtin_inff())) ? x : log(sum) * (x / (sum - 1.0F));
}

SAMPAN_INLINE Floats softplus(Floats x) { return at_least(x, Floats{}) + log1p(exp_of_non_positive(-abs(x))); }

/// e^|x| / 2, which is finite for a little longer than e^|x|.
SAMPAN_INLINE Floats half_exp(Floats x) { return exp_in_range<2>(at_most(abs(x), splat(89.6F))) * 2.0F; }

SAMPAN_INLINE Floats cosh(Floats x) { return half_exp(x) + 0.25F / half_exp(x); }

SAMPAN_INLINE Floats sinh(Floats x) {
  const Floats near_zero = x * polynomial(x * x, 1.0F, 1.0F / 6, 1.0F / 120, 1.0F / 5040, 1.0F / 362880);
  return abs(x) < 1.0F ? near_zero : with_sign_of(half_exp(x) - 0.25F / half_exp(x), x);
}

/// log(1 + `excess`), or log(2 t) where t is so large that the excess would overflow.
SAMPAN_INLINE Floats area_of(Floats t, Floats excess) {
  const Ints is_huge = t > 1e9F;
  return log1p(is_huge ? t : excess) + (is_huge ? splat(0.693147181F) : Floats{});
}

SAMPAN_INLINE Floats asinh(Floats x) {
  return with_sign_of(area_of(abs(x), abs(x) + x * x / (1.0F + sqrt(fma(x, x, splat(1.0F))))), x);
}

SAMPAN_INLINE Floats acosh(Floats x) { return area_of(x, (x - 1.0F) + sqrt(x - 1.0F) * sqrt(x + 1.0F)); }

SAMPAN_INLINE Floats atanh(Floats x) { return with_sign_of(0.5F * log1p(2.0F * abs(x) / (1.0F - abs(x))), x); }

SAMPAN_INLINE Floats atan(Floats x) {
  const Ints is_steep = abs(x) > 1.0F;
  const Floats t = is_steep ? 1.0F / abs(x) : abs(x);
  const Floats angle = t * polynomial(t * t, 1.0F, -0.333331527F, 0.199937725F, -0.142110521F, 0.106659917F,
                                      -0.0755218596F, 0.0432115201F, -0.0163677151F, 0.00292063826F);
  return with_sign_of(is_steep ? 1.57079633F - angle : angle, x);
}

SAMPAN_INLINE Floats asin(Floats x) { return atan(x / sqrt((1.0F - x) * (1.0F + x))); }
SAMPAN_INLINE Floats acos(Floats x) { return 2.0F * atan(sqrt((1.0F - x) / (1.0F + x))); }

/// An angle as whole quarter turns and a rest. The rest is found in double precision, so it stays exact near the zeros.
struct Turned {
  /// Beyond this, the first product below is no longer exact.
  static constexpr float limit = 1e6F;

  SAMPAN_INLINE explicit Turned(Floats x) {
    using Precise = Vector<double, lanes>;
    constexpr float shifter = 0x1.8p23F;
    const Floats shifted = multiply_add(x, 0.636619772F, shifter);
    const auto turns = __builtin_convertvector(shifted - shifter, Precise);
    const Floats rest = __builtin_convertvector(
        __builtin_convertvector(x, Precise) - turns * 0x1.921fb544p0 - turns * 0x1.0b4611a626331p-34, Floats);
    quarters = bits_as<Vector<std::uint32_t>>(shifted);
    sine = rest * polynomial(rest * rest, 1.0F, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880);
    cosine = polynomial(rest * rest, 1.0F, -1.0F / 2, 1.0F / 24, -1.0F / 720, 1.0F / 40320, -1.0F / 3628800);
  }

  /// The sine after so many more quarter turns.
  SAMPAN_INLINE Floats wave(std::uint32_t more) const {
    const auto all = quarters + more;
    return bits_as<Floats>(bits_as<Vector<std::uint32_t>>((all & 1) != 0 ? cosine : sine) ^ (all >> 1 << 31));
  }

  Vector<std::uint32_t> quarters;
  Floats sine, cosine;  ///< of the rest
};

/// `y`, with the C library's result in each lane whose angle is beyond the limit.
SAMPAN_INLINE Floats mended(Floats x, Floats y, double (*exact)(double)) {
  const Ints is_far = abs(x) > Turned::limit;
  const auto any = fold_to_four_lanes(is_far, [](auto a, auto b) { return a | b; });
  if ((any[0] | any[1] | any[2] | any[3]) == 0) return y;
  for (int i = 0; i < lanes; ++i) {
    if (is_far[i] != 0) y[i] = static_cast<float>(exact(x[i]));
  }
  return y;
}

SAMPAN_INLINE Floats sin(Floats x) {
  return mended(x, Turned(x).wave(0), [](double angle) { return __builtin_sin(angle); });
}
SAMPAN_INLINE Floats cos(Floats x) {
  return mended(x, Turned(x).wave(1), [](double angle) { return __builtin_cos(angle); });
}
SAMPAN_INLINE Floats tan(Floats x) {
  const Turned turned(x);
  return mended(x, turned.wave(0) / turned.wave(1), [](double angle) { return __builtin_tan(angle); });
}

}  // namespace sampan::cpu::SAMPAN_ISA
