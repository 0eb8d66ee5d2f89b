// Quantized ops, ONNX Runtime's among them. Most are their float op between `dequantize` and `quantize`.
#include <algorithm>

#include "formats/onnx/call.h"
#include "formats/onnx/ops/helpers.h"
#include "formats/onnx/tensors.h"
#include "ops/arange.h"
#include "ops/cast.h"
#include "ops/quantize.h"
#include "ops/softmax.h"
#include "ops/transpose.h"

namespace sampan::formats::onnx {
namespace {

using namespace ir;

void require_levels_of(Value x, Value zero_point) {
  if (zero_point) require_same_dtype(x.type(), zero_point.type());
}

/// Gives each position along `axis` the entry of its block.
Value repeated_in_blocks(Value entries, Value x, int axis, int64_t block) {
  if (!entries) return {};
  require(entries.rank() == x.rank() && !differ(entries.dim(axis), ceil_div(x.dim(axis), Size(block))), "shape ",
          entries.shape(), " does not have an entry for each block of ", block, " along axis ", axis, " of ",
          x.shape());
  const Value positions = arange(length_of(x, axis));
  return gather(entries, positions / integers(x.graph(), {block}), axis);
}

/// The grid of QuantizeLinear or DequantizeLinear: for the tensor, along an axis or in blocks.
Grid linear_grid(const Call& op) {
  const Value x = op.x();
  const Grid given{op.input("scale"), op.optional_input("zero_point")};
  const int64_t block = op.integer("block_size", 0);
  require(block >= 0 && block <= INT32_MAX, "block_size=", block, " is out of range");
  if (block == 0 && given.scale.type().count() == 1) {
    return {given.scale, given.zero_point ? as_scalar(given.zero_point) : Value()};
  }
  const int axis = op.axis(x.rank(), 1);
  if (block > 0) {
    return {repeated_in_blocks(given.scale, x, axis, block), repeated_in_blocks(given.zero_point, x, axis, block)};
  }
  require(given.scale.rank() == 1 && (!given.zero_point || given.zero_point.rank() <= 1),
          "without a block_size, the scale and the zero point must be scalars or vectors");
  return {given.scale, given.zero_point, axis};
}

/// In these attributes 0 stands for none.
DType dtype_or(const Call& op, std::string_view name, DType otherwise) {
  return op.integer(name, 0) == 0 ? otherwise : op.dtype(name);
}

Results lower_quantize_linear(const Call& op) {
  op.flag("saturate");  // concerns only 8-bit floats
  const Grid grid = linear_grid(op);
  const int64_t asked = op.integer("output_dtype", 0);
  const Levels* levels = asked != 0 ? find_levels(asked) : op.levels("zero_point");
  const DType dtype = levels != nullptr
                          ? levels->held_as
                          : dtype_or(op, "output_dtype", grid.zero_point ? grid.zero_point.dtype() : DType::uint8);
  require(!grid.zero_point || (grid.zero_point.dtype() == dtype && op.levels("zero_point") == levels),
          "output_dtype differs from the zero point's");
  const DType of_scale = is_float(grid.scale.dtype()) ? grid.scale.dtype() : DType::float64;
  const Quantize limits = levels != nullptr ? Quantize{.low = levels->low, .high = levels->high} : Quantize{};
  return {quantize(cast(op.x(), dtype_or(op, "precision", of_scale)), grid, dtype, limits), levels};
}

Value lower_dequantize_linear(const Call& op) {
  Grid grid = linear_grid(op);
  require_levels_of(op.x(), grid.zero_point);
  const DType reals = dtype_or(op, "output_dtype", grid.scale.dtype());
  if (reals != grid.scale.dtype()) grid.scale = cast(grid.scale, DType::float32);
  return cast(dequantize(op.x(), grid), reals);
}

Results lower_dynamic_quantize(const Call& op) {
  const Grid grid = choose_grid(op.x());
  return {quantize(op.x(), grid, DType::uint8), grid.scale, grid.zero_point};
}

/// From the inputs NAME_scale and NAME_zero. Without an axis, each must be one number.
Grid grid_of(const Call& op, std::string_view name, std::optional<int64_t> axis = {}) {
  const Grid grid{cast(op.input(text(name, "_scale")), DType::float32), op.optional_input(text(name, "_zero")), axis};
  if (axis) return grid;
  return {as_scalar(grid.scale), grid.zero_point ? as_scalar(grid.zero_point) : Value()};
}

Value reals_of(const Call& op, std::string_view name, std::optional<int64_t> axis = {}) {
  const Grid grid = grid_of(op, name, axis);
  require_levels_of(op.input(name), grid.zero_point);
  return dequantize(op.input(name), grid);
}

/// On the grid of the output, whose dtype without a zero point is that of `like`.
Value requantized(const Call& op, Value reals, Value like) {
  const Grid grid = grid_of(op, "y");
  return quantize(reals, grid, (grid.zero_point ? grid.zero_point : like).dtype());
}

/// An int32 bias counts in units of the product of the two scales.
Value bias_in_reals(const Call& op, double factor = 1) {
  const Value bias = op.optional_input("bias");
  if (!bias) return {};
  require<DTypeError>(bias.dtype() == DType::int32, "the bias must be int32, not ", bias.dtype());
  return dequantize(bias, {grid_of(op, "x").scale * grid_of(op, "w", 0).scale * factor});
}

/// Applies an op on [N, C, ...] to x, whose channels the node may put last.
Value on_image(const Call& op, std::string_view type, std::vector<Value> inputs) {
  const size_t rank = inputs[0].rank();
  if (!op.flag("channels_last") || rank < 3) return requantized(op, op.as(type, std::move(inputs)).values[0], op.x());
  Axes order = axis_range(0, rank);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  inputs[0] = transpose(inputs[0], order);
  return transpose(requantized(op, op.as(type, std::move(inputs)).values[0], op.x()), inverse(order));
}

Value lower_linear_conv(const Call& op) {
  return on_image(op, "Conv", {reals_of(op, "x"), reals_of(op, "w", 0), bias_in_reals(op)});
}

Lowering of_one_input(std::string_view type) {
  return [=](const Call& op) { return on_image(op, type, {reals_of(op, "x")}); };
}

Lowering of_two_inputs(std::string_view type) {
  return [=](const Call& op) {
    return requantized(op, op.as(type, {reals_of(op, "x"), reals_of(op, "w")}).values[0], op.x());
  };
}

Value lower_linear_matmul(const Call& op) {
  return requantized(op, matmul(reals_of(op, "x", -2), reals_of(op, "w", -1)), op.x());
}

Value lower_quantized_gemm(const Call& op) {
  const Value w = reals_of(op, "w", op.flag("transB") ? 0 : 1);
  const Value reals = op.as("Gemm", {reals_of(op, "x"), w, bias_in_reals(op, op.real("alpha", 1))}).values[0];
  return op.optional_input("y_scale") ? requantized(op, reals, op.x()) : reals;
}

Value with_float_bias(const Call& op, Value product) {
  const Value bias = op.optional_input("bias");
  return bias ? product + cast(bias, DType::float32) : product;
}

Value lower_matmul_to_float(const Call& op) {
  const Value product = with_float_bias(op, matmul(reals_of(op, "x"), reals_of(op, "w", -1)));
  return cast(product, op.input("x_scale").dtype());
}

Value lower_dynamic_matmul(const Call& op) {
  const Grid grid = choose_grid(op.x());
  return with_float_bias(op, matmul(dequantize(quantize(op.x(), grid, DType::uint8), grid), reals_of(op, "w", -1)));
}

/// The weights [N, K], whose rows are stored in blocks with a scale each, become floats at loading.
Value lower_matmul_in_bits(const Call& op) {
  const int64_t bits = op.integer("bits", 4);
  const int64_t block = op.integer("block_size");
  const Shape shape{op.integer("N"), op.integer("K")};
  require<UnsupportedError>(bits == 2 || bits == 4 || bits == 8, "bits must be 2, 4 or 8, not ", bits);
  require<UnsupportedError>(!op.has("g_idx") && op.integer("weight_prepacked", 0) == 0,
                            "reordered weights are not supported");
  require(block >= 16 && block <= INT32_MAX && block % 8 == 0 && element_count(shape) > 0, "block_size=", block,
          " does not fit weights of shape ", shape);
  const int64_t blocks = ceil_div(shape[1], block);
  const auto stored = [&](std::string_view name, int64_t row_length) {
    const Value given = op.input(name);
    require<UnsupportedError>(given.is_constant(), "the input ", quote(name), " must be a constant");
    require(given.type().count() == Size(shape[0]) * row_length, quote(name), " must hold ", shape[0], " rows of ",
            row_length, ", but has shape ", given.shape());
    return given.tensor();
  };
  const Tensor levels = stored("B", blocks * block * bits / 8);
  const std::vector<double> scales = elements<double>(stored("scales", blocks));
  std::vector<double> zeros(scales.size(), 1 << (bits - 1));
  if (op.has("zero_points") && is_float(op.input("zero_points").dtype())) {
    zeros = elements<double>(stored("zero_points", blocks));
  } else if (op.has("zero_points")) {
    const int64_t row_bytes = ceil_div(blocks * bits, 8);
    const Tensor packed = stored("zero_points", row_bytes);
    for (int64_t i = 0; i < std::ssize(zeros); ++i)
      zeros[i] = static_cast<double>(
          unpacked(packed.values<std::uint8_t>().subspan(i / blocks * row_bytes), i % blocks, bits));
  }
  Tensor weights(DType::float32, shape);
  const std::span bytes = levels.values<std::uint8_t>();
  auto next = weights.values<float>().begin();
  for (int64_t i = 0; i < std::ssize(scales); ++i) {
    for (int64_t k = 0; k < std::min(block, shape[1] - i % blocks * block); ++k)
      *next++ = static_cast<float>((static_cast<double>(unpacked(bytes, i * block + k, bits)) - zeros[i]) * scales[i]);
  }
  const Value product = matmul(cast(op.x(), DType::float32), op.graph().constant(weights), {.transpose_y = true});
  return cast(with_float_bias(op, product), op.x().dtype());
}

Value lower_matmul_integer(const Call& op) {
  require_levels_of(op.x(), op.optional_input("x_zero"));
  require_levels_of(op.input("w"), op.optional_input("w_zero"));
  return integer_matmul(op.x(), op.input("w"), op.optional_input("x_zero"), op.optional_input("w_zero"));
}

Value lower_conv_integer(const Call& op) {
  const Value x_zero = op.optional_input("x_zero");
  require_levels_of(op.x(), x_zero);
  require_levels_of(op.input("W"), op.optional_input("w_zero"));
  return integer_conv(op.x(), op.input("W"), x_zero ? as_scalar(x_zero) : x_zero, op.optional_input("w_zero"),
                      convolution(op));
}

Value lower_linear_concat(const Call& op) {
  const std::vector<Value> triples = op.rest();
  require(!triples.empty() && triples.size() % 3 == 0, "each part needs a scale and a zero point");
  std::vector<Value> parts;
  for (size_t i = 0; i < triples.size(); i += 3) {
    require_levels_of(triples[i], triples[i + 2]);
    parts.push_back(dequantize(triples[i], {as_scalar(triples[i + 1]), as_scalar(triples[i + 2])}));
  }
  return requantized(op, op.as("Concat", std::move(parts)).values[0], triples[0]);
}

Value lower_linear_softmax(const Call& op) {
  const Value x = reals_of(op, "x");
  const int axis = op.axis(x.rank(), -1);
  return requantized(op, along_axis_in(op.integer("opset"), softmax, x, axis), op.x());
}

Value lower_linear_where(const Call& op) {
  return requantized(op, op.as("Where", {op.x(), reals_of(op, "x"), reals_of(op, "w")}).values[0], op.input("x"));
}

/// The weights are [directions, inputs, gates]. The states stay in floats.
Results lower_dynamic_lstm(const Call& op) {
  const auto weights = [&](std::string_view name) {
    Grid grid = grid_of(op, name, 0);
    for (Value* part : {&grid.scale, &grid.zero_point}) {
      if (*part && part->rank() == 2) *part = unsqueeze(*part, 1);
    }
    return swap_axes(dequantize(op.input(name), grid), 1, 2);
  };
  std::vector<Value> inputs{op.x(), weights("W"), weights("R")};
  for (const char* name : {"B", "sequence_lens", "initial_h", "initial_c", "P"})
    inputs.push_back(op.optional_input(name));
  return op.as("LSTM", std::move(inputs));
}

}  // namespace

OpMappings quantization_ops() {
  constexpr std::string_view one_input = "x x_scale x_zero y_scale y_zero";
  constexpr std::string_view two_inputs = "x x_scale x_zero w w_scale w_zero y_scale y_zero";
  return {
      {"ConvInteger", "x W x_zero w_zero : auto_pad dilations group kernel_shape pads strides", lower_conv_integer},
      {"DequantizeLinear", "x# scale zero_point# : axis block_size output_dtype", lower_dequantize_linear},
      {"DynamicQuantizeLinear", "x", lower_dynamic_quantize},
      {"MatMulInteger", "x w x_zero w_zero", lower_matmul_integer},
      {"QLinearConv",
       "x x_scale x_zero w w_scale w_zero y_scale y_zero bias : auto_pad dilations group kernel_shape pads strides",
       lower_linear_conv},
      {"QLinearMatMul", two_inputs, lower_linear_matmul},
      {"QuantizeLinear", "x scale zero_point# : axis block_size output_dtype precision saturate",
       lower_quantize_linear},

      {"com.microsoft.DequantizeLinear", "x# scale zero_point# : axis", lower_dequantize_linear},
      {"com.microsoft.DynamicQuantizeLSTM",
       "X W R B sequence_lens initial_h initial_c P W_scale W_zero R_scale R_zero : activations clip direction "
       "hidden_size input_forget",
       lower_dynamic_lstm},
      {"com.microsoft.DynamicQuantizeMatMul", "x w w_scale w_zero bias", lower_dynamic_matmul},
      {"com.microsoft.MatMulIntegerToFloat", "x w x_scale w_scale x_zero w_zero bias", lower_matmul_to_float},
      {"com.microsoft.MatMulNBits",
       "A B scales zero_points g_idx bias : accuracy_level bits block_size K N weight_prepacked", lower_matmul_in_bits},
      {"com.microsoft.QGemm", "x x_scale x_zero w w_scale w_zero bias y_scale y_zero : alpha transA transB",
       lower_quantized_gemm},
      {"com.microsoft.QLinearAdd", two_inputs, of_two_inputs("Add")},
      {"com.microsoft.QLinearAveragePool",
       "x x_scale x_zero y_scale y_zero : auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides",
       of_one_input("AveragePool")},
      {"com.microsoft.QLinearConcat", "y_scale y_zero ... : axis", lower_linear_concat},
      {"com.microsoft.QLinearConv",
       "x x_scale x_zero w w_scale w_zero y_scale y_zero bias : auto_pad channels_last dilations group kernel_shape "
       "pads strides",
       lower_linear_conv},
      {"com.microsoft.QLinearGlobalAveragePool", "x x_scale x_zero y_scale y_zero : channels_last",
       of_one_input("GlobalAveragePool")},
      {"com.microsoft.QLinearLeakyRelu", "x x_scale x_zero y_scale y_zero : alpha", of_one_input("LeakyRelu")},
      {"com.microsoft.QLinearMul", two_inputs, of_two_inputs("Mul")},
      {"com.microsoft.QLinearReduceMean", "x x_scale x_zero y_scale y_zero : axes keepdims",
       of_one_input("ReduceMean")},
      {"com.microsoft.QLinearSigmoid", one_input, of_one_input("Sigmoid")},
      {"com.microsoft.QLinearSoftmax", "x x_scale x_zero y_scale y_zero : axis opset", lower_linear_softmax},
      {"com.microsoft.QLinearWhere", "condition x x_scale x_zero w w_scale w_zero y_scale y_zero", lower_linear_where},
      {"com.microsoft.QuantizeLinear", "x scale zero_point# : axis", lower_quantize_linear},
  };
}

}  // namespace sampan::formats::onnx
