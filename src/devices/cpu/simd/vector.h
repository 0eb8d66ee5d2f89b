// Thin wrappers over one instruction set. Every kernel source is compiled once for each set, with SAMPAN_ISA naming
// the namespace, so the linker can never swap a wide function into a narrow path. For the same reason kernels use no
// library function that could be emitted out of line.
#pragma once

#if defined(SAMPAN_EMULATE_AVX512)
#include "devices/cpu/simd/emulated_avx512.h"
#elif defined(__x86_64__)
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"  // GCC 12 warns about its own AVX-512 intrinsics
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#elif defined(__aarch64__)
#include <arm_neon.h>
#else
#error "Sampan runs on x86-64 and AArch64"
#endif

#include <cstdint>
#include <utility>

#define SAMPAN_INLINE [[gnu::always_inline]] inline
// For functions that hold a tile: with every lambda inlined early, their arrays of vectors become registers.
#define SAMPAN_TILE [[gnu::noinline, gnu::flatten]]
#define SAMPAN_INLINE_LAMBDA __attribute__((always_inline))

#if defined(__AVX512F__) || defined(SAMPAN_EMULATE_AVX512)
#define SAMPAN_VECTOR_BYTES 64
#define SAMPAN_X86(name) _mm512_##name
#elif defined(__AVX__)
#define SAMPAN_VECTOR_BYTES 32
#define SAMPAN_X86(name) _mm256_##name
#elif defined(__x86_64__)
#define SAMPAN_VECTOR_BYTES 16
#define SAMPAN_X86(name) _mm_##name
#else
#define SAMPAN_VECTOR_BYTES 16
#endif

namespace sampan::cpu::SAMPAN_ISA {

using std::int32_t;
using std::int64_t;

constexpr int vector_bytes = SAMPAN_VECTOR_BYTES;
#if SAMPAN_VECTOR_BYTES == 64 || defined(__aarch64__)
constexpr int registers = 32;
#else
constexpr int registers = 16;
#endif
#if defined(__FMA__) || defined(__aarch64__)
constexpr bool has_fma = true;
#else
constexpr bool has_fma = false;
#endif

template <class T, int Count>
struct VectorType {
  typedef T type __attribute__((vector_size(Count * sizeof(T))));  // NOLINT(modernize-use-using): GCC needs typedef
};

template <class T>
constexpr int lanes_of = vector_bytes / sizeof(T);
template <class T, int Count = lanes_of<T>>
using Vector = typename VectorType<T, Count>::type;

constexpr int lanes = lanes_of<float>;
using Floats = Vector<float>;
using Doubles = Vector<double>;
using Ints = Vector<int32_t>;

SAMPAN_INLINE int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }
SAMPAN_INLINE int64_t max(int64_t a, int64_t b) { return a > b ? a : b; }

/// Calls `body(0)` to `body(Count - 1)` with no loop, so that arrays indexed by it stay in registers.
template <int Count, class Body>
SAMPAN_INLINE void unroll(Body body) {
  [&]<int... I>(std::integer_sequence<int, I...>)
      SAMPAN_INLINE_LAMBDA { (body(I), ...); }(std::make_integer_sequence<int, Count>());
}

template <class To, class From>
SAMPAN_INLINE To bits_as(From from) {
  return __builtin_bit_cast(To, from);
}

template <class T>
SAMPAN_INLINE Vector<T> splat(T value) {
  return value - Vector<T>{};
}

template <class T, int Count = lanes_of<T>>
SAMPAN_INLINE Vector<T, Count> load(const T* from) {
  Vector<T, Count> v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}

template <class T, class V>
SAMPAN_INLINE void store(T* to, V v) {
  // A typed store, unlike memcpy, tells the compiler that it changes no pointer or size.
  typedef V Unaligned __attribute__((aligned(1)));  // NOLINT(modernize-use-using): GCC needs typedef
  *reinterpret_cast<Unaligned*>(to) = v;
}

/// Copies fewer than `2 * Piece` bytes.
template <int Piece>
SAMPAN_INLINE void copy_few(void* to, const void* from, int64_t bytes) {
  if (bytes >= Piece) {
    __builtin_memcpy(to, from, Piece);
    __builtin_memcpy(static_cast<char*>(to) + bytes - Piece, static_cast<const char*>(from) + bytes - Piece, Piece);
  } else if constexpr (Piece > 1) {
    copy_few<Piece / 2>(to, from, bytes);
  }
}

