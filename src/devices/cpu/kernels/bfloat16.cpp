// The tiles for AVX-512 BF16. They read float32 rows like any other tile and round them on the way, so no operator
// needs a second layout. The two instructions are written as assembly, which keeps the compiler from using the
// extension anywhere else.
#include "devices/cpu/kernels/gemm.h"

#if SAMPAN_VECTOR_BYTES == 64
namespace sampan::cpu::SAMPAN_ISA {
namespace {

using Pairs = Vector<std::uint32_t>;
using HalfPairs = Vector<std::uint32_t, lanes / 2>;

SAMPAN_INLINE HalfPairs rounded_pairs(Floats x) {
#ifdef SAMPAN_EMULATE_AVX512
  return bits_as<HalfPairs>(narrowed(x));
#else
  HalfPairs pairs;
  asm("vcvtneps2bf16 %1, %0" : "=v"(pairs) : "v"(x));
  return pairs;
#endif
}

SAMPAN_INLINE void add_products(Floats& sums, Pairs a, Pairs b) {
#ifdef SAMPAN_EMULATE_AVX512
  sums = fma(bits_as<Floats>(a & 0xFFFF0000), bits_as<Floats>(b & 0xFFFF0000), sums);
  sums = fma(bits_as<Floats>(a << 16), bits_as<Floats>(b << 16), sums);
#else
  Floats in_place = sums;  // an operand that names an array's element would keep the array in memory
  asm("vdpbf16ps %2, %1, %0" : "+v"(in_place) : "v"(a), "v"(b));
  sums = in_place;
#endif
}

void pack_bfloat16_pairs(int64_t width, Matrix from, int64_t depth, int64_t columns, std::uint32_t* to) {
  for (int64_t first = 0; first < columns; first += width) {
    const auto* row = static_cast<const std::uint16_t*>(from.data) + first * from.column_step;
    for (int64_t k = 0; k < depth; k += 2) {
      for (int64_t j = 0; j < width; ++j, ++to) {
        *to = 0;
        for (int64_t half = 0; half < 2 && first + j < columns; ++half)
          __builtin_memcpy(reinterpret_cast<char*>(to) + 2 * half,
                           row + (k + half) * from.row_step + j * from.column_step, 2);
      }
    }
  }
}

/// An element of B holds two neighbours along the depth.
struct BFloat16Pairs {
  using Sum = float;
  using B = std::uint32_t;
  using Sums = Floats;
  static constexpr int width = lanes;
  static constexpr bool has_own_loop = true;

  template <int Cols, int Rows, int Vectors>
  SAMPAN_INLINE static void multiply(Floats (&sums)[Rows][Vectors], const float* start, const Pass& pass,
                                     const float* const (&a)[Rows], const B* b, const int64_t (&offsets)[Vectors],
                                     const char*& upcoming) {
    start_at(start, sums, offsets);
    const int64_t panel_step = pass.gemm.panel_step;
    for (const int64_t* segment = pass.segments; segment != pass.segments_end; ++segment) {
      const int64_t end = *segment + pass.gemm.depth;
      for (int64_t k = *segment; k < end; k += lanes) {
        const int64_t count = min(end - k, lanes);
        std::uint32_t pairs[Rows][lanes / 2];
        unroll<Rows>([&](int r) { store(pairs[r], rounded_pairs(load_first(a[r] + k, count))); });
        for (int64_t i = 0; i < count / 2; ++i, b = pinned(b + Cols * lanes)) {
          __builtin_prefetch(upcoming, 0, 2);
          upcoming = pinned(upcoming + pass.upcoming_step / 2);
          Pairs weights[Vectors];
          unroll<Vectors>([&](int c) {
            weights[c] = load(b + (Vectors == Cols ? offsets[c] : c / Cols * panel_step + c % Cols * lanes));
          });
          unroll<Rows>([&](int r) {
            const Pairs x = splat(pairs[r][i]);
            unroll<Vectors>([&](int c) { add_products(sums[r][c], x, weights[c]); });
          });
        }
      }
    }
  }
};

template <int Rows, int Cols>
constexpr Tile pair_tile() {
  return {.operands = DType::bfloat16,
          .rows = Rows,
          .columns = Cols * lanes,
          .lanes = lanes,
          .gemm = gemm<BFloat16Pairs, Rows, Cols>,
          .pack =
              [](Matrix from, DType, int64_t depth, int64_t columns, void* to) {
                pack_bfloat16_pairs(Cols * lanes, from, depth, columns, static_cast<std::uint32_t*>(to));
              },
          .has_pairs = true};
}

}  // namespace

extern const Tile bfloat16_tiles[2];
constinit const Tile bfloat16_tiles[2] = {pair_tile<6, 4>(), pair_tile<8, 2>()};

}  // namespace sampan::cpu::SAMPAN_ISA
#endif
