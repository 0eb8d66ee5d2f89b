// The kernels of one instruction set; list.h has their contracts.
#pragma once

#include "devices/cpu/kernels/kernels.h"
#include "devices/cpu/simd/vector.h"

namespace sampan::cpu::SAMPAN_ISA {

#define SAMPAN_KERNEL(Result, name, ...) Result name(__VA_ARGS__);
#include "devices/cpu/kernels/list.h"

/// `Tile::pack` for panels of `width` columns.
void pack_panels(int64_t width, Matrix from, DType dtype, int64_t depth, int64_t columns, void* to);

SAMPAN_INLINE float* row_of(const Image& image, int64_t y) {
  return image.data + (y < image.ring ? y : y % image.ring) * image.row_step;
}

/// bfloat16 bits to and from floats, rounding to nearest even.
using Halves = Vector<std::uint16_t, lanes>;
SAMPAN_INLINE Floats widened(Halves bits) {
#if defined(__AVX2__) && SAMPAN_VECTOR_BYTES == 32
  // The broadcast is part of the load, so a tile pays one shuffle for each vector of weights. The pattern must stay in
  // memory: in a register it would push the tile's sums out.
  static constexpr Vector<std::int16_t> spread{-1, 0x100, -1, 0x302, -1, 0x504, -1, 0x706,
                                               -1, 0x908, -1, 0xB0A, -1, 0xD0C, -1, 0xF0E};
  auto wide = bits_as<Floats>(_mm256_broadcastsi128_si256(bits_as<__m128i>(bits)));
  asm("vpshufb %1, %0, %0" : "+x"(wide) : "m"(spread));
  return wide;
#else
  return bits_as<Floats>(__builtin_convertvector(bits, Vector<std::uint32_t>) << 16);
#endif
}
SAMPAN_INLINE Halves narrowed(Floats x) {
  const Floats quiet = x == x ? x : splat(__builtin_nanf(""));  // NOLINT(misc-redundant-expression): false for NaN
  const auto bits = bits_as<Vector<std::uint32_t>>(quiet);
  return __builtin_convertvector((bits + 0x7FFF + (bits >> 16 & 1)) >> 16, Halves);
}

}  // namespace sampan::cpu::SAMPAN_ISA