/// All bits set in the first `count` lanes.
SAMPAN_INLINE Ints first_lanes(int64_t count) {
  static constexpr int32_t ramp[32] = {-1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1};
  return load(ramp + 16 - count);
}

/// The first `count` elements, up to a vector of them, and zeros. Touches no other memory.
template <class T>
SAMPAN_INLINE Vector<T> load_first(const T* from, int64_t count) {
  [[maybe_unused]] const int64_t words = count * static_cast<int64_t>(sizeof(T) / 4);
#if SAMPAN_VECTOR_BYTES == 64
  return bits_as<Vector<T>>(_mm512_maskz_loadu_ps(static_cast<std::uint16_t>((1U << words) - 1), from));
#elif SAMPAN_VECTOR_BYTES == 32
  return bits_as<Vector<T>>(
      _mm256_maskload_ps(reinterpret_cast<const float*>(from), bits_as<__m256i>(first_lanes(words))));
#else
  if (count == lanes_of<T>) return load(from);
  Vector<T> v{};
  unroll<lanes_of<T> - 1>([&](int i) { v[i] = i < count ? from[i] : 0; });
  return v;
#endif
}

/// Stores the first `count` elements, up to a vector of them. Masked stores are slow before AVX-512.
template <class T, class V>
SAMPAN_INLINE void store_first(T* to, V v, int64_t count) {
#if SAMPAN_VECTOR_BYTES == 64
  if constexpr (sizeof v == vector_bytes) {
    return _mm512_mask_storeu_ps(to, static_cast<std::uint16_t>((1U << (count * sizeof(T) / 4)) - 1),
                                 bits_as<Floats>(v));
  }
#endif
  copy_few<sizeof v>(to, &v, count * static_cast<int64_t>(sizeof(T)));
}

// `at_least` and `at_most` keep a NaN in `x`.
#ifdef __x86_64__
SAMPAN_INLINE Floats at_least(Floats x, Floats low) { return SAMPAN_X86(max_ps)(low, x); }
SAMPAN_INLINE Floats at_most(Floats x, Floats high) { return SAMPAN_X86(min_ps)(high, x); }
SAMPAN_INLINE Floats sqrt(Floats x) { return SAMPAN_X86(sqrt_ps)(x); }
#else
SAMPAN_INLINE Floats at_least(Floats x, Floats low) { return vmaxq_f32(x, low); }
SAMPAN_INLINE Floats at_most(Floats x, Floats high) { return vminq_f32(x, high); }
SAMPAN_INLINE Floats sqrt(Floats x) { return vsqrtq_f32(x); }
#endif

