// Folding scales, reshapes and transposes into the product. Rules that Paddle has too go by Paddle's names.
#include "ops/matmul.h"

#include <algorithm>
#include <cmath>

#include "ops/binary.h"
#include "ops/reshape.h"
#include "ops/transpose.h"
#include "passes/rules/rules.h"

namespace sampan::ir {
namespace {

using namespace patterns;

const MatMul& op_of(Value product) { return *product.producer<MatMul>(); }

/// An integer result is rounded and saturated before any later scale sees it.
bool gives_floats(Value product) { return is_float(product.dtype()); }

/// Folding into a shared weight would need a copy of it, and into a narrow float a second rounding.
bool owns_its_weight(Value product) {
  const Value y = product.node().operand(1);
  return op_of(product).batching == Batching::broadcast && y.is_constant() && y.readers().size() == 1 &&
         !y.is_output() && y.dtype() == product.dtype() && is_float(y.dtype()) && size_of(y.dtype()) >= 4;
}

bool is_finite(Value scalar) { return std::isfinite(scalar_value(scalar).value_or(NAN)); }

Value with_factor(Value product, double factor) {
  MatMul op = op_of(product);
  op.alpha = product.dtype() == DType::float64 ? op.alpha * factor : static_cast<float>(op.alpha * factor);
  return std::isfinite(op.alpha) ? emit(std::move(op), product.node().operands()) : Value();
}

/// The request of a reshape, if it is stored, has a length in this range and means the same as a view's.
std::optional<Shape> view_shape(Value reshaped, size_t shortest, size_t longest) {
  const Value request = reshaped.node().operand(1);
  if (!request.is_constant()) return std::nullopt;
  const Shape shape = to_shape(list_entries(request.type(), "the shape"));
  const bool has_literal_zero = reshaped.producer<Reshape>()->zero == Zero::is_zero && std::ranges::count(shape, 0) > 0;
  return shape.size() >= shortest && shape.size() <= longest && !has_literal_zero ? std::optional(shape) : std::nullopt;
}

bool swaps_last_two(Value value) {
  Axes order = value.producer<Transpose>()->order;
  if (order.size() < 2) return false;
  std::swap(order.end()[-2], order.back());
  return is_identity(order);
}

void add_scale_rules(Rules& rules) {
  const Pattern x = any();
  const Pattern y = any();
  const Pattern s = patterns::scalar().where(is_finite);
  const auto number = [=](const Match& m) { return scalar_value(m[s]).value_or(1); };

  const Pattern weighted = op<MatMul>({x, y}).where(owns_its_weight);
  rules.push_back({"matmul_v2_scale_fuse_pass", weighted * s,
                   [=](const Match& m) { return matmul(m[x], m[y] * number(m), m.op<MatMul>(weighted)); }});

  const Pattern product = op<MatMul>().where(gives_floats);
  rules.push_back(
      {"matmul_scale_fuse_pass", product * s, [=](const Match& m) { return with_factor(m[product], number(m)); }});
  rules.push_back(
      {"matmul_scale_fuse_pass", product / s, [=](const Match& m) { return with_factor(m[product], 1 / number(m)); }});

  // One Paddle op may end in a reshape (`mul`) or in a transpose and a reshape (`matmul` with several heads).
  const auto redone_on = [](Value old, Value operand) {
    std::vector<Value> operands = old.node().operands();
    operands[0] = operand;
    return operand ? emit(old.node().op(), std::move(operands)) : Value();
  };
  const Pattern reshaped = op<Reshape>({product});
  rules.push_back({"matmul_scale_fuse_pass", reshaped * s,
                   [=](const Match& m) { return redone_on(m[reshaped], with_factor(m[product], number(m))); }});
  const Pattern permuted = op<Transpose>({product});
  const Pattern joined = op<Reshape>({permuted});
  rules.push_back({"matmul_scale_fuse_pass", joined * s, [=](const Match& m) {
                     return redone_on(m[joined], redone_on(m[permuted], with_factor(m[product], number(m))));
                   }});
}

void add_operand_rules(Rules& rules, size_t side) {
  const Pattern source = any();
  const auto on_side = [=](const Pattern& operand) {
    const auto has_no_view = [=](Value v) { return (side == 0 ? op_of(v).x_view : op_of(v).y_view).empty(); };
    return op<MatMul>(side == 0 ? std::vector{operand, any()} : std::vector{any(), operand}).where(has_no_view);
  };
  const auto reading_source = [=](const Match& m, MatMul op) {
    std::vector<Value> operands = m.root().node().operands();
    operands[side] = m[source];
    return emit(std::move(op), std::move(operands));
  };

  const Pattern reshaped = op<Reshape>({source});
  const Pattern permuted = op<Transpose>({reshaped});
  rules.push_back({"reshape_transpose_matmul_mkldnn_fuse_pass", on_side(permuted), [=](const Match& m) {
                     const std::optional<Shape> shape = view_shape(m[reshaped], 2, 4);
                     if (!shape) return Value();
                     MatMul op = op_of(m.root());
                     (side == 0 ? op.x_view : op.y_view) = Regrouping{*shape, m.op<Transpose>(permuted).order};
                     return reading_source(m, std::move(op));
                   }});

  rules.push_back(
      {"transpose_into_matmul", on_side(op<Transpose>({source}).where(swaps_last_two)), [=](const Match& m) {
         MatMul op = op_of(m.root());
         bool& flag = side == 0 ? op.transpose_x : op.transpose_y;
         flag = !flag;
         return reading_source(m, std::move(op));
       }});
}

void add_result_rule(Rules& rules) {
  const Axes heads_inward{0, 2, 1, 3};
  const Pattern product =
      op<MatMul>().where([](Value v) { return op_of(v).out_view.empty() && v.dtype() != DType::int8; });
  const Pattern permuted =
      op<Transpose>({product}).where([=](Value v) { return v.producer<Transpose>()->order == heads_inward; });
  rules.push_back({"matmul_transpose_reshape_mkldnn_fuse_pass", op<Reshape>({permuted}), [=](const Match& m) {
                     const std::optional<Shape> shape = view_shape(m.root(), 3, 3);
                     if (!shape) return Value();
                     MatMul op = op_of(m[product]);
                     op.out_view = {*shape, heads_inward};
                     return emit(std::move(op), m[product].node().operands());
                   }});
}

}  // namespace

void add_matmul_rules(Rules& rules) {
  add_scale_rules(rules);
  add_operand_rules(rules, 0);
  add_operand_rules(rules, 1);
  add_result_rule(rules);
}

}  // namespace sampan::ir
