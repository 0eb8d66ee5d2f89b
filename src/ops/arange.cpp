#include "ops/arange.h"

#include <cmath>

#include "base/elements.h"
#include "ops/cast.h"
#include "ops/constants.h"
#include "ops/reshape.h"
#include "ops/sizes.h"

namespace sampan::ir {
namespace {

std::optional<Size> known_integer(const Type& type) {
  if (type.elements) return type.elements->front();
  if (type.value) return elements<int64_t>(*type.value)[0];
  return std::nullopt;
}

Size integer_count(Types operands) {
  const std::optional<Size> start = known_integer(operands[0]);
  const std::optional<Size> end = known_integer(operands[1]);
  const std::optional<Size> step = known_integer(operands[2]);
  require(step != 0, "the step must not be 0");
  if (!start || !end || !step || !step->is_number()) return Size::symbol();
  return max(is_negative(*step) ? ceil_div(*start - *end, *step * -1) : ceil_div(*end - *start, *step), 0);
}

Size real_count(Types operands) {
  if (!operands[0].value || !operands[1].value || !operands[2].value) return Size::symbol();
  const auto number = [&](size_t i) { return elements<double>(*operands[i].value)[0]; };
  // The frameworks count in float32, where 0.3 / 0.1 is not above 3.
  const auto rounded = [&](double x) { return operands[0].dtype == DType::float64 ? x : static_cast<float>(x); };
  const double count = std::ceil(rounded(rounded(number(1) - number(0)) / number(2)));
  require(number(2) != 0 && count < 0x1p62, "cannot count from ", number(0), " to ", number(1), " in steps of ",
          number(2));
  return count > 0 ? static_cast<int64_t>(count) : 0;
}

}  // namespace

Type Arange::infer(Types operands) const {
  for (size_t i = 0; i < 3; ++i) {
    require_same_dtype(operands[0], operands[i]);
    require(operands[i].rank() == 0, "the start, end and step must be single numbers, not ", operands[i]);
  }
  const DType dtype = operands[0].dtype;
  return {dtype, {is_float(dtype) ? real_count(operands) : integer_count(operands)}};
}

void Arange::reference(Tensors operands, Tensor& out) const {
  with_number_type(out.dtype(), [&]<class Number>(Number) {
    const Number start = elements<Number>(operands[0])[0];
    const Number step = elements<Number>(operands[2])[0];
    Working<Number> values = filled<Number>(out.size());
    for_each_index(out.size(), [&](int64_t i) { values[i] = start + static_cast<Number>(i) * step; });
    store(values, out);
  });
}

Value arange(Value count) {
  const Value end = cast(reshape(count, Shape{}), DType::int64);
  return arange(scalar_like(end, 0), end, scalar_like(end, 1));
}

Value positions_along(Value x, int64_t axis) {
  const int along = normalize_axis(axis, x.rank());
  Measure measure(x.graph());
  Dims shape(x.rank() - along, 1);
  shape[0] = measure(x)[along];
  return reshape(arange(measure.list({shape[0]})), measure.list(shape));
}

}  // namespace sampan::ir
