// Products with so few columns that the usual tile would leave most lanes empty. Here the lanes run along the depth.
#include "devices/cpu/kernels/gemm.h"

namespace sampan::cpu::SAMPAN_ISA {
namespace {

using Quad = Vector<float, 4>;
constexpr int tile_sums = 8;

/// Where `Cols` is more than the product has, the last column is computed again.
template <int Cols>
SAMPAN_TILE void narrow_rows(const Gemm& g) {
  constexpr int rows = tile_sums / Cols;
  static constexpr int64_t one_run = 0;
  const int64_t* segments = g.segments != nullptr ? g.segments : &one_run;
  const int64_t depth = g.depth;
  const Epilogue& epilogue = *g.epilogue;
  const bool is_plain =
      g.columns == Cols && !epilogue.has_activation && epilogue.scale == nullptr && g.c.residual == nullptr;
  const float* b[Cols];
  unroll<Cols>([&](int c) { b[c] = static_cast<const float*>(g.b) + min(c, g.columns - 1) * g.segment_count * depth; });
  Quad bias{};
  if (epilogue.bias != nullptr)
    unroll<4>([&](int i) { bias[i] = static_cast<const float*>(epilogue.bias)[g.first_column + i % Cols]; });

  RowCursor<float> cursor{static_cast<const float*>(g.a), static_cast<const float*>(g.a), g.line};
  for (int64_t row = 0; row < g.rows; row += rows) {
    const int64_t count = min(g.rows - row, rows);
    const float* a[rows];
    cursor.take(a, g);
    unroll<rows>([&](int r) { a[r] = r < count ? a[r] : a[0]; });
    Floats sums[tile_sums];
    unroll<tile_sums>([&](int i) { sums[i] = Floats{}; });
    for (int64_t s = 0; s < g.segment_count; ++s) {
      for_each_vector(depth, [&, start = segments[s]](int64_t k, auto length) SAMPAN_INLINE_LAMBDA {
        Floats weights[Cols];
        unroll<Cols>([&](int c) { weights[c] = load_first(b[c] + s * depth + k, length); });
        unroll<rows>([&](int r) {
          const Floats x = load_first(a[r] + start + k, length);
          unroll<Cols>([&](int c) { sums[r * Cols + c] = fma(x, weights[c], sums[r * Cols + c]); });
        });
      });
    }
    float results[tile_sums];
    const auto add = [](auto x, auto y) { return x + y; };
    store(results, fold_each(sums[0], sums[1], sums[2], sums[3], add) + bias);
    store(results + 4, fold_each(sums[4], sums[5], sums[6], sums[7], add) + bias);

    float* out = static_cast<float*>(g.c.data) + row * g.c.step;
    const auto write_rows = [&](float* to, int64_t step) {
      unroll<rows>([&](int r) { __builtin_memcpy(to + r * step, results + r * Cols, Cols * sizeof(float)); });
    };
    if (is_plain && count == rows) {
      write_rows(out, g.c.step);
      continue;
    }
    float spilled[rows * lanes] = {};
    write_rows(spilled, lanes);
    const float* residual =
        g.c.residual != nullptr ? static_cast<const float*>(g.c.residual) + row * g.c.residual_step : nullptr;
    finish_spilled(Spilled<float>{spilled, count, lanes, g.columns}, epilogue, g.first_column,
                   {out, g.c.step, residual, g.c.residual_step}, DType::float32);
  }
}

}  // namespace

void narrow_gemm(const Gemm& gemm) {
  (gemm.columns == 1 ? narrow_rows<1> : gemm.columns == 2 ? narrow_rows<2> : narrow_rows<4>)(gemm);
}

}  // namespace sampan::cpu::SAMPAN_ISA
