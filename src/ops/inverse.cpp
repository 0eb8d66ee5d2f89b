#include "ops/inverse.h"

#include <cmath>

#include "base/elements.h"

namespace sampan::ir {

Type Inverse::infer(Types operands) const {
  const Type& x = operands[0];
  require_float(x);
  require(x.rank() >= 2 && !differ(x.dim(-1), x.dim(-2)), "needs square matrices, not shape ", x.shape);
  return {x.dtype, x.shape};
}

// Gauss-Jordan elimination of [matrix | identity], with the largest pivot of each column.
void Inverse::reference(Tensors operands, Tensor& out) const {
  const int64_t n = out.shape().back();
  Working<double> table = filled<double>(2 * n * n);
  const auto row = [&](int64_t i) { return std::span(table).subspan(2 * n * i, 2 * n); };
  for (int64_t first = 0; first < out.size(); first += n * n) {
    for (int64_t i = 0; i < n; ++i) {
      load(operands[0], first + i * n, 1, row(i).first(n));
      for (int64_t j = 0; j < n; ++j) row(i)[n + j] = i == j ? 1 : 0;
    }
    for (int64_t column = 0; column < n; ++column) {
      int64_t best = column;
      for (int64_t i = column; i < n; ++i) best = std::abs(row(i)[column]) > std::abs(row(best)[column]) ? i : best;
      const double pivot = row(best)[column];
      require(pivot != 0, "matrix ", first / (n * n), " is singular");
      if (best != column) std::ranges::swap_ranges(row(best), row(column));
      for (double& x : row(column)) x /= pivot;
      for (int64_t i = 0; i < n; ++i) {
        if (i == column) continue;
        checkpoint();
        double* own = row(i).data();
        const double *pivots = row(column).data(), factor = own[column];
#pragma omp simd
        for (int64_t j = column; j < 2 * n; ++j) own[j] -= factor * pivots[j];
      }
    }
    for (int64_t i = 0; i < n; ++i) store<double>(row(i).last(n), out, first + i * n);
  }
}

}  // namespace sampan::ir
