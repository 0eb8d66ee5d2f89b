#include "ops/products.h"

#include "ops/binary.h"
#include "ops/reshape.h"
#include "ops/select.h"
#include "ops/sizes.h"
#include "ops/transpose.h"

namespace sampan::ir {
namespace {

void require_row_axes(Value operand, int64_t count, std::string_view name) {
  require(count >= 1 && count < static_cast<int64_t>(operand.rank()), "cannot view ", name, " of shape ",
          operand.shape(), " as a matrix whose rows are its first ", count, " axes");
}

/// Whether `x` provably broadcasts to `shape` without enlarging it. Throws if it provably does not.
bool surely_fits(Value x, const Dims& shape) {
  bool is_sure = true;
  for (size_t back = 1; back <= x.rank(); ++back) {
    const Size& own = x.shape()[x.rank() - back];
    const Size& wanted = shape[shape.size() - back];
    require(!differ(own, 1) || !differ(own, wanted), "input ", x.shape(), " does not broadcast to the product ", shape);
    is_sure = is_sure && (own == 1 || own == wanted);
  }
  return is_sure;
}

/// Cuts one axis into [heads, size / heads].
Value split_heads(Value x, int64_t axis, int64_t heads) {
  const Size& size = x.dim(axis);
  require(!size.is_number() || size.number() % heads == 0, heads, " heads do not divide the ", size, " of ", x.shape());
  return reshape_by(x, [&](Dims dims) {
    const auto at = dims.begin() + normalize_axis(axis, dims.size());
    *at = floor_div(*at, heads);
    dims.insert(at, heads);
    return dims;
  });
}

}  // namespace

Value flattened_matmul(Value x, Value y, int64_t x_row_axes, int64_t y_row_axes) {
  require_same_dtype(x.type(), y.type());
  require_row_axes(x, x_row_axes, "x");
  require_row_axes(y, y_row_axes, "y");
  const Value matrix = reshape_by(y, [&](const Dims& dims) {
    return Dims{product(std::span(dims).first(y_row_axes)), product(std::span(dims).subspan(y_row_axes))};
  });
  const Value out = matmul(flatten(x, x_row_axes, x.rank()), matrix);
  if (y_row_axes + 1 == static_cast<int64_t>(y.rank())) return out;
  Measure measure(x.graph());
  Dims shape = measure(out);
  const Dims columns = measure(y);
  shape.pop_back();
  shape.insert(shape.end(), columns.begin() + y_row_axes, columns.end());
  return reshape(out, measure.list(std::move(shape)));
}

Value fully_connected(Value x, Value weight, Value bias, int64_t x_row_axes) {
  require_float(x.type());
  require_same_dtype(x.type(), weight.type());
  if (bias) require_same_dtype(x.type(), bias.type());
  require(weight.rank() == 2, "the weight must be a matrix, not ", weight.shape());
  const Value out = flattened_matmul(x, weight, x_row_axes);
  if (!bias) return out;
  require(!differ(bias.type().count(), weight.dim(1)), "bias ", bias.shape(), " does not fit weight ", weight.shape());
  if (bias.rank() == 1 && bias.dim(0) == weight.dim(1)) return out + bias;
  Measure measure(x.graph());
  const Size columns = measure(weight)[1];
  return out + reshape(bias, measure.list({columns}));
}

Value addmm(Value input, Value x, Value y, float alpha, float beta) {
  for (const Value operand : {input, x, y}) {
    require_float(operand.type());
    require_same_dtype(x.type(), operand.type());
  }
  require(x.rank() == 2 && y.rank() == 2, "x and y must be matrices, not ", x.shape(), " and ", y.shape());
  require(x.dim(0) != 0 && y.dim(1) != 0, "the product of ", x.shape(), " and ", y.shape(), " is empty");
  require(input.rank() == 1 || input.rank() == 2, "the input must have rank 1 or 2, not shape ", input.shape());
  const bool fits = surely_fits(input, {x.dim(0), y.dim(1)});
  const Value xy = matmul(x, y, {.alpha = alpha});
  if (beta == 0 && fits) return xy;
  // Where sizes are not known yet, broadcasting checks that they agree, and the reshape that the product did not grow.
  const Value out = beta == 0   ? select(scalar(x.graph(), DType::boolean, 1), xy, input)
                    : beta == 1 ? xy + input
                                : xy + input * beta;
  if (fits) return out;
  Measure measure(x.graph());
  const Size rows = measure(x)[0];
  const Size columns = measure(y)[1];
  return reshape(out, measure.list({rows, columns}));
}

Value bmm(Value x, Value y) {
  require_same_dtype(x.type(), y.type());
  require(x.rank() == 3 && y.rank() == 3, "the operands must have rank 3, not shapes ", x.shape(), " and ", y.shape());
  return matmul(x, y, {.batching = Batching::paired});
}

Value multi_head_matmul(Value x, Value y, int64_t heads, MatMul product) {
  if (heads == 1) return matmul(x, y, std::move(product));
  require(heads > 1, "the number of heads must be positive, not ", heads);
  require(!product.has_views(), "several heads cannot be combined with fused reshapes");
  require(x.rank() >= 2 && y.rank() >= 2, "several heads need matrices, not ", x.shape(), " and ", y.shape());
  if (std::exchange(product.transpose_x, false)) x = swap_axes(x, -2, -1);
  if (std::exchange(product.transpose_y, false)) y = swap_axes(y, -2, -1);
  const bool cuts_rows = x.dim(-1) == y.dim(-2);
  require<UnsupportedError>(cuts_rows || differ(x.dim(-1), y.dim(-2)),
                            "several heads need fixed inner sizes, which decide how y is cut");
  if (x.rank() == 2 || y.rank() == 2) product.batching = Batching::broadcast;
  const Value left = swap_axes(split_heads(x, -1, heads), -3, -2);
  const Value right = cuts_rows ? split_heads(y, -2, heads) : swap_axes(split_heads(y, -1, heads), -3, -2);
  const Value out = swap_axes(matmul(left, right, std::move(product)), -3, -2);
  return flatten(out, out.rank() - 2, out.rank());
}

}  // namespace sampan::ir
