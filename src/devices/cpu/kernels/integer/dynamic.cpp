// Float32 products in 8-bit arithmetic, with no calibration: one more kind of tile for the float GEMM. Each row of A
// gets a grid from its own extremes as it is staged, and each column of B one as it is packed. So a result depends on
// nothing but its row and its column.
//
// Without VNNI, x86 has to sum products in 16 bits before it can widen them. Here it sums four, and each column's grid
// is chosen so that no four weights that meet can overflow. That costs the weights up to a bit, and spares a third of
// the instructions of exact 8-bit weights at their best.
#include "devices/cpu/kernels/gemm.h"
#include "devices/cpu/kernels/integer/bytes.h"

namespace sampan::cpu::SAMPAN_FLOAT_ISA {
void finish_spilled(const Spilled<float>& tile, const Epilogue& epilogue, int64_t column, const Destination& to,
                    DType result);
void finish_stored(int64_t rows, int64_t columns, const Epilogue& epilogue, int64_t column, const Destination& to);
}  // namespace sampan::cpu::SAMPAN_FLOAT_ISA

namespace sampan::cpu::SAMPAN_ISA {

#if defined(__AVX2__) || defined(__ARM_FEATURE_DOTPROD)
void finish_spilled(const Spilled<float>& tile, const Epilogue& epilogue, int64_t column, const Destination& to,
                    DType result) {
  SAMPAN_FLOAT_ISA::finish_spilled(tile, epilogue, column, to, result);
}

void finish_stored(int64_t rows, int64_t columns, const Epilogue& epilogue, int64_t column, const Destination& to) {
  SAMPAN_FLOAT_ISA::finish_stored(rows, columns, epilogue, column, to);
}

namespace {

using Four = Vector<float, 4>;

/// Keeps the inverse of a grid's step finite.
constexpr float least_step = 0x1p-120F;
/// The byte that stands for the bottom of a row's grid.
constexpr float lowest_level = weights_are_signed ? -128 : 0;

template <class V>
SAMPAN_INLINE V rounded(V x) {
  return (x + 0x1.8p23F) - 0x1.8p23F;
}

/// Zero, or NaN where x is not finite.
template <class V>
SAMPAN_INLINE V poison_of(V x) {
  return x * 0.0F;
}

/// The nearest bytes to four vectors, in order.
SAMPAN_INLINE Bytes to_bytes(const Floats (&x)[4]) {
#ifdef __aarch64__
  const auto half = [&](int i) { return vqmovn_high_s32(vqmovn_s32(vcvtnq_s32_f32(x[i])), vcvtnq_s32_f32(x[i + 1])); };
  return bits_as<Bytes>(vqmovn_high_s16(vqmovn_s16(half(0)), half(2)));
#else
  const auto whole = [&](int i) {
#ifdef SAMPAN_EMULATE_AVX512
    return bits_as<Register>(__builtin_convertvector(rounded(x[i]), Ints));
#else
    return SAMPAN_X86(cvtps_epi32)(x[i]);
#endif
  };
  const auto half = [&](int i) { return SAMPAN_BYTES(packs_epi32)(whole(i), whole(i + 1)); };
  // Packing works within 128 bits.
  const auto q = bits_as<Ints>(SAMPAN_BYTES(packus_epi16)(half(0), half(2)));
#if SAMPAN_VECTOR_BYTES == 64
  return bits_as<Bytes>(__builtin_shufflevector(q, q, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
#else
  return bits_as<Bytes>(__builtin_shufflevector(q, q, 0, 4, 1, 5, 2, 6, 3, 7));
#endif
#endif
}

/// For four rows. A byte q stands for (q - zero) * step, so zero is exact.
struct RowGrids {
  Four step, inverse, zero;
};

/// The extremes are taken of the bits: as signed numbers for the highest, and unsigned for the lowest. So a NaN of
/// either sign comes out on top at no cost, and makes the step NaN.
SAMPAN_INLINE RowGrids grids_of(const float* const (&rows)[4], const Gemm& g, const int64_t* segments) {
  const auto larger = [](auto a, auto b) { return a > b ? a : b; };
  constexpr std::uint32_t sign = 0x80000000;
  Ints highest[4];
  Words lowest[4];
  unroll<4>([&](int r) {
    highest[r] = Ints{};
    lowest[r] = splat(sign);
  });
  for (int64_t s = 0; s < g.segment_count; ++s) {
    for_each_vector(g.depth, [&, start = segments[s]](int64_t k, auto count) SAMPAN_INLINE_LAMBDA {
      unroll<4>([&](int r) SAMPAN_INLINE_LAMBDA {
        const Floats x = pinned(load_first(rows[r] + start + k, count));
        highest[r] = larger(highest[r], bits_as<Ints>(x));
        lowest[r] = larger(lowest[r], bits_as<Words>(x));
      });
    });
  }
  const auto above = bits_as<Four>(fold_each(highest[0], highest[1], highest[2], highest[3], larger));
  const auto below = bits_as<Four>(fold_each(lowest[0], lowest[1], lowest[2], lowest[3], larger) ^ sign);
  const Four step = above * (1.0F / 255) + below * (1.0F / 255);
  const Four inverse = 1.0F / (step + least_step);
  return {step + poison_of(step), inverse, rounded(below * inverse) + lowest_level};
}

SAMPAN_INLINE void round_run(const float* from, int64_t length, Floats inverse, Floats zero, uint8_t* to) {
  const auto put = [&](int64_t k, auto fetch) SAMPAN_INLINE_LAMBDA {
    Floats x[4];
    unroll<4>([&](int i) SAMPAN_INLINE_LAMBDA { x[i] = fma(fetch(k + int64_t{i} * lanes), inverse, zero); });
    store(to + k, to_bytes(x));
  };
  int64_t k = 0;
  for (; k + vector_bytes <= length; k += vector_bytes) put(k, [&](int64_t at) { return load(from + at); });
  if (k == length) return;
  if (length >= vector_bytes) return put(length - vector_bytes, [&](int64_t at) { return load(from + at); });
  put(0, [&](int64_t at) { return at < length ? load_first(from + at, min(length - at, lanes)) : Floats{}; });
}

/// A row's grid is its step, and its zero negated.
SAMPAN_TILE void stage_rows(const Gemm& gemm, int64_t first, Plane to) {
  static constexpr int64_t one_run = 0;
  const Gemm g = gemm;
  const int64_t* segments = g.segments != nullptr ? g.segments : &one_run;
  const float* line = static_cast<const float*>(g.a) + first / g.line * g.line_step;
  RowCursor<float> cursor{line, line + first % g.line * g.a_step, g.line - first % g.line};
  auto* out = static_cast<float*>(to.data);
  for (int64_t left = to.rows; left > 0; left -= 4) {
    const float* rows[4];
    cursor.take(rows, g);
    unroll<4>([&](int r) { rows[r] = r < left ? rows[r] : rows[0]; });
    const RowGrids grids = grids_of(rows, g, segments);
    for (int64_t r = 0; r < min(left, 4); ++r, out += to.row_step) {
      for (int64_t s = 0; s < g.segment_count; ++s)
        round_run(rows[r] + segments[s], g.depth, splat(grids.inverse[r]), splat(grids.zero[r]),
                  reinterpret_cast<uint8_t*>(out) + s * g.depth);
      out[to.columns] = grids.step[r];
      out[to.columns + 1] = -grids.zero[r];
    }
  }
}

/// How many steps of its grid the largest weight of a column is, or the largest sum that `reach_of` finds.
#ifdef SAMPAN_PAIRS_SATURATE
constexpr float most_steps = 126;  // rounding four may add two, and 128 * 255 fits int16
#else
constexpr float most_steps = 127;
#endif

/// The largest magnitude that the grid must hold, of eight neighbours along the depth.
SAMPAN_INLINE Floats reach_of(const Floats (&w)[8]) {
  Floats reach{};
#ifdef SAMPAN_PAIRS_SATURATE
  for (int i = 0; i < 4; i += 2) {
    // Whichever is larger of the sum of the positive ones and that of the negative ones.
    const Floats sum = w[i] + w[i + 1] + w[i + 4] + w[i + 5];
    reach = at_least(reach, (abs(w[i]) + abs(w[i + 1]) + abs(w[i + 4]) + abs(w[i + 5]) + abs(sum)) * 0.5F);
  }
#else
  unroll<8>([&](int i) { reach = at_least(reach, abs(w[i])); });
#endif
  return reach;
}

/// Packs up to a vector of columns. A column's grid is its step, and the sum of its bytes.
SAMPAN_TILE void pack_columns(Matrix from, int64_t depth, int64_t count, float* to, int64_t step_between) {
  const auto for_each_eight = [&](auto use) SAMPAN_INLINE_LAMBDA {
    for (int64_t k = 0; k < depth; k += 8) {
      const float* corner = static_cast<const float*>(from.data) + k * from.row_step;
      Floats w[8] = {};
      for (int64_t i = 0; i < min(depth - k, 8); ++i) {
        if (from.column_step == 1) {
          w[i] = load_first(corner + i * from.row_step, count);
        } else {
          for (int64_t j = 0; j < count; ++j) w[i][j] = corner[i * from.row_step + j * from.column_step];
        }
      }
      use(w);
    }
  };
  Floats reach{};
  Floats poison{};
  for_each_eight([&](const Floats(&w)[8]) {
    reach = at_least(reach, reach_of(w));
    unroll<8>([&](int i) { poison += poison_of(w[i]); });
  });
  const Floats step = reach / most_steps + poison + poison_of(reach);
  const Floats inverse = 1.0F / (step + least_step);
  Ints total{};
  for_each_eight([&](const Floats(&w)[8]) {
    unroll<2>([&](int half) {
      Words quad{};
      unroll<4>([&](int i) {
        const Ints level = bits_as<Ints>(fma(w[4 * half + i], inverse, splat(0x1.8p23F)));  // in the lowest byte
        total += level << 24 >> 24;
        quad |= (bits_as<Words>(level) & 0xFF) << (8 * i);
      });
      store(to, quad);
      to += step_between;
    });
  });
  store(to, step);
  store(to + step_between, __builtin_convertvector(total, Floats));
}

template <int Cols>
void pack_rounded(Matrix from, DType, int64_t depth, int64_t columns, void* to) {
  constexpr int64_t width = int64_t{Cols} * lanes;
  const int64_t elements = (depth + 7) / 8 * 2 + Tile::grid_elements;
  for (int64_t column = 0; column < (columns + width - 1) / width * width; column += lanes) {
    const float* first = static_cast<const float*>(from.data) + min(column, columns - 1) * from.column_step;
    pack_columns({first, from.row_step, from.column_step}, depth, min(max(columns - column, 0), lanes),
                 static_cast<float*>(to) + column / width * width * elements + column % width, width);
  }
}

/// An element of A or B is four bytes, held as a float so that the grid can follow them.
struct RoundedBytes {
  using Sum = float;
  using B = float;
  using Sums = Floats;
  static constexpr int width = lanes;
  static constexpr bool has_own_loop = true;
  static constexpr bool is_rounded = true;

  template <int Cols, int Rows, int Vectors>
  SAMPAN_INLINE static void multiply(Floats (&sums)[Rows][Vectors], const float* start, const Pass& pass,
                                     const float* const (&a)[Rows], const B* b, const int64_t (&offsets)[Vectors],
                                     const char*& upcoming) {
    constexpr int64_t panel = int64_t{Cols} * lanes;
    const int64_t panel_step = pass.gemm.panel_step;
    const int64_t depth = pass.gemm.depth;
    const int64_t upcoming_step = pass.upcoming_step;
    const auto element = [&](int k, int c) SAMPAN_INLINE_LAMBDA {
      return load(b + k * panel + (Vectors == Cols ? offsets[c] : c / Cols * panel_step + c % Cols * lanes));
    };
    Words totals[Rows][Vectors];
    for_each_sum(totals, [](Words& x, int, int) { x = Words{}; });
    int64_t k = 0;
    do {
      __builtin_prefetch(upcoming, 0, 2);
      upcoming = pinned(upcoming + upcoming_step);
#ifdef SAMPAN_PAIRS_SATURATE
      Bytes weights[2][Vectors];
      for_each_sum(weights, [&](Bytes& w, int half, int c) { w = pinned(bits_as<Bytes>(element(half, c))); });
      unroll<Rows>([&](int r) SAMPAN_INLINE_LAMBDA {
        // With 16 registers there is none for the last weights, so each row reads them again.
        b = pinned(b);
        if (registers == 16) weights[1][Vectors - 1] = bits_as<Bytes>(element(1, Vectors - 1));
        Shorts pairs[Vectors];
        const Bytes first = splat_quad(a[r] + k);
        unroll<Vectors>([&](int c) { pairs[c] = pinned(pair_products(first, weights[0][c])); });
        const Bytes second = splat_quad(a[r] + k + 1);
        unroll<Vectors>([&](int c) {
          totals[r][c] = dot_pairs(totals[r][c], pairs[c] + pair_products(second, weights[1][c]), Shorts{} + 1);
        });
      });
#else
      unroll<2>([&](int half) SAMPAN_INLINE_LAMBDA {
        Bytes weights[Vectors];
        unroll<Vectors>([&](int c) { weights[c] = pinned(bits_as<Bytes>(element(half, c))); });
        unroll<Rows>([&](int r) SAMPAN_INLINE_LAMBDA {
          const Bytes values = splat_quad(a[r] + k + half);
          unroll<Vectors>([&](int c) { totals[r][c] = dot(totals[r][c], values, weights[c]); });
        });
      });
#endif
      b = pinned(b + 2 * panel);
    } while ((k = pinned(k + 2)) != depth);
    for_each_sum(sums, [&](Floats& x, int r, int c) SAMPAN_INLINE_LAMBDA {
      const Floats total = __builtin_convertvector(bits_as<Ints>(totals[r][c]), Floats);
      x = fma(fma(element(1, c), splat(a[r][k + 1]), total) * a[r][k], element(0, c), load(start + offsets[c]));
    });
  }
};

template <int Rows, int Cols>
constexpr Tile rounding_tile(double speed) {
  return {.operands = DType::int8,
          .rows = Rows,
          .columns = Cols * lanes,
          .lanes = lanes,
          .gemm = gemm<RoundedBytes, Rows, Cols>,
          .pack = pack_rounded<Cols>,
          .stage = stage_rows,
          .speed = speed};
}

#ifdef SAMPAN_PAIRS_SATURATE
constexpr Tile tiles[] = {rounding_tile<registers == 32 ? 6 : 4, registers == 32 ? 3 : 2>(2.2)};
#elif SAMPAN_VECTOR_BYTES == 32
constexpr Tile tiles[] = {rounding_tile<6, 2>(3)};
#else
constexpr Tile tiles[] = {rounding_tile<6, 4>(3), rounding_tile<8, 3>(3)};
#endif

}  // namespace

std::span<const Tile> dynamic_tiles() { return tiles; }
#else
std::span<const Tile> dynamic_tiles() { return {}; }
#endif

}  // namespace sampan::cpu::SAMPAN_ISA
