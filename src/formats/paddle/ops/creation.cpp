// Ops that make tensors from numbers and shapes.
#include <charconv>

#include "base/elements.h"
#include "formats/paddle/call.h"
#include "ops/constants.h"
#include "ops/expand.h"
#include "ops/sizes.h"

namespace sampan::formats::paddle {
namespace {

using namespace ir;

DType result_dtype(const Call& op, DType otherwise = DType::float32) { return op.dtype("dtype").value_or(otherwise); }

template <class Number>
std::optional<Number> parsed(std::string_view digits) {
  Number number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return error == std::errc() && end == digits.data() + digits.size() ? std::optional(number) : std::nullopt;
}

/// Legacy files repeat the value as text, because their float attribute cannot hold every number.
Value fill_value(const Call& op, DType dtype) {
  const std::string_view digits = op.string("str_value");
  if (digits.empty() || op.optional_input("value")) return op.scalar("value", dtype, 0);
  if (const auto integer = parsed<int64_t>(digits))
    return op.graph().constant(make_tensor<int64_t>(dtype, {}, {*integer}));
  if (const auto real = parsed<double>(digits)) return scalar(op.graph(), dtype, *real);
  require(digits == "True" || digits == "False", "str_value=", quote(digits), " is not a number");
  return scalar(op.graph(), dtype, digits == "True" ? 1 : 0);
}

Value lower_fill(const Call& op) { return expand(fill_value(op, result_dtype(op)), op.size_list("shape")); }

Value lower_fill_like(const Call& op) {
  return expand(fill_value(op, result_dtype(op, op.x().dtype())), shape_of(op.x()));
}

Value lower_fill_batch_like(const Call& op) {
  Measure measure(op.graph());
  Dims shape = to_dims(op.integers("shape"));
  const Size batch = measure(op.x())[normalize_axis(op.integer("input_dim_idx", 0), op.x().rank())];
  shape[normalize_axis(op.integer("output_dim_idx", 0), shape.size())] = batch;
  return expand(fill_value(op, result_dtype(op)), measure.list(std::move(shape)));
}

Value lower_assign_value(const Call& op) {
  return op.graph().constant(op.tensor("values", result_dtype(op)).reshaped(op.integers("shape")));
}

}  // namespace

OpMappings creation_ops() {
  return {
      {"fill_constant", "full full_with_tensor", "value|ValueTensor shape|ShapeTensor|ShapeTensorList -> Out",
       lower_fill},
      {"fill_any_like fill_zeros_like", "full_like", "X value -> Out", lower_fill_like},
      {"fill_constant_batch_size_like", "full_batch_size_like", "Input -> Out", lower_fill_batch_like},
      {"assign_value", "assign_value", "Destination -> Out", lower_assign_value,
       "values|fp32_values|fp64_values|int32_values|int64_values|bool_values"},
      {"", "full_int_array", "-> Out",
       [](const Call& op) { return op.graph().constant(op.tensor("value", result_dtype(op, DType::int64))); }},
      {"shape", "shape", "Input -> Out", [](const Call& op) { return shape_of(op.x(), DType::int32); }},
      {"", "shape64", "Input -> Out", [](const Call& op) { return shape_of(op.x()); }},
  };
}

}  // namespace sampan::formats::paddle
