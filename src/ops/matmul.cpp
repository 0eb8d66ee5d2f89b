#include "ops/matmul.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "ops/cast.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/sizes.h"
#include "ops/transpose.h"

namespace sampan::ir {
namespace {

Dims view_reshaped(const Dims& dims, const Regrouping& view) {
  return resolve_reshape(dims, to_dims(view.shape), Zero::copies_size);
}

Dims view_permuted(const Dims& dims, const Regrouping& view) {
  require(is_permutation(view.order, dims.size()), view.order, " is not a permutation of the axes of ", dims);
  return permuted(dims, view.order);
}

Dims viewed(const Dims& dims, const Regrouping& view) {
  return view.empty() ? dims : view_permuted(view_reshaped(dims, view), view);
}

Value viewed(Value x, const Regrouping& view) {
  return view.empty() ? x : transpose(reshape(x, view.shape, Zero::copies_size), view.order);
}

/// The operand as a row-major stack of matrices.
Tensor arranged(Tensor x, const Regrouping& view, bool transpose) {
  if (!view.empty()) x = transposed(x.reshaped(to_shape(view_reshaped(to_dims(x.shape()), view))), view.order);
  if (!transpose || x.rank() < 2) return x;
  Axes order = axis_range(0, x.rank());
  std::swap(order[x.rank() - 2], order[x.rank() - 1]);
  return transposed(x, order);
}

Dims leading(const Dims& dims) { return {dims.begin(), dims.end() - 2}; }

DType result_dtype(const MatMul& op, DType x, DType y) {
  if (is_byte_integer(x)) {
    require<DTypeError>(is_byte_integer(y), "cannot multiply ", x, " by ", y);
    const DType result = op.result.value_or(DType::int8);
    require<DTypeError>(result == DType::int8 || result == DType::float32 || (result == DType::int32 && op.alpha == 1),
                        "a product of ", x, " with alpha=", op.alpha, " cannot give ", result);
    return result;
  }
  require<DTypeError>(x == y && x != DType::boolean, "cannot multiply ", x, " by ", y);
  require<DTypeError>(is_float(x) || op.alpha == 1, "a product of ", x, " takes no alpha");
  const DType result = op.result.value_or(x);
  require<DTypeError>(result == x || (is_float(x) && result == DType::float32), "a product of ", x, " cannot give ",
                      result);
  return result;
}

/// All the sums, with integers wrapping around.
template <class Number>
Working<Number> multiply(const Tensor& left, const Tensor& right, const MatMul::Geometry& geometry, Batching batching) {
  using Wrapping = std::conditional_t<std::is_integral_v<Number>, std::uint64_t, Number>;
  const Working<Number> x = working_copy<Number>(left);
  const Working<Number> y = working_copy<Number>(right);
  const Shape batch = to_shape(geometry.batch);
  const auto steps = [&](const Dims& dims) {
    const Shape own = batching == Batching::paired && dims.size() > 2 ? batch : to_shape(leading(dims));
    return broadcast_strides(own, row_major_strides(own), batch.size());
  };
  const int64_t rows = geometry.x.end()[-2].number();
  const int64_t depth = geometry.x.back().number();
  const int64_t columns = geometry.y.back().number();
  Working<Number> sums = filled<Number>(element_count(batch) * rows * columns);
  for_each_run<3>(batch, {steps(geometry.x), steps(geometry.y), row_major_strides(batch)},
                  [&](auto at, auto step, int64_t length) {
                    for (int64_t item = 0; item < length; ++item) {
                      const Number* a = x.data() + (at[0] + item * step[0]) * rows * depth;
                      const Number* b = y.data() + (at[1] + item * step[1]) * depth * columns;
                      auto* c = reinterpret_cast<Wrapping*>(sums.data()) + (at[2] + item) * rows * columns;
                      for (int64_t i = 0; i < rows; ++i) {
                        for (int64_t k = 0; k < depth; ++k) {
                          const auto factor = static_cast<Wrapping>(a[i * depth + k]);
                          for_each_index(columns, [&](int64_t j) {
                            c[i * columns + j] += factor * static_cast<Wrapping>(b[k * columns + j]);
                          });
                        }
                      }
                    }
                  });
  return sums;
}

Working<double> requantized(const Working<int64_t>& sums, float factor, DType result) {
  Working<double> values;
  values.reserve(sums.size());
  for (const int64_t sum : sums) {
    checkpoint();
    const float scaled = static_cast<float>(static_cast<std::int32_t>(sum)) * factor;
    values.push_back(result == DType::int8 ? std::clamp(std::nearbyint(scaled), -128.0F, 127.0F) : scaled);
  }
  return values;
}

/// The gradient of operand `side` of a product of matrices, or stacks of them, that has no views.
Value matrix_grad(const MatMul& op, Value x, Value y, Value dy, size_t side) {
  const Value own = side == 0 ? x : y;
  if (side == 1 && y.rank() == 2 && !op.transpose_x) {
    // All rows of x meet the same y, so one product also sums over the batch.
    x = flatten(x, 0, x.rank() - 1);
    dy = flatten(dy, 0, dy.rank() - 1);
  }
  const auto times = [&](Value a, bool transpose_a, Value b, bool transpose_b) {
    return matmul(a, b, {transpose_a, transpose_b, op.alpha, op.batching});
  };
  const bool tx = op.transpose_x;
  const bool ty = op.transpose_y;
  const Value each = side == 0 ? (tx ? times(y, ty, dy, true) : times(dy, false, y, !ty))
                               : (ty ? times(dy, true, x, tx) : times(x, !tx, dy, false));
  if (op.batching == Batching::paired && own.rank() > 2) return reshape_like(each, own);
  return sum_like(each, own);
}

}  // namespace

std::string to_string(const Regrouping& regrouping) {
  return text("shape ", regrouping.shape, " order ", regrouping.order);
}

MatMul::Geometry MatMul::geometry(const Dims& x, const Dims& y) const {
  Geometry g{viewed(x, x_view), viewed(y, y_view), {}, {}};
  require(!g.x.empty() && !g.y.empty(), "cannot multiply ", x, " by ", y, ": an operand has rank 0");
  const bool x_is_vector = g.x.size() == 1;
  const bool y_is_vector = g.y.size() == 1;
  if (x_is_vector) g.x.insert(g.x.begin(), 1);
  if (y_is_vector) g.y.emplace_back(1);
  if (transpose_x && !x_is_vector) std::swap(g.x.end()[-2], g.x.back());
  if (transpose_y && !y_is_vector) std::swap(g.y.end()[-2], g.y.back());
  require(!differ(g.x.back(), g.y.end()[-2]), "cannot multiply ", g.x, " by ", g.y, ": the inner sizes differ");
  if (batching == Batching::broadcast) {
    g.batch = broadcast(leading(g.x), leading(g.y));
  } else {
    require(g.x.size() == 2 || g.y.size() == 2 || !differ(product(leading(g.x)), product(leading(g.y))),
            "cannot multiply ", g.x, " by ", g.y, ": they hold different numbers of matrices");
    g.batch = leading(g.x.size() > 2 ? g.x : g.y);
  }
  g.out = g.batch;
  if (!x_is_vector) g.out.push_back(g.x.end()[-2]);
  if (!y_is_vector) g.out.push_back(g.y.back());
  return g;
}

Value MatMul::expand_views(Value x, Value y) const {
  const Value left = viewed(x, x_view);
  const Value right = viewed(y, y_view);
  const Value out = matmul(left, right, {transpose_x, transpose_y, alpha, batching, result});
  return out_view.empty() ? out : reshape(transpose(out, out_view.order), out_view.shape, Zero::copies_size);
}

Attributes MatMul::attributes() const {
  Attributes all;
  if (transpose_x) all.emplace_back("transpose_x", true);
  if (transpose_y) all.emplace_back("transpose_y", true);
  if (alpha != 1) all.emplace_back("alpha", alpha);
  if (batching == Batching::paired) all.emplace_back("batching", "paired");
  if (result) all.emplace_back("result", *result);
  if (!x_view.empty()) all.emplace_back("x_view", x_view);
  if (!y_view.empty()) all.emplace_back("y_view", y_view);
  if (!out_view.empty()) all.emplace_back("out_view", out_view);
  return all;
}

Type MatMul::infer(Types operands) const {
  const DType dtype = result_dtype(*this, operands[0].dtype, operands[1].dtype);
  Dims shape = geometry(operands[0].shape, operands[1].shape).out;
  return {dtype, out_view.empty() ? std::move(shape) : view_reshaped(view_permuted(shape, out_view), out_view)};
}

void MatMul::reference(Tensors operands, Tensor& out) const {
  const Geometry g = geometry(to_dims(operands[0].shape()), to_dims(operands[1].shape()));
  const auto copied_bytes = [](const Tensor& whole, const Regrouping& view, bool transpose) {
    return whole.byte_size() * ((view.empty() ? 0 : 1) + (transpose ? 1 : 0));
  };
  const Reservation copies(copied_bytes(operands[0], x_view, transpose_x) +
                           copied_bytes(operands[1], y_view, transpose_y) + copied_bytes(out, out_view, false));
  const Tensor x = arranged(operands[0], x_view, transpose_x);
  const Tensor y = arranged(operands[1], y_view, transpose_y);
  Tensor plain = out.reshaped(to_shape(g.out));
  if (is_float(x.dtype())) {
    Working<double> sums = multiply<double>(x, y, g, batching);
    for_each_index(std::ssize(sums), [&](int64_t i) { sums[i] *= alpha; });
    store(sums, plain);
  } else if (is_byte_integer(x.dtype()) && out.dtype() != DType::int32) {
    store(requantized(multiply<int64_t>(x, y, g, batching), static_cast<float>(alpha), out.dtype()), plain);
  } else {
    store(multiply<int64_t>(x, y, g, batching), plain);
  }
  if (!out_view.empty()) copy_bytes(transposed(plain, out_view.order).bytes(), out.byte_size(), out.bytes());
}

double MatMul::extra_steps(Types operands, const Type& result) const {
  return result.volume() * static_cast<double>(geometry(operands[0].shape, operands[1].shape).x.back().number());
}

Value MatMul::grad(const Backward& at) const {
  Value dy = cast(at.dy(), at.x().dtype());
  if (!out_view.empty()) {
    Measure measure(dy.graph());
    const Dims x_dims = measure(at.x(0));
    const Dims y_dims = measure(at.x(1));
    dy = transpose(reshape(dy, measure.list(view_permuted(geometry(x_dims, y_dims).out, out_view))),
                   inverse(out_view.order));
  }
  const std::array operands{viewed(at.x(0), x_view), viewed(at.x(1), y_view)};
  auto [x, y] = operands;
  const MatMul plain{transpose_x && x.rank() > 1, transpose_y && y.rank() > 1, alpha, batching};
  if (y.rank() == 1) {
    y = unsqueeze(y, -1);
    dy = unsqueeze(dy, -1);
  }
  if (x.rank() == 1) {
    x = unsqueeze(x, 0);
    dy = unsqueeze(dy, -2);
  }
  const Value gradient = reshape_like(matrix_grad(plain, x, y, dy, at.operand), operands[at.operand]);
  const Regrouping& view = at.operand == 0 ? x_view : y_view;
  return view.empty() ? gradient : reshape_like(transpose(gradient, inverse(view.order)), at.x());
}

}  // namespace sampan::ir
