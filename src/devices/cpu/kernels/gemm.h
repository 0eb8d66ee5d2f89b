// The one GEMM: a register tile and the loop nest around it, for every operand type and instruction set.
#pragma once

#include "devices/cpu/kernels/epilogue.h"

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

/// An arithmetic may bring its own `multiply`, which starts the sums too.
template <class Math>
concept HasOwnLoop = requires { Math::has_own_loop; };
/// One that rounds its operands to bytes has its grids after each panel, and can afford a rough gelu.
template <class Math>
concept IsRounded = requires { Math::is_rounded; };

/// A Gemm and the block of B that is in use, with all that can be decided before the tiles run.
struct Pass {
  const Gemm& gemm;
  const int64_t* segments;
  const int64_t* segments_end;
  const char* bias;
  int64_t bias_step;  ///< in bytes for each column; 0 when `bias` is a row of zeros
  int64_t result_bytes;
  bool is_scaled;
  bool ends_in_registers;

  int64_t begin = 0, end = 0;  ///< the block's columns
  const char* b = nullptr;     ///< its first panel
  /// The tiles walk ahead with prefetches: over the next block, so that cold weights arrive in time, or else over A.
  int64_t upcoming_step = 0;
  bool looks_ahead_in_a = false;
};

template <class Sum, class Sums, int Rows, int Vectors>
SAMPAN_INLINE void start_at(const Sum* start, Sums (&sums)[Rows][Vectors], const int64_t (&offsets)[Vectors]) {
  unroll<Vectors>([&](int c) { sums[0][c] = load(start + offsets[c]); });
  for_each_sum(sums, [&](Sums& x, int, int c) { x = sums[0][c]; });
}

/// Adds the products of `Rows` rows of A and `Vectors` vectors of B, which come from panels `Cols` vectors wide.
template <class Math, int Cols, int Rows, int Vectors>
SAMPAN_INLINE void multiply(typename Math::Sums (&sums)[Rows][Vectors], const Pass& pass,
                            const typename Math::Sum* const (&a)[Rows], const typename Math::B* b,
                            const int64_t (&offsets)[Vectors], const char*& upcoming) {
  const int64_t b_step = pass.gemm.b_step;
  const int64_t panel_step = pass.gemm.panel_step;
  const auto step = [&](int64_t k) {
    typename Math::Sums weights[Vectors];
    unroll<Vectors>([&](int c) {
      weights[c] = Math::load_b(b + (Vectors == Cols ? offsets[c] : c / Cols * panel_step + c % Cols * Math::width));
    });
    unroll<Rows>([&](int r) {
      const auto x = splat(a[r][k]);
      unroll<Vectors>([&](int c) { sums[r][c] = add_product(x, weights[c], sums[r][c]); });
    });
    b = pinned(b + b_step);
  };
  const int64_t* segment = pass.segments;
  if (pass.gemm.depth == 1) {
    do step(*segment);
    while (++segment != pass.segments_end);
    return;
  }
  do {
    int64_t k = *segment;
    const int64_t end = k + pass.gemm.depth;
    if (pass.gemm.depth % 2 != 0) step(k++);
    do {
      __builtin_prefetch(upcoming, 0, 2);
      upcoming = pinned(upcoming + pass.upcoming_step);
      step(k);
      step(k + 1);
      k += 2;
    } while (k != end);
  } while (++segment != pass.segments_end);
}

