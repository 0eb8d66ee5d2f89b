// Symmetric quantization, computed in floats. A stored scale is the largest magnitude, not the step.
#include "formats/paddle/call.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/reshape.h"
#include "ops/select.h"
#include "ops/unary.h"

namespace sampan::formats::paddle {
namespace {

using namespace ir;

double largest_level(const Call& op) {
  const int64_t bits = op.integer("bit_length", 8);
  require(bits >= 2 && bits <= 32, "bit_length=", bits, " is out of range");
  const double level = op.real("qmax", static_cast<double>((int64_t{1} << (bits - 1)) - 1));
  require<UnsupportedError>(level != 448 && level != 57344, "quantization to 8-bit floats is not supported");
  return level;
}

/// The scale, shaped to broadcast against the input.
Value read_scale(const Call& op) {
  const Value x = op.x();
  const Value scale = op.input("Scale");
  const int64_t given = op.integer("quant_axis", 0);
  if (given == -1) return reshape(scale, Shape{});
  const int axis = normalize_axis(given, x.rank());
  require(!differ(scale.type().count(), x.dim(axis)), "a scale of shape ", scale.shape(), " does not fit axis ", axis,
          " of ", x.shape());
  Shape shape(x.rank() - axis, 1);
  shape[0] = -1;
  return reshape(scale, shape);
}

Value lower_quantize(const Call& op) {
  const Value x = op.x();
  if (op.flag("only_observer")) return x;
  require_float(x.type());
  require<UnsupportedError>(op.flag("is_test", true), "measuring the scale, as training does, is not supported");
  const int64_t rounding = op.integer("round_type", 0);
  require<UnsupportedError>(rounding == 0 || rounding == 1, "round_type=", rounding, " is not supported");
  const double level = largest_level(op);
  const Value scale = cast(read_scale(op), x.dtype());
  const Value factor = 1 / select(less(scalar_like(x, 1e-30), scale), scale, scale + 1e-6) * level;
  if (rounding == 0) return clip(unary(UnaryFunction::round, x * factor), -level - 1, level);
  return unary(UnaryFunction::round_away, minimum(maximum(x, -scale), scale) * factor);
}

Value lower_dequantize(const Call& op) {
  if (op.flag("only_observer")) return op.x();
  const Value scale = read_scale(op);
  return cast(op.x(), scale.dtype()) * scale / largest_level(op);
}

}  // namespace

OpMappings quantization_ops() {
  constexpr std::string_view signature = "X Scale ZeroPoint InAccum InState -> Y";
  return {
      {"quantize_linear", "quantize_linear", signature, lower_quantize},
      {"dequantize_linear", "dequantize_linear", signature, lower_dequantize},
  };
}

}  // namespace sampan::formats::paddle
