// Integer arithmetic on sizes. Sizes come from untrusted files, so sums and products check for overflow.
#pragma once

#include <cstdint>

#include "base/check.h"

namespace sampan {

using std::int64_t;

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail("a size overflows: ", a, " + ", b);
  return sum;
}

inline int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail("a size overflows: ", a, " * ", b);
  return product;
}

/// Rounds towards minus infinity.
constexpr int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }
constexpr int64_t ceil_div(int64_t a, int64_t b) { return -floor_div(-a, b); }
constexpr int64_t round_up(int64_t a, int64_t step) { return ceil_div(a, step) * step; }

/// The half-open interval [begin, end).
struct Range {
  int64_t begin = 0;
  int64_t end = 0;
  constexpr int64_t size() const { return end - begin; }
  constexpr bool empty() const { return end <= begin; }
};

/// Part `index` of [0, total) cut into `parts` nearly equal ones.
constexpr Range share(int64_t total, int64_t parts, int64_t index) {
  return {total * index / parts, total * (index + 1) / parts};
}

}  // namespace sampan