/// Computes `Rows` rows by `Panels` panels from `column` on. `row` is where column 0 of those rows goes.
template <class Math, int Rows, int Cols, int Panels>
SAMPAN_INLINE void gemm_tile(const Pass& pass, const typename Math::Sum* const (&a)[Rows], const typename Math::B* b,
                             const Destination& row, int64_t column, const char*& upcoming) {
  using Sum = typename Math::Sum;
  using Sums = typename Math::Sums;
  constexpr int vectors = Cols * Panels;
  constexpr int64_t width = int64_t{vectors} * Math::width;
  const Gemm& g = pass.gemm;

  // In a short panel the last vectors move left and overlap, so that all of them can be loaded and stored whole.
  const int64_t columns = Panels > 1 ? width : min(pass.end - column, width);
  int64_t offsets[vectors];
  unroll<vectors>([&](int c) { offsets[c] = c == 0 ? 0 : min(c * Math::width, max(columns - Math::width, 0)); });
  const Destination to{static_cast<char*>(row.data) + column * pass.result_bytes, row.step,
                       row.residual != nullptr ? static_cast<const Sum*>(row.residual) + column : nullptr,
                       row.residual_step};

  Sums sums[Rows][vectors];
  const auto* start = reinterpret_cast<const Sum*>(pass.bias + column * pass.bias_step);
  if constexpr (HasOwnLoop<Math>) {
    Math::template multiply<Cols>(sums, start, pass, a, b, offsets, upcoming);
  } else {
    start_at(start, sums, offsets);
    multiply<Math, Cols>(sums, pass, a, b, offsets, upcoming);
  }

  const Epilogue& epilogue = *g.epilogue;
  const int64_t index = g.first_column + column;
  if (pass.is_scaled) {
    const Sum* bias = epilogue.bias != nullptr ? static_cast<const Sum*>(epilogue.bias) + index : start;
    const Sums alpha = splat(static_cast<Sum>(epilogue.alpha));
    for_each_sum(sums, [&](Sums& x, int, int c) { x = fma(x, alpha, load(bias + offsets[c])); });
  }
  if constexpr (std::is_floating_point_v<Sum>) {
    if (__builtin_expect(pass.ends_in_registers && columns >= Math::width, 1))
      return finish_in_registers<Sum, IsRounded<Math>>(sums, epilogue, index, to, offsets);
  }
  spill_and_finish<Sum>(sums, Rows, columns, epilogue, index, to, g.result, offsets);
}

/// Where the next row of A starts.
template <class Sum>
struct RowCursor {
  const Sum* line_start;
  const Sum* next;
  int64_t left_in_line;

  template <int Rows>
  SAMPAN_INLINE void take(const Sum* (&rows)[Rows], const Gemm& g) {
    if (__builtin_expect(left_in_line >= Rows, 1)) {
      left_in_line -= Rows;
      return unroll<Rows>([&](int r) { next = (rows[r] = next) + g.a_step; });
    }
    unroll<Rows>([&](int r) {
      if (left_in_line-- == 0) {
        next = line_start += g.line_step;
        left_in_line = g.line - 1;
      }
      next = (rows[r] = next) + g.a_step;
    });
  }
};

/// Two short tiles are better than a full one and a row or two that cannot fill the pipeline.
template <int Rows>
SAMPAN_INLINE int64_t end_of_full_tiles(int64_t rows) {
  return Rows > 4 && rows > Rows && rows % Rows != 0 && rows % Rows <= 2 ? rows - Rows : rows;
}

/// Passes the rows from `row` on over a block of B: as many tiles of `Rows` as fit, then shorter ones.
template <class Math, int Rows, int Cols>
SAMPAN_TILE void gemm_block(const Pass& pass, RowCursor<typename Math::Sum> cursor, int64_t row, const char* upcoming) {
  using Sum = typename Math::Sum;
  constexpr int64_t panel = int64_t{Cols} * Math::width;
  const Gemm& g = pass.gemm;
  for (const int64_t end = end_of_full_tiles<Rows>(g.rows); row + Rows <= end; row += Rows) {
    const Sum* a[Rows];
    cursor.take(a, g);
    if (pass.looks_ahead_in_a) upcoming = reinterpret_cast<const char*>(cursor.next + Rows * g.a_step);
    const Destination to{
        static_cast<char*>(g.c.data) + row * g.c.step * pass.result_bytes, g.c.step,
        g.c.residual != nullptr ? static_cast<const Sum*>(g.c.residual) + row * g.c.residual_step : nullptr,
        g.c.residual_step};
    const auto* b = reinterpret_cast<const typename Math::B*>(pass.b);
    int64_t column = pass.begin;
    if constexpr (Rows <= 2) {
      // So few rows cannot hide the latency of an addition, unless they take several panels at once.
      constexpr int panels = (Rows == 1 ? 9 : 4) / Cols;
      for (; panels > 1 && column + panels * panel <= pass.end; column += panels * panel, b += panels * g.panel_step) {
        gemm_tile<Math, Rows, Cols, panels>(pass, a, b, to, column, upcoming);
      }
    }
    for (; column < pass.end; column += panel, b += g.panel_step)
      gemm_tile<Math, Rows, Cols, 1>(pass, a, b, to, column, upcoming);
  }
  constexpr int shorter = Rows > 4 ? 4 : Rows - 1;
  if constexpr (shorter > 0) {
    if (row < g.rows) gemm_block<Math, shorter, Cols>(pass, cursor, row, upcoming);
  }
}

