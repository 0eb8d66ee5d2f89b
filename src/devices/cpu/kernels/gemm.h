// The one GEMM: a register tile and the loop nest around it, for every operand type and instruction set.
#pragma once

#include "devices/cpu/kernels/ending.h"

namespace sampan::cpu::SAMPAN_ISA {

/// What a tile reads and sums. `Sum` is also the element type of A.
template <DType Operands, class SumType, class BType = SumType>
struct Arithmetic {
  static constexpr DType dtype = Operands;
  using Sum = SumType;
  using B = BType;
  using Sums = Vector<Sum>;
  static constexpr int width = lanes_of<Sum>;

  SAMPAN_INLINE static Sums load_b(const B* b) {
    if constexpr (Operands == DType::bfloat16) {
      return widened(load<B, lanes>(b));
    } else {
      return load(b);
    }
  }
};

using Float32 = Arithmetic<DType::float32, float>;
using Float64 = Arithmetic<DType::float64, double>;
using BFloat16 = Arithmetic<DType::bfloat16, float, std::uint16_t>;
using Int8 = Arithmetic<DType::int8, int32_t>;

/// Walks over the next block of B while this one is in use, so that cold weights arrive ahead of time.
struct Prefetcher {
  const char* next;
  int64_t step;

  SAMPAN_INLINE void advance() {
    __builtin_prefetch(next, 0, 2);
    next += step;
  }
};

/// Computes `Rows` rows by `Panels` panels, each `Cols` vectors wide, from `column` on.
template <class Math, int Rows, int Cols, int Panels>
SAMPAN_INLINE void gemm_tile(const Gemm& g, const typename Math::Sum* const (&a)[Rows], int64_t row, int64_t column,
                             Prefetcher& prefetcher) {
  using Sum = typename Math::Sum;
  using Sums = typename Math::Sums;
  constexpr int vectors = Cols * Panels;
  constexpr bool is_real = !std::is_integral_v<Sum>;
  const Ending& ending = *g.ending;
  const Sum* bias =
      is_real && ending.bias != nullptr ? static_cast<const Sum*>(ending.bias) + g.first_column + column : nullptr;
  const bool is_scaled = is_real && ending.alpha != 1;

  Sums sums[Rows][vectors];
  unroll<vectors>([&](int c) SAMPAN_INLINE_LAMBDA {
    const Sums start = bias != nullptr && !is_scaled ? load(bias + c * Math::width) : Sums{};
    unroll<Rows>([&](int r) { sums[r][c] = start; });
  });

  const int64_t b_step = g.b_step;
  const int64_t panel_step = g.panel_step;
  const auto* b = static_cast<const typename Math::B*>(g.b) + column / (Cols * Math::width) * panel_step;
  const auto step = [&](int64_t k) SAMPAN_INLINE_LAMBDA {
    Sums weights[vectors];
    unroll<vectors>([&](int c) { weights[c] = Math::load_b(b + c / Cols * panel_step + c % Cols * Math::width); });
    unroll<Rows>([&](int r) SAMPAN_INLINE_LAMBDA {
      const Sums x = splat(a[r][k]);
      unroll<vectors>([&](int c) { sums[r][c] = fma(x, weights[c], sums[r][c]); });
    });
    b += b_step;
  };
  if (g.depth == 1) {
    for (int64_t s = 0; s < g.segment_count; ++s) step(g.segments[s]);
  } else {
    for (int64_t s = 0; s < g.segment_count; ++s) {
      int64_t k = g.segments[s];
      const int64_t end = k + g.depth;
      for (; k + 1 < end; k += 2) {
        prefetcher.advance();
        step(k);
        step(k + 1);
      }
      if (k < end) step(k);
    }
  }

  if (is_scaled) {
    const Sums alpha = splat(static_cast<Sum>(ending.alpha));
    for_each_sum(
        sums, [&](Sums& x, int, int c) { x = bias != nullptr ? x * alpha + load(bias + c * Math::width) : x * alpha; });
  }
  const int64_t result_bytes = g.result == DType::int8 ? 1 : g.result == DType::bfloat16 ? 2 : int64_t{sizeof(Sum)};
  const Sum* residual = static_cast<const Sum*>(g.c.residual);
  const Destination to{static_cast<char*>(g.c.data) + (row * g.c.step + column) * result_bytes, g.c.step,
                       residual != nullptr ? residual + row * g.c.residual_step + column : nullptr, g.c.residual_step};
  const int64_t columns = min(g.columns - column, vectors * Math::width);
  if constexpr (Math::dtype == DType::float32 || Math::dtype == DType::float64) {
    if (columns == vectors * Math::width && fits_registers(ending))
      return finish_in_registers<Sum>(sums, ending, g.first_column + column, to);
  }
  spill_and_finish<Sum>(sums, Rows, columns, ending, g.first_column + column, to, g.result);
}

/// Where the next row of A starts.
template <class Sum>
struct RowCursor {
  const Sum* line_start;
  int64_t position = 0;

