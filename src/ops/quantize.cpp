#include "ops/quantize.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "ops/cast.h"
#include "ops/constants.h"
#include "ops/reshape.h"

namespace sampan::ir {
namespace {

void require_broadcasts_to(const Type& part, const Dims& whole, std::string_view role) {
  bool fits = part.rank() <= whole.size();
  for (size_t back = 1; fits && back <= part.rank(); ++back) {
    const Size& size = part.shape[part.rank() - back];
    fits = !differ(size, 1) || !differ(size, whole[whole.size() - back]);
  }
  require(fits, role, " has shape ", part.shape, ", which does not fit ", whole);
}

void require_grid(Types operands) {
  const DType levels = operands[2].dtype;
  require<DTypeError>(is_integer(levels) && levels != DType::int64,
                      "quantized values must be int8, uint8, int16 or int32, not ", levels);
  require_float(operands[1]);
  require_broadcasts_to(operands[1], operands[0].shape, "the scale");
  require_broadcasts_to(operands[2], operands[0].shape, "the zero point");
}

/// Replaces each of `values`, which has this shape, with `combine` of it and its element of `part`.
template <class Combine>
void combine_broadcast(Working<double>& values, const Shape& shape, const Tensor& part, Combine combine) {
  const Working<double> numbers = working_copy<double>(part);
  const Strides steps = broadcast_strides(part.shape(), row_major_strides(part.shape()), shape.size());
  for_each_run<2>(shape, {row_major_strides(shape), steps}, [&](auto at, auto step, int64_t length) {
    for (int64_t i = 0; i < length; ++i) {
      double& value = values[at[0] + i * step[0]];
      value = combine(value, numbers[at[1] + i * step[1]]);
    }
  });
}

Working<double> less_zero_point(const Tensor& x, const Tensor& zero_point) {
  Working<double> values = working_copy<double>(x);
  combine_broadcast(values, x.shape(), zero_point, std::minus<>());
  return values;
}

/// A scale or zero point in the shape in which it broadcasts to x.
Value laid_along(Value part, Value x, std::optional<int64_t> axis) {
  if (part.type().count() == 1) return as_scalar(part);
  if (!axis || part.rank() != 1) return part;
  return normalize_axis(*axis, x.rank()) + 1 == x.rank() ? part : along_axis(part, x, *axis);
}

Value zero_point_for(Value x, Value given, DType dtype, std::optional<int64_t> axis) {
  return given ? laid_along(cast(given, dtype), x, axis) : scalar(x.graph(), dtype, 0);
}

}  // namespace

std::pair<int64_t, int64_t> Quantize::limits(DType dtype) const {
  const int64_t count = int64_t{1} << (8 * size_of(dtype));
  const int64_t least = dtype == DType::uint8 ? 0 : -count / 2;
  return {std::max(low, least), std::min(high, least + count - 1)};
}

Attributes Quantize::attributes() const {
  Attributes all;
  if (rounding == Rounding::half_away) all.emplace_back("rounding", "half_away");
  if (low != INT32_MIN) all.emplace_back("low", low);
  if (high != INT32_MAX) all.emplace_back("high", high);
  if (multiplies) all.emplace_back("multiplies", true);
  return all;
}

Type Quantize::infer(Types operands) const {
  require_grid(operands);
  require_same_dtype(operands[0], operands[1]);
  const DType dtype = operands[2].dtype;
  const auto [least, most] = limits(dtype);
  require(least <= most, dtype, " holds no number from ", low, " to ", high);
  return {dtype, operands[0].shape};
}

void Quantize::reference(Tensors operands, Tensor& out) const {
  const bool is_wide = operands[0].dtype() == DType::float64;
  Working<double> values = working_copy<double>(operands[0]);
  combine_broadcast(values, out.shape(), operands[1], [&](double x, double scale) {
    const double exact = multiplies ? x * scale : x / scale;
    const double steps = is_wide ? exact : static_cast<float>(exact);
    return rounding == Rounding::half_away ? std::round(steps) : std::nearbyint(steps);
  });
  const std::pair<double, double> range = limits(out.dtype());
  combine_broadcast(values, out.shape(), operands[2], [&](double steps, double zero) {
    return std::fmin(std::fmax(steps + zero, range.first), range.second);
  });
  store(values, out);
}

Type Dequantize::infer(Types operands) const {
  require_same_dtype(operands[0], operands[2]);
  require_grid(operands);
  return {operands[1].dtype, operands[0].shape};
}

void Dequantize::reference(Tensors operands, Tensor& out) const {
  Working<double> values = less_zero_point(operands[0], operands[2]);
  combine_broadcast(values, out.shape(), operands[1], std::multiplies<>());
  store(values, out);
}

std::pair<float, std::uint8_t> ChooseGrid::spanning(float lowest, float highest) {
  lowest = std::min(lowest, 0.0F);
  highest = std::max(highest, 0.0F);
  const float scale = highest == lowest ? 1 : (highest - lowest) / 255;
  return {scale, static_cast<std::uint8_t>(std::nearbyint(std::fmin(std::fmax(-lowest / scale, 0.0F), 255.0F)))};
}

std::vector<Type> ChooseGrid::infer(Types operands) const {
  require<DTypeError>(operands[0].dtype == DType::float32, "takes float32, not ", operands[0].dtype);
  return {{DType::float32, {}}, {DType::uint8, {}}};
}

void ChooseGrid::reference(Tensors operands, std::span<Tensor> results) const {
  double lowest = 0;
  double highest = 0;
  for (const double x : working_copy<double>(operands[0])) {
    checkpoint();
    lowest = std::isnan(x) ? x : std::min(lowest, x);
    highest = std::max(highest, x);
  }
  const auto [scale, zero_point] = spanning(static_cast<float>(lowest), static_cast<float>(highest));
  store(std::vector<double>{scale}, results[0]);
  store(std::vector<int64_t>{zero_point}, results[1]);
}

Type IntegerProduct::infer(Types operands) const {
  for (const size_t i : {0, 1}) {
    require<DTypeError>(is_byte_integer(operands[i].dtype), "takes int8 or uint8, not ", operands[i].dtype);
    require_same_dtype(operands[i], operands[i + 2]);
    require_broadcasts_to(operands[i + 2], operands[i].shape, "a zero point");
  }
  const Type x(DType::float64, operands[0].shape);
  const Type y(DType::float64, operands[1].shape);
  const std::array<const Type*, 2> reals{&x, &y};
  Dims shape = std::move(head.infer(Types(reals))[0].shape);
  if (operands.size() == 4) return {DType::int32, std::move(shape)};
  require<DTypeError>(operands[4].dtype == DType::float32, "the scale must be float32, not ", operands[4].dtype);
  require_broadcasts_to(operands[4], shape, "the scale");
  return {DType::float32, std::move(shape)};
}

void IntegerProduct::reference(Tensors operands, Tensor& out) const {
  const Reservation copies(sizeof(double) * (operands[0].size() + operands[1].size() + 2 * out.size()));
  const auto centred = [&](size_t i) {
    return make_tensor(DType::float64, operands[i].shape(), less_zero_point(operands[i], operands[i + 2]));
  };
  const Tensor sums =
      converted(converted(head.evaluate(std::array{centred(0), centred(1)})[0], DType::int64), DType::int32);
  Working<double> values = working_copy<double>(sums);
  if (operands.size() > 4) combine_broadcast(values, out.shape(), operands[4], std::multiplies<>());
  store(values, out);
}

Value quantize(Value x, const Grid& grid, DType to, Quantize op) {
  return emit(op, {x, laid_along(cast(grid.scale, x.dtype()), x, grid.axis),
                   zero_point_for(x, grid.zero_point, to, grid.axis)});
}

Value dequantize(Value x, const Grid& grid) {
  return emit(Dequantize{},
              {x, laid_along(grid.scale, x, grid.axis), zero_point_for(x, grid.zero_point, x.dtype(), grid.axis)});
}

Grid choose_grid(Value x) {
  const std::vector<Value> results = x.graph().add(ChooseGrid{}, {x});
  return {results[0], results[1]};
}

Value integer_matmul(Value x, Value y, Value x_zero, Value y_zero) {
  return emit(IntegerProduct{MatMul{}},
              {x, y, zero_point_for(x, x_zero, x.dtype(), -2), zero_point_for(y, y_zero, y.dtype(), -1)});
}

Value integer_conv(Value x, Value w, Value x_zero, Value w_zero, Conv op) {
  return emit(IntegerProduct{std::move(op)},
              {x, w, zero_point_for(x, x_zero, x.dtype(), 1), zero_point_for(w, w_zero, w.dtype(), 0)});
}

}  // namespace sampan::ir