/// `gemm_block` for the usual case: float32 results, whole packed panels, no alpha, and runs that are one long or a
/// multiple of `Unrolled`. It gives the same bits with far fewer instructions around the products, which counts on
/// shallow layers and whenever another thread shares the core. It leaves the last few rows to the general block.
template <class Math, int Rows, int Cols, int Unrolled>
SAMPAN_TILE void packed_block(const Pass& pass, RowCursor<float> cursor, const char* upcoming) {
  constexpr int64_t panel = int64_t{Cols} * lanes;
  const Gemm& g = pass.gemm;
  [[maybe_unused]] const int64_t depth = g.depth;
  [[maybe_unused]] const int64_t upcoming_step = min(Unrolled / 2 * pass.upcoming_step, 64);
  const int64_t columns = pass.end - pass.begin;
  const int64_t first_index = g.first_column + pass.begin;
  // A long activation works better on finished rows than on tiles.
  static constexpr Epilogue nothing;
  const Epilogue* epilogue = pass.ends_in_registers ? g.epilogue : &nothing;
  const bool adds_residual = g.c.residual != nullptr && (pass.ends_in_registers || !g.epilogue->residual_is_last);
  const int64_t bias_step = pass.bias_step * panel;
  int64_t offsets[Cols];
  unroll<Cols>([&](int c) { offsets[c] = int64_t{c} * lanes; });

  int64_t row = 0;
  for (const int64_t end = end_of_full_tiles<Rows>(g.rows); row + Rows <= end; row += Rows) {
    const float* a[Rows];
    cursor.take(a, g);
    if (pass.looks_ahead_in_a) upcoming = reinterpret_cast<const char*>(cursor.next + Rows * g.a_step);
    float* out = static_cast<float*>(g.c.data) + row * g.c.step + pass.begin;
    const float* residual = g.c.residual != nullptr
                                ? static_cast<const float*>(g.c.residual) + row * g.c.residual_step + pass.begin
                                : nullptr;
    const auto* b = reinterpret_cast<const typename Math::B*>(pass.b);
    const char* bias = pass.bias + pass.begin * pass.bias_step;
    for (int64_t column = 0; column != columns; column += panel, bias += bias_step) {
      Floats sums[Rows][Cols];
      if constexpr (HasOwnLoop<Math>) {
        Math::template multiply<Cols>(sums, reinterpret_cast<const float*>(bias), pass, a, b, offsets, upcoming);
        b += g.panel_step;
      } else {
        for_each_sum(sums, [&](Floats& x, int, int c) { x = load(reinterpret_cast<const float*>(bias) + offsets[c]); });
        const auto step = [&](int64_t k) {
          Floats weights[Cols];
          unroll<Cols>([&](int c) { weights[c] = Math::load_b(b + offsets[c]); });
          unroll<Rows>([&](int r) {
            const Floats x = splat(a[r][k]);
            unroll<Cols>([&](int c) { sums[r][c] = add_product(x, weights[c], sums[r][c]); });
          });
          b += panel;
        };
        const int64_t* segment = pass.segments;
        do {
          int64_t k = *segment;
          if constexpr (Unrolled == 1) {
            step(k);
          } else {
            const int64_t last = k + depth;
            do {
              __builtin_prefetch(upcoming, 0, 2);
              upcoming = pinned(upcoming + upcoming_step);
              unroll<Unrolled>([&](int i) { step(k + i); });
              b = pinned(b);
            } while ((k = pinned(k + Unrolled)) != last);
          }
        } while (++segment != pass.segments_end);
      }
      // Pinned, or the epilogue's constants would hold registers that the products need.
      finish_in_registers<float, IsRounded<Math>>(
          sums, *pinned(epilogue), first_index + column,
          {out + column, g.c.step, adds_residual ? residual + column : nullptr, g.c.residual_step}, offsets);
    }
    if (!pass.ends_in_registers)
      finish_stored(Rows, columns, *g.epilogue, first_index, {out, g.c.step, residual, g.c.residual_step});
  }
  if (row < g.rows) gemm_block<Math, (Rows > 4 ? 4 : Rows - 1), Cols>(pass, cursor, row, upcoming);
}