  SAMPAN_INLINE const Sum* next(const Gemm& g) {
    if (position == g.line) {
      line_start += g.line_step;
      position = 0;
    }
    return line_start + position++ * g.a_step;
  }
};

/// A block of B: the columns in [begin, end).
struct Block {
  int64_t begin, end;
  Prefetcher prefetcher;
};

/// Passes the rows from `row` on over a block of B: as many tiles of `Rows` as fit, then a shorter one.
template <class Math, int Rows, int Cols>
[[gnu::noinline]] void gemm_block(const Gemm& g, RowCursor<typename Math::Sum> cursor, int64_t row,
                                  const Block& block) {
  constexpr int64_t panel = Cols * Math::width;
  Prefetcher prefetcher = block.prefetcher;
  for (; row + Rows <= g.rows; row += Rows) {
    const typename Math::Sum* a[Rows];
    unroll<Rows>([&](int r) SAMPAN_INLINE_LAMBDA { a[r] = cursor.next(g); });
    int64_t column = block.begin;
    if constexpr (Rows == 1) {
      // One row has too few sums to hide the latency of an addition, so it takes several panels at once.
      constexpr int panels = (8 + Cols - 1) / Cols;
      for (; column + panels * panel <= block.end; column += panels * panel)
        gemm_tile<Math, 1, Cols, panels>(g, a, row, column, prefetcher);
    }
    for (; column < block.end; column += panel) gemm_tile<Math, Rows, Cols, 1>(g, a, row, column, prefetcher);
  }
  constexpr int shorter = Rows > 4 ? 4 : Rows - 1;
  if constexpr (shorter > 0) {
    if (row < g.rows) gemm_block<Math, shorter, Cols>(g, cursor, row, {block.begin, block.end, prefetcher});
  }
}

template <class Math, int Rows, int Cols>
void gemm(const Gemm& problem) {
  static constexpr int64_t one_run = 0;
  constexpr int64_t panel = Cols * Math::width;
  Gemm g = problem;
  if (g.segments == nullptr) g.segments = &one_run;
  const int64_t width = g.block_panels < g.columns ? g.block_panels * panel : g.columns;
  for (int64_t begin = 0; begin < g.columns; begin += width) {
    const int64_t end = min(begin + width, g.columns);
    const auto* b = static_cast<const typename Math::B*>(g.b);
    Prefetcher prefetcher{reinterpret_cast<const char*>(b), 0};
    if ((end < g.columns || g.b_continues) && g.b_step == panel) {
      // Each pass of a tile over this block asks for its share of the next one.
      const int64_t passes = (g.rows + Rows - 1) / Rows;
      prefetcher = {reinterpret_cast<const char*>(b + (end + panel - 1) / panel * g.panel_step),
                    min(2 * panel * int64_t{sizeof *b} / passes, 64)};
    }
    gemm_block<Math, Rows, Cols>(g, {static_cast<const typename Math::Sum*>(g.a)}, 0, {begin, end, prefetcher});
  }
}

template <class Math, int Rows, int Cols>
constexpr Tile tile() {
  constexpr int columns = Cols * Math::width;
  return {Math::dtype, Rows, columns, gemm<Math, Rows, Cols>,
          [](Matrix from, DType dtype, int64_t depth, int64_t count, void* to) {
            pack_panels(columns, from, dtype, depth, count, to);
          }};
}

}  // namespace sampan::cpu::SAMPAN_ISA