// a * b + c, rounded once where the instruction set can.
#if defined(__FMA__)
SAMPAN_INLINE Floats fma(Floats a, Floats b, Floats c) { return SAMPAN_X86(fmadd_ps)(a, b, c); }
SAMPAN_INLINE Doubles fma(Doubles a, Doubles b, Doubles c) { return SAMPAN_X86(fmadd_pd)(a, b, c); }
#elif defined(__aarch64__)
SAMPAN_INLINE Floats fma(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
SAMPAN_INLINE Doubles fma(Doubles a, Doubles b, Doubles c) { return vfmaq_f64(c, a, b); }
#else
SAMPAN_INLINE Floats fma(Floats a, Floats b, Floats c) { return a * b + c; }
SAMPAN_INLINE Doubles fma(Doubles a, Doubles b, Doubles c) { return a * b + c; }
#endif

/// Pins a vector to a register at this point, so that the compiler neither loads it again at each use nor regroups the
/// sums that it is part of.
template <class V>
SAMPAN_INLINE V pinned(V value) {
#if defined(__aarch64__)
  asm("" : "+w"(value));
#elif !defined(SAMPAN_EMULATE_AVX512)
  asm("" : "+v"(value));
#endif
  return value;
}

/// Keeps a walking pointer from becoming a table of addresses that does not fit the registers.
template <class T>
SAMPAN_INLINE T* pinned(T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

SAMPAN_INLINE int64_t pinned(int64_t index) {
  asm("" : "+r"(index));
  return index;
}

/// Each lane of `a` and `b` holds two int16; adds both products to that lane of `c`, wrapping around.
SAMPAN_INLINE Ints fma(Ints a, Ints b, Ints c) {
  using Words = Vector<std::uint32_t>;
#if defined(__aarch64__)
  const auto x = bits_as<int16x8_t>(a);
  const auto y = bits_as<int16x8_t>(b);
  const auto products = vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
#elif SAMPAN_VECTOR_BYTES == 32 && !defined(__AVX2__)
  const auto x = bits_as<__m256i>(a);
  const auto y = bits_as<__m256i>(b);
  const auto products = _mm256_set_m128i(_mm_madd_epi16(_mm256_extractf128_si256(x, 1), _mm256_extractf128_si256(y, 1)),
                                         _mm_madd_epi16(_mm256_castsi256_si128(x), _mm256_castsi256_si128(y)));
#else
  using Register = Vector<long long>;
  const auto products = SAMPAN_X86(madd_epi16)(bits_as<Register>(a), bits_as<Register>(b));
#endif
  return pinned(bits_as<Ints>(bits_as<Words>(products) + bits_as<Words>(c)));
}

/// fma(a, b, sum), with the sum staying in its register. GCC otherwise moves a tile's sums around in the loop.
template <class V>
SAMPAN_INLINE V add_product(V a, V b, V sum) {
#if defined(__FMA__) && !defined(SAMPAN_EMULATE_AVX512) && !defined(__clang__)
  if constexpr (std::is_same_v<V, Floats>) {
    asm("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
#endif
  return fma(a, b, sum);
}

/// Whichever is larger, or NaN if either is.
template <class V>
SAMPAN_INLINE V maximum(V a, V b) {
  return ((a > b) | (a != a)) ? a : b;  // NOLINT(misc-redundant-expression): true for NaN
}
template <class V>
SAMPAN_INLINE V minimum(V a, V b) {
  return ((a < b) | (a != a)) ? a : b;  // NOLINT(misc-redundant-expression): true for NaN
}

#ifdef __x86_64__
SAMPAN_INLINE Floats maximum(Floats a, Floats b) {
  return bits_as<Floats>(bits_as<Ints>(at_least(a, b)) |
                         (b != b));  // NOLINT(misc-redundant-expression): all ones for NaN
}
#endif

/// Combines all lanes, always in the same order, and gives the result in every lane.
template <int Distance = -1, class V, class Combine>
SAMPAN_INLINE V fold_lanes(V v, Combine combine) {
  constexpr int count = sizeof v / sizeof v[0];
  constexpr int distance = Distance < 0 ? count / 2 : Distance;
  if constexpr (distance == 0) {
    return v;
  } else {
    V swapped = v;
    unroll<count>([&](int i) { swapped[i] = v[i ^ distance]; });
    return fold_lanes<distance / 2>(combine(v, swapped), combine);
  }
}

template <class V>
SAMPAN_INLINE V sum_lanes(V v) {
  return fold_lanes(v, [](V a, V b) { return a + b; });
}

template <class V, class Combine>
SAMPAN_INLINE auto fold_to_four_lanes(V x, Combine combine) {
  if constexpr (sizeof x == 64) {
    return fold_to_four_lanes(combine(__builtin_shufflevector(x, x, 0, 1, 2, 3, 4, 5, 6, 7),
                                      __builtin_shufflevector(x, x, 8, 9, 10, 11, 12, 13, 14, 15)),
                              combine);
  } else if constexpr (sizeof x == 32) {
    return combine(__builtin_shufflevector(x, x, 0, 1, 2, 3), __builtin_shufflevector(x, x, 4, 5, 6, 7));
  } else {
    return x;
  }
}

/// Lane i of the result combines all the 32-bit lanes of argument i.
template <class V, class Combine>
SAMPAN_INLINE auto fold_each(V a, V b, V c, V d, Combine combine) {
  const auto four = [&](V x) { return fold_to_four_lanes(x, combine); };
  const auto halved = [&](auto x, auto y) {
    return combine(__builtin_shufflevector(x, y, 0, 2, 4, 6), __builtin_shufflevector(x, y, 1, 3, 5, 7));
  };
  return halved(halved(four(a), four(b)), halved(four(c), four(d)));
}

/// Calls `body(i, count)` for each vector of `size` elements. `count` is a constant, except for a short last vector.
template <class T = float, class Body>
SAMPAN_INLINE void for_each_vector(int64_t size, Body body) {
  int64_t i = 0;
  for (; i + lanes_of<T> <= size; i += lanes_of<T>) body(i, std::integral_constant<int, lanes_of<T>>());
  if (i < size) body(i, size - i);
}

template <class T, int Count>
SAMPAN_INLINE Vector<T> load_first(const T* from, std::integral_constant<int, Count>) {
  return load(from);
}
template <class T, class V, int Count>
SAMPAN_INLINE void store_first(T* to, V v, std::integral_constant<int, Count>) {
  store(to, v);
}

}  // namespace sampan::cpu::SAMPAN_ISA