/// Gives as much of a block as it can to `packed_block`.
template <class Math, int Rows, int Cols>
SAMPAN_INLINE void run_block(Pass pass, const char* upcoming) {
  constexpr int64_t panel = int64_t{Cols} * Math::width;
  const Gemm& g = pass.gemm;
  const auto* a = static_cast<const typename Math::Sum*>(g.a);
  if constexpr (std::is_same_v<typename Math::Sum, float> && Cols > 1 && (!HasOwnLoop<Math> || IsRounded<Math>)) {
    const int64_t panels = (pass.end - pass.begin) / panel;
    if (panels > 0 && g.rows >= Rows && g.result == DType::float32 && !pass.is_scaled && g.b_step == panel &&
        (IsRounded<Math> ||
         (g.panel_step == g.depth * g.segment_count * panel && (g.depth == 1 || g.depth % 4 == 0)))) {
      Pass whole = pass;
      whole.end = pass.begin = pass.begin + panels * panel;
      constexpr int unrolled = IsRounded<Math> ? 1 : 4;
      (g.depth == 1 ? packed_block<Math, Rows, Cols, 1>
                    : packed_block<Math, Rows, Cols, unrolled>)(whole, {a, a, g.line}, upcoming);
      if (pass.begin == pass.end) return;
      pass.b += panels * g.panel_step * int64_t{sizeof(typename Math::B)};
    }
  }
  gemm_block<Math, Rows, Cols>(pass, {a, a, g.line}, 0, upcoming);
}

template <class Math, int Rows, int Cols>
void gemm(const Gemm& g) {
  using Sum = typename Math::Sum;
  constexpr int64_t panel = int64_t{Cols} * Math::width;
  constexpr int64_t b_size = sizeof(typename Math::B);
  static constexpr int64_t one_run = 0;
  alignas(vector_bytes) static constexpr char zeros[9 * vector_bytes] = {};

  const Epilogue& epilogue = *g.epilogue;
  const int64_t* segments = g.segments != nullptr ? g.segments : &one_run;
  const bool is_scaled = !std::is_integral_v<Sum> && epilogue.alpha != 1;
  const bool starts_at_bias = epilogue.bias != nullptr && !is_scaled;
  Pass pass{g,
            segments,
            segments + g.segment_count,
            starts_at_bias ? static_cast<const char*>(epilogue.bias) + g.first_column * sizeof(Sum) : zeros,
            starts_at_bias ? int64_t{sizeof(Sum)} : 0,
            g.result == DType::int8       ? 1
            : g.result == DType::bfloat16 ? 2
                                          : int64_t{sizeof(Sum)},
            is_scaled,
            (fits_registers(epilogue) || (IsRounded<Math> && is_gelu(epilogue))) && g.result != DType::bfloat16};
  const int64_t panels = min(g.block_panels, (g.columns + panel - 1) / panel);
  for (pass.b = static_cast<const char*>(g.b); pass.end < g.columns; pass.b += panels * g.panel_step * b_size) {
    pass.begin = pass.end;
    pass.end = min(pass.begin + panels * panel, g.columns);
    // Each pass of a tile over this block asks for its share of the next one.
    const bool has_next = (pass.end < g.columns || g.b_continues) && g.b_step == panel;
    pass.upcoming_step = has_next ? min(2 * panel * b_size / ((g.rows + Rows - 1) / Rows), 64) : 0;
    pass.looks_ahead_in_a = !has_next && g.segment_count == 1 && g.a_step >= g.depth && g.a_step < 2 * g.depth;
    if (pass.looks_ahead_in_a)
      pass.upcoming_step = 2 * Rows * int{sizeof(Sum)} / static_cast<int>((pass.end - pass.begin + panel - 1) / panel);
    const char* upcoming =
        has_next ? pass.b + (pass.end - pass.begin + panel - 1) / panel * g.panel_step * b_size : pass.b;
    run_block<Math, Rows, Cols>(pass, upcoming);
  }
}

template <class Math, int Rows, int Cols>
constexpr Tile tile() {
  constexpr int columns = Cols * Math::width;
  return {Math::dtype,
          Rows,
          columns,
          Math::width,
          gemm<Math, Rows, Cols>,
          [](Matrix from, DType dtype, int64_t depth, int64_t count, void* to) {
            pack_panels(columns, from, dtype, depth, count, to);
          }};
}

}  // namespace sampan::cpu::SAMPAN_ISA
