// Random quantized layers. Their scales are powers of two, so that float arithmetic on them is exact in any order and
// every device must round each tie the same way.
#pragma once

#include <cmath>

#include "base/elements.h"
#include "ops/cast.h"
#include "ops/quantize.h"
#include "support/layers.h"

namespace sampan::test {

inline DType byte_type(Draw& d) { return d.coin() ? DType::int8 : DType::uint8; }

/// Each is 2 to the power of `exponent`, or of one less.
inline ir::Value powers_of_two(Draw& d, const Shape& shape, int exponent) {
  std::vector<double> numbers(element_count(shape));
  for (double& number : numbers) number = std::ldexp(1.0, exponent - (d.coin() ? 1 : 0));
  return d.graph.constant(make_tensor(DType::float32, shape, numbers));
}

/// Multiples of 1/16, from -4 to 4.
inline Tensor sixteenths(Draw& d, const Shape& shape) {
  std::vector<double> numbers(element_count(shape));
  for (double& number : numbers) number = static_cast<double>(d.between(-64, 64)) / 16;
  return make_tensor(DType::float32, shape, numbers);
}

/// Its 256 levels span 4 or 8.
inline ir::Grid any_grid(Draw& d, DType dtype) { return {powers_of_two(d, {}, -5), d.weight({}, dtype)}; }

inline ir::Value any_dequantized(Draw& d, ir::Value bytes) { return dequantize(bytes, any_grid(d, bytes.dtype())); }
inline ir::Value dequantized_input(Draw& d, const Shape& shape) {
  return any_dequantized(d, d.input(shape, byte_type(d)));
}

/// In ONNX's way or in one of Paddle's.
inline ir::Value any_quantized(Draw& d, ir::Value x, const ir::Grid& grid) {
  const DType dtype = grid.zero_point.dtype();
  if (d.coin()) return quantize(x, grid, dtype);
  const auto rounding = d.one_of({ir::Quantize::Rounding::half_to_even, ir::Quantize::Rounding::half_away});
  return quantize(x, {1 / grid.scale, grid.zero_point}, dtype,
                  {rounding, d.between(-130, 3), d.between(100, 260), true});
}
inline ir::Value any_quantized(Draw& d, ir::Value x) { return any_quantized(d, x, any_grid(d, byte_type(d))); }

/// Quantized and dequantized again.
inline ir::Value snapped(Draw& d, ir::Value x) {
  const ir::Grid grid = any_grid(d, byte_type(d));
  return dequantize(any_quantized(d, x, grid), grid);
}

/// With one grid, or one for each position along `axis`. They keep the size of the numbers about the same.
inline ir::Value dequantized_weights(Draw& d, const Shape& shape, int64_t axis) {
  const DType dtype = byte_type(d);
  const int64_t channels = shape[normalize_axis(axis, shape.size())];
  const auto some = [&] { return d.coin() ? Shape{} : Shape{channels}; };
  const int exponent = -7 - std::ilogb(element_count(shape) / channels) / 2;
  return dequantize(d.weight(shape, dtype),
                    {powers_of_two(d, some(), exponent), d.coin() ? d.weight(some(), dtype) : ir::Value(), axis});
}

inline ir::Value quantized_conv(Draw& d, ir::Value x, int64_t outputs, const Shape& kernel, ir::Window window,
                                int64_t groups = 1) {
  Shape shape{outputs, channels_of(x) / groups};
  shape.insert(shape.end(), kernel.begin(), kernel.end());
  std::vector<ir::Value> operands{x, dequantized_weights(d, shape, 0)};
  if (d.coin())
    operands.push_back(dequantize(cast(d.weight({outputs}, DType::int8), DType::int32), {powers_of_two(d, {}, -7)}));
  return emit(ir::Conv{std::move(window), groups}, std::move(operands));
}

/// A square one, padded by half its kernel.
inline ir::Value quantized_conv(Draw& d, ir::Value x, int64_t outputs, int64_t kernel = 1, int64_t stride = 1,
                                int64_t groups = 1) {
  const ir::WindowAxis axis{stride, 1, kernel / 2, kernel / 2};
  return quantized_conv(d, x, outputs, {kernel, kernel}, {{axis, axis}}, groups);
}

/// Some of the steps that an integer kernel's epilogue can take, along `axis`.
inline ir::Value any_exact_epilogue(Draw& d, ir::Value y, int axis) {
  Shape along(y.rank(), 1);
  along[normalize_axis(axis, y.rank())] = y.dim(axis).number();
  const Shape shape = to_shape(y.shape());
  if (d.coin()) y = y + d.graph.constant(sixteenths(d, along));
  if (d.coin()) y = snapped(d, y);
  if (d.coin()) y = y + (d.coin() ? dequantized_input(d, shape) : d.input(sixteenths(d, shape)));
  if (d.coin()) y = d.coin() ? relu(y) : clip(y, -0.5, 1.25);
  if (d.coin()) y = y * powers_of_two(d, along, 0) + d.graph.constant(sixteenths(d, along));
  return d.between(0, 2) > 0 ? any_quantized(d, y) : y;
}

}  // namespace sampan::test
