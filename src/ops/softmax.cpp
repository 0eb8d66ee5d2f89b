#include "ops/softmax.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "ops/binary.h"
#include "ops/reduce.h"

namespace sampan::ir {

namespace {

/// Calls `change(x, length)` for each line along the axis, once its largest number has been taken from each `x(i)`.
template <class Change>
void change_shifted_lines(const Tensor& in, int axis, Tensor& out, Change change) {
  Working<double> values = working_copy<double>(in);
  const auto [outer, length, inner] = Around(out.shape(), axis);
  for (int64_t line = 0; line < outer * inner; ++line) {
    double* first = &values[line / inner * length * inner + line % inner];
    const auto x = [first, step = inner](int64_t i) -> double& { return first[i * step]; };
    double largest = -HUGE_VAL;
    for_each_index(length, [&](int64_t i) { largest = std::max(largest, x(i)); });
    for_each_index(length, [&](int64_t i) { x(i) -= largest; });
    change(x, length);
  }
  store(values, out);
}

}  // namespace

Type Softmax::infer(Types operands) const {
  require_float(operands[0]);
  return {operands[0].dtype, operands[0].shape};
}

void Softmax::reference(Tensors operands, Tensor& out) const {
  change_shifted_lines(operands[0], axis, out, [](auto x, int64_t length) {
    double total = 0;
    for_each_index(length, [&](int64_t i) { total += x(i) = std::exp(x(i)); });
    for_each_index(length, [&](int64_t i) { x(i) /= total; });
  });
}

void LogSoftmax::reference(Tensors operands, Tensor& out) const {
  change_shifted_lines(operands[0], axis, out, [](auto x, int64_t length) {
    double ones = 0;
    double rest = 0;
    for_each_index(length, [&](int64_t i) { (x(i) == 0 ? ones : rest) += std::exp(x(i)); });
    for_each_index(length, [&, log = std::log1p(ones - 1 + rest)](int64_t i) { x(i) -= log; });
  });
}

Value Softmax::grad(const Backward& at) const { return at.y() * (at.dy() - sum(at.dy() * at.y(), {axis})); }

}  // namespace sampan::ir
