#include "ops/layer_norm.h"

#include <cmath>

#include "base/elements.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/constants.h"
#include "ops/expand.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/sizes.h"
#include "ops/unary.h"

namespace sampan::ir {

Type LayerNorm::infer(Types operands) const {
  const Type& x = operands[0];
  require_float(x);
  const Size length = product(std::span(x.shape).subspan(normalize_axis(axis, x.rank())));
  for (const size_t i : {1, 2}) {
    require_same_dtype(x, operands[i]);
    require(operands[i].rank() == 1 && !differ(operands[i].shape[0], length), "input ", x.shape, " normalises ", length,
            " elements at a time, but the ", i == 1 ? "gain" : "bias", " has shape ", operands[i].shape);
  }
  return {x.dtype, x.shape};
}

void LayerNorm::reference(Tensors operands, Tensor& out) const {
  Working<double> values = working_copy<double>(operands[0]);
  const Working<double> gain = working_copy<double>(operands[1]);
  const Working<double> bias = working_copy<double>(operands[2]);
  const auto count = static_cast<double>(gain.size());
  for (size_t start = 0; start < values.size(); start += gain.size()) {
    const std::span row(&values[start], gain.size());
    double total = 0;
    for_each_index(std::ssize(row), [&](int64_t i) { total += row[i]; });
    const double mean = total / count;
    double squares = 0;
    for_each_index(std::ssize(row), [&](int64_t i) { squares += (row[i] - mean) * (row[i] - mean); });
    const double deviation = std::sqrt(squares / count + epsilon);
    for_each_index(std::ssize(row), [&](int64_t i) { row[i] = (row[i] - mean) / deviation * gain[i] + bias[i]; });
  }
  store(values, out);
}

Value LayerNorm::grad(const Backward& at) const {
  const Value x = at.x(0);
  const Value dy = at.dy();
  const auto sum_of_rows = [&](Value v) { return flatten(sum(v, axis_range(0, axis)), 0, v.rank()); };
  if (at.operand == 2) return sum_of_rows(dy);

  const Axes row = axis_range(axis, x.rank());
  const Value centred = x - mean(x, row);
  const Value deviation = sqrt(mean(centred * centred, row) + epsilon);
  const Value normal = centred / deviation;
  if (at.operand == 1) return sum_of_rows(dy * normal);

  Measure measure(x.graph());
  const Dims dims = measure(x);
  const Value gained = dy * reshape(at.x(1), measure.list({dims.begin() + axis, dims.end()}));
  return (gained - mean(gained, row) - normal * mean(gained * normal, row)) / deviation;
}

Value layer_norm(Value x, Value gain, Value bias, int64_t axis, double epsilon) {
  const int first = normalize_axis(axis, x.rank());
  const auto or_filled = [&](Value given, double otherwise) {
    if (given) return cast(as_vector(given), x.dtype());
    Measure measure(x.graph());
    const Dims dims = measure(x);
    return expand(scalar_like(x, otherwise), measure.list({product(std::span(dims).subspan(first))}));
  };
  return emit(LayerNorm{first, epsilon}, {x, or_filled(gain, 1), or_filled(bias, 0)});
}

}  // namespace sampan::ir
