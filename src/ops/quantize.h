// Affine quantization: the integer q stands for (q - zero_point) * scale.
//
// Importers spell a quantized model literally, with `quantize`, `dequantize` and float ops. Rules then make an
// IntegerProduct of:
//
//   conv(dequantize(x), dequantize(w), bias)      x on one grid; w constant, on one grid or one for each output channel
//   matmul(dequantize(x), dequantize(y))          the same; y may also be computed, on one grid
//   cast(integer_matmul(x, y)) * scale            ONNX's dynamic form; likewise integer_conv
//
// Reshapes and transposes may stand between a `dequantize` and its product. A `dequantize` of a constant does not
// fold as it is added; one that no product takes becomes a float constant afterwards.
#pragma once

#include <optional>

#include "graph/graph.h"
#include "ops/conv.h"
#include "ops/matmul.h"

namespace sampan::ir {

/// clamp(round(x / scale) + zero_point, low, high), in the dtype of the zero point. The scale has the dtype of x, and
/// the quotient is rounded to float32 unless that is float64. Scale and zero point broadcast to x. NaN gives `low`.
struct Quantize {
  static constexpr std::string_view name = "quantize";
  enum class Rounding : std::uint8_t { half_to_even, half_away };

  Rounding rounding = Rounding::half_to_even;
  int64_t low = INT32_MIN;  ///< the range of the dtype applies too
  int64_t high = INT32_MAX;
  bool multiplies = false;  ///< x * scale replaces x / scale, for formats that define it so; ties can differ

  /// `low` and `high` within what `dtype` holds.
  std::pair<int64_t, int64_t> limits(DType dtype) const;

  Attributes attributes() const;
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
};

/// (x - zero_point) * scale, in the dtype of the scale. Scale and zero point broadcast to x.
struct Dequantize {
  static constexpr std::string_view name = "dequantize";
  static constexpr bool awaits_rules = true;

  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
};

/// The float32 scale and uint8 zero point, both 0-D, with which 0..255 spans zero and all elements of x. A NaN
/// among them makes the scale NaN.
struct ChooseGrid {
  static constexpr std::string_view name = "choose_grid";

  /// The same from the extremes of x.
  static std::pair<float, std::uint8_t> spanning(float lowest, float highest);

  std::vector<Type> infer(Types operands) const;
  void reference(Tensors operands, std::span<Tensor> results) const;
};

/// A Conv without bias or a MatMul without views and alpha, of (x - x_zero) and (y - y_zero), summed in int32. The
/// operands are x, y, x_zero and y_zero: int8 or uint8, each zero point of its operand's dtype and broadcast to it.
/// With a fifth, a float32 scale that broadcasts to the result, the sums are multiplied by it in float32.
struct IntegerProduct {
  Op head;

  std::string_view name() const { return head.as<Conv>() != nullptr ? "conv_int8" : "matmul_int8"; }
  bool is_product() const { return true; }
  Attributes attributes() const { return head.attributes(); }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
  double extra_steps(Types operands, const Type& result) const { return head.extra_steps(operands, result); }
};

/// What integers stand for. With an `axis`, a vector has an entry for each index along it. Anything else broadcasts as
/// in NumPy, but one element of any rank serves a whole tensor.
struct Grid {
  Value scale;
  Value zero_point = {};  ///< none is zero
  std::optional<int64_t> axis = std::nullopt;
};

/// `to` is int8, uint8, int16 or int32. The scale is cast to the dtype of x, and the zero point to `to`.
Value quantize(Value x, const Grid& grid, DType to, Quantize op = {});
/// x is int8, uint8, int16 or int32, and the zero point is cast to that.
Value dequantize(Value x, const Grid& grid);
/// ONNX's DynamicQuantizeLinear is `quantize(x, choose_grid(x), DType::uint8)`.
Grid choose_grid(Value x);

/// The exact int32 product. A zero point may be none; a vector has an entry for each row of x or column of y.
Value integer_matmul(Value x, Value y, Value x_zero, Value y_zero);
/// The same for a convolution, whose padding counts as x_zero. A vector `w_zero` has an entry for each output channel.
Value integer_conv(Value x, Value w, Value x_zero, Value w_zero, Conv op);

}  // namespace sampan::ir
