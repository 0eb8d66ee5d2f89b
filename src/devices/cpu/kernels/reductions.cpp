// Kernels that sum or compare along rows: reductions, softmax, layer norm and matrix-vector products.
#include "devices/cpu/kernels/functions.h"
#include "devices/cpu/simd/math.h"

namespace sampan::cpu::SAMPAN_ISA {
namespace {

/// Long sums are cut into blocks of this many terms, which keeps their rounding error small.
constexpr int64_t block_terms = 256;
constexpr float infinity = __builtin_inff();

constexpr auto plus = [](Floats a, Floats b) { return a + b; };

/// Combines `term(i, count)` over a row, and gives the result in every lane. `neutral` fills the short last vector.
template <class Term, class Combine>
SAMPAN_INLINE Floats fold_row(int64_t length, float neutral, Term term, Combine combine) {
  constexpr int chains = 4;
  constexpr std::integral_constant<int, lanes> whole;
  constexpr int64_t stride = int64_t{chains} * lanes;
  Floats total = splat(neutral);
  int64_t i = 0;
  while (i + stride <= length) {
    Floats partial[chains];
    unroll<chains>([&](int c) { partial[c] = splat(neutral); });
    for (const int64_t end = min(i + block_terms * stride, length); i + stride <= end; i += stride) {
      unroll<chains>(
          [&](int c) SAMPAN_INLINE_LAMBDA { partial[c] = combine(partial[c], term(i + int64_t{c} * lanes, whole)); });
    }
    total = combine(total, combine(combine(partial[0], partial[1]), combine(partial[2], partial[3])));
  }
  for (; i + lanes <= length; i += lanes) total = combine(total, term(i, whole));
  if (i < length) {
    const Ints kept = first_lanes(length - i);
    total = combine(
        total, bits_as<Floats>((bits_as<Ints>(term(i, length - i)) & kept) | (bits_as<Ints>(splat(neutral)) & ~kept)));
  }
  return fold_lanes(total, combine);
}

SAMPAN_INLINE auto elements_of(const float* row) {
  return [row](int64_t i, auto count) SAMPAN_INLINE_LAMBDA { return load_first(row + i, count); };
}

template <class Work>
void with_reduction(ir::Reduction reduction, Work work) {
  switch (reduction) {
    case ir::Reduction::max: return work(-infinity, [](Floats a, Floats b) { return maximum(a, b); });
    case ir::Reduction::min: return work(infinity, [](Floats a, Floats b) { return minimum(a, b); });
    case ir::Reduction::product: return work(1.0F, [](Floats a, Floats b) { return a * b; });
    default: return work(0.0F, plus);
  }
}

/// Reduces `Vectors` vectors of columns; only a lone one may be short.
template <int Vectors, class Count, class Combine>
SAMPAN_INLINE void reduce_columns(const Rows& rows, int64_t column, Count count, float factor, float neutral,
                                  Combine combine) {
  Floats total[Vectors];
  unroll<Vectors>([&](int v) { total[v] = splat(neutral); });
  for (int64_t r = 0; r < rows.count;) {
    Floats partial[Vectors];
    unroll<Vectors>([&](int v) { partial[v] = splat(neutral); });
    for (const int64_t end = min(r + block_terms, rows.count); r < end; ++r) {
      const float* in = rows.in + r * rows.in_step + column;
      unroll<Vectors>([&](int v) { partial[v] = combine(partial[v], load_first(in + int64_t{v} * lanes, count)); });
    }
    unroll<Vectors>([&](int v) { total[v] = combine(total[v], partial[v]); });
  }
  unroll<Vectors>([&](int v) { store_first(rows.out + column + int64_t{v} * lanes, total[v] * factor, count); });
}

template <int Count, class T>
SAMPAN_INLINE void dot_rows(const T* matrix, int64_t step, const T* vector, int64_t depth, T alpha, T* out,
                            int64_t out_step) {
  constexpr int64_t width = lanes_of<T>;
  Vector<T> sums[Count][2] = {};
  const auto add = [&](int chain, int64_t k, auto count) SAMPAN_INLINE_LAMBDA {
    const Vector<T> x = load_first(vector + k, count);
    unroll<Count>([&](int r) { sums[r][chain] = fma(load_first(matrix + r * step + k, count), x, sums[r][chain]); });
  };
  int64_t k = 0;
  for (; k + 2 * width <= depth; k += 2 * width) {
    unroll<2>([&](int chain)
                  SAMPAN_INLINE_LAMBDA { add(chain, k + chain * width, std::integral_constant<int, width>()); });
  }
  for_each_vector<T>(depth - k, [&](int64_t i, auto count) SAMPAN_INLINE_LAMBDA { add(0, k + i, count); });
  unroll<Count>([&](int r) { out[r * out_step] = sum_lanes(sums[r][0] + sums[r][1])[0] * alpha; });
}

template <class T>
SAMPAN_TILE void dot_all_rows(int64_t rows, int64_t depth, Matrix matrix, const void* vector, double alpha, void* out,
                              int64_t out_step) {
  const auto dot = [&]<int Count>(int64_t r, std::integral_constant<int, Count>) {
    dot_rows<Count>(static_cast<const T*>(matrix.data) + r * matrix.row_step, matrix.row_step,
                    static_cast<const T*>(vector), depth, static_cast<T>(alpha), static_cast<T*>(out) + r * out_step,
                    out_step);
  };
  int64_t r = 0;
  for (; r + 4 <= rows; r += 4) dot(r, std::integral_constant<int, 4>());
  for (; r < rows; ++r) dot(r, std::integral_constant<int, 1>());
}

/// A NaN may be lost here; it comes back through its own term of the softmax's sum.
SAMPAN_INLINE Floats largest_logit(const float* in, int64_t length) {
  return fold_row(length, -infinity, elements_of(in), [](Floats a, Floats b) { return at_least(a, b); });
}

}  // namespace

void matrix_vector(DType dtype, int64_t rows, int64_t depth, Matrix matrix, const void* vector, double alpha, void* out,
                   int64_t out_step) {
  (dtype == DType::float32 ? dot_all_rows<float> : dot_all_rows<double>)(rows, depth, matrix, vector, alpha, out,
                                                                         out_step);
}

SAMPAN_TILE void softmax(const Rows& rows) {
  for (int64_t r = 0; r < rows.count; ++r) {
    const float* in = rows.in + r * rows.in_step;
    float* out = rows.out + r * rows.out_step;
    const Floats largest = largest_logit(in, rows.length);
    int64_t done = 0;
    for (; done + wide_lanes <= rows.length; done += wide_lanes) {
      __builtin_prefetch(in + rows.in_step + done, 0, 2);
      __builtin_prefetch(in + rows.in_step + done + wide_lanes / 2, 0, 2);
      store_wide(out + done, exp_of_non_positive(load_wide(in + done) - largest));
    }
    for_each_vector(rows.length - done, [&](int64_t i, auto count) {
      store_first(out + done + i, exp_of_non_positive(load_first(in + done + i, count) - largest), count);
    });
    const Floats factor = 1.0F / fold_row(rows.length, 0, elements_of(out), plus);
    for_each_vector(rows.length,
                    [&](int64_t i, auto count) { store_first(out + i, load_first(out + i, count) * factor, count); });
  }
}

SAMPAN_TILE void log_softmax(const Rows& rows) {
  for (int64_t r = 0; r < rows.count; ++r) {
    const float* in = rows.in + r * rows.in_step;
    float* out = rows.out + r * rows.out_step;
    const Floats largest = largest_logit(in, rows.length);
    const auto shifted = [&](int64_t i, auto count)
                             SAMPAN_INLINE_LAMBDA { return load_first(in + i, count) - largest; };
    // The largest terms are 1 and would swallow tiny ones, so they are counted apart.
    const auto one = [&](int64_t i, auto count)
                         SAMPAN_INLINE_LAMBDA { return shifted(i, count) == 0 ? splat(1.0F) : Floats{}; };
    const auto less = [&](int64_t i, auto count) SAMPAN_INLINE_LAMBDA {
      return shifted(i, count) == 0 ? Floats{} : exp_of_non_positive(shifted(i, count));
    };
    const float beyond_one = fold_row(rows.length, 0, one, plus)[0] - 1 + fold_row(rows.length, 0, less, plus)[0];
    const float log =
        beyond_one < 1 ? __builtin_log1pf(beyond_one) : __builtin_logf(1 + beyond_one);  // which is quicker
    for_each_vector(rows.length, [&](int64_t i, auto count) { store_first(out + i, shifted(i, count) - log, count); });
  }
}

SAMPAN_TILE void layer_norm(const Rows& rows, const float* gain, const float* bias, float epsilon) {
  const auto length = static_cast<float>(rows.length);
  for (int64_t r = 0; r < rows.count; ++r) {
    const float* in = rows.in + r * rows.in_step;
    float* out = rows.out + r * rows.out_step;
    const Floats mean = fold_row(rows.length, 0, elements_of(in), plus) / length;
    const auto centred = [&](int64_t i, auto count) SAMPAN_INLINE_LAMBDA { return load_first(in + i, count) - mean; };
    const auto square = [&](int64_t i, auto count)
                            SAMPAN_INLINE_LAMBDA { return centred(i, count) * centred(i, count); };
    const Floats factor = 1.0F / sqrt(fold_row(rows.length, 0, square, plus) / length + epsilon);
    for_each_vector(rows.length, [&](int64_t i, auto count) {
      store_first(out + i, fma(centred(i, count) * factor, load_first(gain + i, count), load_first(bias + i, count)),
                  count);
    });
  }
}

SAMPAN_TILE void reduce_along_rows(ir::Reduction reduction, const Rows& rows, float factor) {
  if (rows.length < 4 * int64_t{lanes} && rows.in_step == rows.length && rows.out_step == 1) {
    folding_loop(reduction,
                 DType::float32)({.in = {rows.in}, .out = rows.out, .count = rows.length, .lines = rows.count});
    for_each_vector(rows.count, [&](int64_t i, auto count) {
      store_first(rows.out + i, load_first(rows.out + i, count) * factor, count);
    });
    return;
  }
  with_reduction(reduction, [&](float neutral, auto combine) {
    for (int64_t r = 0; r < rows.count; ++r) {
      rows.out[r * rows.out_step] =
          fold_row(rows.length, neutral, elements_of(rows.in + r * rows.in_step), combine)[0] * factor;
    }
  });
}

SAMPAN_TILE void reduce_across_rows(ir::Reduction reduction, const Rows& rows, float factor) {
  with_reduction(reduction, [&](float neutral, auto combine) {
    constexpr std::integral_constant<int, lanes> whole;
    int64_t c = 0;
    for (; c + int64_t{4} * lanes <= rows.length; c += int64_t{4} * lanes)
      reduce_columns<4>(rows, c, whole, factor, neutral, combine);
    for (; c + int64_t{2} * lanes <= rows.length; c += int64_t{2} * lanes)
      reduce_columns<2>(rows, c, whole, factor, neutral, combine);
    for_each_vector(rows.length - c,
                    [&](int64_t i, auto count) { reduce_columns<1>(rows, c + i, count, factor, neutral, combine); });
  });
}

}  // namespace sampan::cpu::SAMPAN_ISA
