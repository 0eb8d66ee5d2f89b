// The matmul family.
#include "ops/products.h"

#include <algorithm>

#include "formats/paddle/call.h"
#include "ops/binary.h"
#include "ops/reshape.h"
#include "ops/slice.h"
#include "ops/unary.h"

namespace sampan::formats::paddle {
namespace {

using namespace ir;

float factor_of(const Call& op, std::string_view name) { return static_cast<float>(op.real(name, 1)); }

/// `fused_reshape_X` and `fused_transpose_X`, or those of Y. They only count together.
Regrouping input_view(const Call& op, std::string_view side) {
  Regrouping view{op.integers(text("fused_reshape_", side)), op.axes(text("fused_transpose_", side))};
  if (view.shape.empty() || view.order.empty()) return {};
  require(view.shape.size() >= 2 && view.shape.size() <= 4, "fused_reshape_", side, "=", view.shape,
          " must have 2 to 4 entries");
  require(is_permutation(view.order, view.shape.size()), "fused_transpose_", side, "=", view.order,
          " is not a permutation of the axes of ", view.shape);
  return view;
}

Regrouping output_view(const Call& op) {
  Regrouping view{op.integers("fused_reshape_Out"), op.axes("fused_transpose_Out")};
  if (view.shape.empty() || view.order.empty()) return {};
  require(view.order == Axes{0, 2, 1, 3}, "fused_transpose_Out must be [0,2,1,3], not ", view.order);
  require(view.shape.size() == 3, "fused_reshape_Out=", view.shape, " must have 3 entries");
  return view;
}

/// What the three matmul ops share. Their scales turn real values into integers, and apply to every dtype.
MatMul read_matmul(const Call& op, float alpha) {
  const DType x = op.x().dtype();
  const DType y = op.input("Y").dtype();
  require<DTypeError>(x != DType::int8 || y != DType::uint8, "cannot multiply int8 by uint8");
  const bool gives_float32 = op.flag("force_fp32_output");
  MatMul product{op.flag("trans_x"), op.flag("trans_y")};
  product.alpha =
      alpha * (gives_float32 ? 1 : factor_of(op, "Scale_out")) / (factor_of(op, "Scale_x") * factor_of(op, "Scale_y"));
  if (gives_float32 && x != DType::float32 && x != DType::float64) product.result = DType::float32;
  product.x_view = input_view(op, "X");
  product.y_view = input_view(op, "Y");
  product.out_view = output_view(op);
  return product;
}

/// In the older ops the flag also acts on a vector: it turns a row into a column, or the other way round.
std::pair<Value, Value> with_turned_vectors(const Call& op, MatMul& product) {
  Value x = op.x();
  Value y = op.input("Y");
  require<DTypeError>(is_float(x.dtype()) || is_byte_integer(x.dtype()), "takes floats, int8 or uint8, not ",
                      x.dtype());
  if (x.rank() == 1 && product.x_view.empty() && std::exchange(product.transpose_x, false) && x.dim(0) != 1) {
    x = unsqueeze(x, 1);
  }
  if (y.rank() == 1 && product.y_view.empty() && std::exchange(product.transpose_y, false) && y.dim(0) != 1) {
    y = unsqueeze(y, 0);
  }
  return {x, y};
}

Value lower_matmul(const Call& op) {
  MatMul product = read_matmul(op, factor_of(op, "alpha"));
  const auto [x, y] = with_turned_vectors(op, product);
  product.batching = Batching::paired;
  return multi_head_matmul(x, y, op.integer("head_number", 1), std::move(product));
}

Value activated(const Call& op, std::string_view attribute, Value x) {
  const std::string_view name = op.choice(attribute, {"", "relu", "gelu", "gelu_erf", "gelu_tanh", "sigmoid", "tanh"});
  if (name.empty()) return x;
  if (name == "relu") return relu(x);
  if (name == "sigmoid") return sigmoid(x);
  if (name == "tanh") return tanh(x);
  return unary(name == "gelu_tanh" ? UnaryFunction::gelu_tanh : UnaryFunction::gelu, x);
}

Value lower_fused_matmul(const Call& op) {
  for (const std::string_view side : {"X", "Y"}) {
    require(!op.has(text("fused_reshape_", side)) || op.has(text("fused_transpose_", side)), "fused_reshape_", side,
            " needs fused_transpose_", side);
  }
  const Value residual = op.optional_input("ResidualData");
  const bool has_ending = residual || !op.string("fuse_activation").empty();
  const float last_factor = factor_of(op, "fused_output_scale");
  MatMul product = read_matmul(op, factor_of(op, "matmul_alpha") * (has_ending ? 1 : last_factor));
  const auto [x, y] = with_turned_vectors(op, product);
  Value out = matmul(x, y, std::move(product));
  if (out.rank() == 0) out = unsqueeze(out, 0);
  if (!has_ending) return out;
  require<UnsupportedError>(is_float(x.dtype()) && factor_of(op, "Scale_out") == 1,
                            "a residual or an activation on a quantized product is not supported");
  out = activated(op, "fuse_activation", residual ? out + residual : out);
  return last_factor == 1 ? out : out * last_factor;
}

Value lower_mul(const Call& op) {
  require<UnsupportedError>(!is_byte_integer(op.x().dtype()), "quantized operands are not supported");
  return flattened_matmul(op.x(), op.input("Y"), op.integer("x_num_col_dims", 1), op.integer("y_num_col_dims", 1));
}

Value lower_fc(const Call& op) {
  op.refuse({"fuse_activation", "fused_output_scale", "fuse_residual_connection"});
  Value weight = op.input("W");
  if (op.flag("padding_weights")) weight = slice(slice(weight, 0, 0, -4), 1, 0, -4);
  const Value out = fully_connected(op.x(), weight, op.optional_input("Bias"), op.integer("in_num_col_dims", 1));
  return activated(op, "activation_type", out);
}

Value lower_linear(const Call& op) {
  return matmul(op.x(), op.input("Weight"), {.transpose_y = op.flag("transpose_weight")}) + op.input("Bias");
}

Value lower_batched_addmm(const Call& op) {
  const Value product = matmul(op.input("X"), op.input("Y"), {.alpha = factor_of(op, "alpha")});
  return factor_of(op, "beta") == 0 ? product : product + op.x() * factor_of(op, "beta");
}

Value lower_addmm(const Call& op) {
  return addmm(op.input("Input"), op.input("X"), op.input("Y"), factor_of(op, "Alpha"), factor_of(op, "Beta"));
}

}  // namespace

OpMappings product_ops() {
  return {
      {"matmul", "legacy_matmul", "X Y -> Out", lower_matmul,
       "trans_x|transpose_X|transpose_x trans_y|transpose_Y|transpose_y"},
      {"matmul_v2", "matmul", "X Y -> Out",
       [](const Call& op) { return matmul(op.x(), op.input("Y"), read_matmul(op, 1)); },
       "trans_x|transpose_x trans_y|transpose_y"},
      {"fused_matmul", "", "X Y ResidualData -> Out", lower_fused_matmul},
      {"mul", "matmul_with_flatten", "X Y -> Out", lower_mul},
      {"fc", "fc", "Input W Bias -> Out", lower_fc},
      {"addmm", "addmm", "Input X Y -> Out", lower_addmm, "Alpha|alpha Beta|beta"},
      {"", "linear_v2", "Input Weight Bias -> Out", lower_linear},
      {"", "baddbmm", "Input X Y -> Out", lower_batched_addmm},
      {"bmm", "bmm", "X Y -> Out", [](const Call& op) { return bmm(op.x(), op.input("Y")); }},
  };
}

}  // namespace sampan::formats::paddle
