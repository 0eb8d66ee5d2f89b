// Concrete shapes, strides and permutations, and walking over strided arrays.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "base/arithmetic.h"
#include "base/run_limits.h"
#include "sampan/strided.h"
#include "sampan/tensor.h"

namespace sampan {

using std::size_t;

constexpr size_t max_rank = 12;
/// Of a tensor, with 0 counted as 1. It keeps sums of sizes, and their products with small numbers, from overflowing.
constexpr int64_t max_elements = int64_t{1} << 48;

/// Throws for a negative size or an overflow.
int64_t element_count(std::span<const int64_t> shape);
Strides row_major_strides(const Shape& shape);

/// Turns an axis in [-rank, rank) into one in [0, rank).
int normalize_axis(int64_t axis, size_t rank);
/// The axes in [begin, end).
Axes axis_range(size_t begin, size_t end);
bool is_permutation(const Axes& order, size_t rank);
bool is_identity(const Axes& order);

/// A shape seen from one axis: the products of the sizes before it, of itself and of those after it.
struct Around {
  Around(const Shape& shape, size_t axis);
  int64_t outer, length, inner;
};

/// Steps `index` to the next one in row-major order; returns false after the last.
bool next_index(std::span<int64_t> index, std::span<const int64_t> shape);

/// Walks N arrays together, calling `visit(offsets, steps, length)` for each run along the innermost axis, or
/// for each part of a long one. It passes a checkpoint for each element.
template <size_t N, class Visit>
void for_each_run(Shape shape, std::array<Strides, N> strides, Visit visit) {
  if (element_count(shape) == 0) return;
  merge_axes(shape, strides);
  std::array<int64_t, N> steps{};
  int64_t length = 1;
  if (!shape.empty()) {
    for (size_t i = 0; i < N; ++i) steps[i] = strides[i].back();
    length = shape.back();
    shape.pop_back();
  }
  Shape index(shape.size());
  do {
    std::array<int64_t, N> offsets{};
    for (size_t i = 0; i < N; ++i) {
      for (size_t axis = 0; axis < index.size(); ++axis) offsets[i] += index[axis] * strides[i][axis];
    }
    in_parts(length, [&](int64_t, int64_t count) {
      visit(offsets, steps, count);
      for (size_t i = 0; i < N; ++i) offsets[i] += count * steps[i];
    });
  } while (next_index(index, shape));
}

/// Copies an array of `shape` between two strided places that do not overlap.
void copy_strided(const Shape& shape, size_t element_size, const std::byte* from, const Strides& from_strides,
                  std::byte* to, const Strides& to_strides);

/// A row-major copy of `x` with its axes permuted.
Tensor transposed(const Tensor& x, const Axes& order);

}  // namespace sampan
