// Vectors of bytes, and the one step in which the instruction sets differ most: four products summed in each lane.
#pragma once

#include "devices/cpu/kernels/integer/kernels.h"
#include "devices/cpu/simd/vector.h"

// NOLINTBEGIN(bugprone-macro-parentheses): these paste names
#ifdef SAMPAN_EMULATE_AVX512
#define SAMPAN_BYTES(name) simde_mm512_##name
#else
#define SAMPAN_BYTES(name) SAMPAN_X86(name)
#endif
#if defined(SAMPAN_EMULATE_VNNI) && !defined(SAMPAN_EMULATE_AVX512)
#include <simde/x86/avx512/dpbusd.h>
#include <simde/x86/avx512/dpwssd.h>
#define SAMPAN_VNNI(name) simde_mm256_##name##_epi32
#elif defined(SAMPAN_EMULATE_VNNI) || defined(__AVX512VNNI__)
#define SAMPAN_VNNI(name) SAMPAN_BYTES(name##_epi32)
#elif defined(__AVXVNNI__)
#define SAMPAN_VNNI(name) _mm256_##name##_avx_epi32
#endif
// NOLINTEND(bugprone-macro-parentheses)

namespace sampan::cpu::SAMPAN_ISA {

using namespace integer;

using Bytes = Vector<uint8_t>;
using Shorts = Vector<std::int16_t>;
using Words = Vector<std::uint32_t>;  ///< for sums that may wrap around
using Register = Vector<long long>;

#if defined(SAMPAN_VNNI)
// The instruction takes four or five cycles, so it needs more sums in flight.
constexpr int tile_rows = registers == 32 ? 8 : 6;
constexpr int tile_vectors = 2;
constexpr double products_per_lane = 6;
#elif defined(__ARM_FEATURE_DOTPROD)
constexpr int tile_rows = 4;
constexpr int tile_vectors = 4;
constexpr double products_per_lane = 6;
#else
#define SAMPAN_INTEGER_WINOGRAD
constexpr int tile_rows = 4;
constexpr int tile_vectors = 2;
constexpr double products_per_lane = vector_bytes > 16 ? 3.5 : 2;
#endif
constexpr int64_t tile_width = int64_t{tile_vectors} * lanes;

/// Whether `dot` sums pairs of products in 16 bits, which saturates unless the signed pair sums to at most 128.
#if defined(__AVX2__) && !defined(SAMPAN_VNNI)
#define SAMPAN_PAIRS_SATURATE
#endif

#ifdef __ARM_FEATURE_DOTPROD
constexpr bool weights_are_signed = true;
#else
constexpr bool weights_are_signed = false;
#endif

/// What turns a byte into the uint8 that keeps its order.
SAMPAN_INLINE uint8_t flip_of(bool is_signed) { return is_signed ? 0x80 : 0; }
SAMPAN_INLINE int32_t flipped_zero(Coding coding) { return coding.zero + flip_of(coding.is_signed); }

SAMPAN_INLINE std::byte* row_of(const ByteImage& image, int64_t y) {
  return image.data + (y < image.ring ? y : y % image.ring) * image.row_step;
}

SAMPAN_INLINE Bytes splat_quad(const void* from) {
  int32_t quad = 0;
  __builtin_memcpy(&quad, from, sizeof quad);
  return bits_as<Bytes>(splat(quad));
}

/// Each lane of `x` and `y` holds two int16; adds both products to that lane of `sums`.
SAMPAN_INLINE Words dot_pairs(Words sums, Shorts x, Shorts y) {
#ifdef SAMPAN_VNNI
  return bits_as<Words>(SAMPAN_VNNI(dpwssd)(bits_as<Register>(sums), bits_as<Register>(x), bits_as<Register>(y)));
#elif defined(__AVX2__) && !defined(SAMPAN_EMULATE_AVX512)
  // Left to itself, GCC adds into another register and moves the sum back.
  const auto products = SAMPAN_X86(madd_epi16)(bits_as<Register>(x), bits_as<Register>(y));
  asm("vpaddd %1, %0, %0" : "+v"(sums) : "v"(products));
  return sums;
#else
  return bits_as<Words>(fma(bits_as<Ints>(x), bits_as<Ints>(y), bits_as<Ints>(sums)));
#endif
}

#ifdef SAMPAN_PAIRS_SATURATE
SAMPAN_INLINE Shorts pair_products(Bytes unsigned_bytes, Bytes signed_bytes) {
  return bits_as<Shorts>(
      SAMPAN_BYTES(maddubs_epi16)(bits_as<Register>(unsigned_bytes), bits_as<Register>(signed_bytes)));
}
#endif

/// Adds to each lane the four products of `weights`, signed as `weights_are_signed` says, and the int8 `values`.
SAMPAN_INLINE Words dot(Words sums, Bytes weights, Bytes values) {
#if defined(SAMPAN_VNNI)
  return pinned(bits_as<Words>(
      SAMPAN_VNNI(dpbusd)(bits_as<Register>(sums), bits_as<Register>(weights), bits_as<Register>(values))));
#elif defined(__ARM_FEATURE_DOTPROD)
  return bits_as<Words>(vdotq_s32(bits_as<int32x4_t>(sums), bits_as<int8x16_t>(weights), bits_as<int8x16_t>(values)));
#elif defined(SAMPAN_PAIRS_SATURATE)
  return dot_pairs(sums, pair_products(weights, values), Shorts{} + 1);
#else
  const auto w = bits_as<Vector<std::uint16_t>>(weights);
  const auto even = bits_as<Shorts>(bits_as<Vector<std::uint16_t>>(values) << 8) >> 8;
  return dot_pairs(dot_pairs(sums, bits_as<Shorts>(w & 0xFF), even), bits_as<Shorts>(w >> 8),
                   bits_as<Shorts>(values) >> 8);
#endif
}

/// One byte for each lane, extended with zeros.
SAMPAN_INLINE Ints load_widened(const void* from) {
#if defined(SAMPAN_EMULATE_AVX512) || defined(__aarch64__)
  const auto bytes = load<uint8_t, lanes>(static_cast<const uint8_t*>(from));
  return __builtin_convertvector(__builtin_convertvector(bytes, Vector<std::uint16_t, lanes>), Ints);
#elif SAMPAN_VECTOR_BYTES == 64
  return bits_as<Ints>(_mm512_cvtepu8_epi32(_mm_loadu_si128(static_cast<const __m128i_u*>(from))));
#elif SAMPAN_VECTOR_BYTES == 32
  return bits_as<Ints>(_mm256_cvtepu8_epi32(_mm_loadl_epi64(static_cast<const __m128i*>(from))));
#else
  const __m128i none = _mm_setzero_si128();
  return bits_as<Ints>(_mm_unpacklo_epi16(_mm_unpacklo_epi8(bits_as<__m128i>(splat_quad(from)), none), none));
#endif
}

/// Stores two vectors of numbers from 0 to 255 as bytes, each plus `offset`.
SAMPAN_INLINE void store_narrowed(void* to, Ints a, Ints b, uint8_t offset) {
#if SAMPAN_VECTOR_BYTES == 32
  const __m256i shorts = _mm256_packs_epi32(bits_as<__m256i>(a), bits_as<__m256i>(b));
  const __m128i bytes = _mm_packus_epi16(_mm256_castsi256_si128(shorts), _mm256_extracti128_si256(shorts, 1));
  store(to, bits_as<Vector<uint8_t, 16>>(_mm_shuffle_epi32(bytes, 0b11011000)) + offset);
#elif SAMPAN_VECTOR_BYTES == 16 && defined(__x86_64__)
  const __m128i shorts = _mm_packs_epi32(bits_as<__m128i>(a), bits_as<__m128i>(b));
  const Bytes bytes = bits_as<Bytes>(_mm_packus_epi16(shorts, shorts)) + offset;
  __builtin_memcpy(to, &bytes, 8);
#else
  const auto narrow = [&](Ints v) SAMPAN_INLINE_LAMBDA {
    return __builtin_convertvector(__builtin_convertvector(v, Vector<std::uint16_t, lanes>), Vector<uint8_t, lanes>) +
           offset;
  };
  store(to, narrow(a));
  store(static_cast<uint8_t*>(to) + lanes, narrow(b));
#endif
}

}  // namespace sampan::cpu::SAMPAN_ISA
