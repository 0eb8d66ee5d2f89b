// Ops that make tensors from numbers and shapes.
#include "base/elements.h"
#include "formats/paddle/call.h"
#include "formats/paddle/ops/parsing.h"
#include "ops/arange.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/expand.h"
#include "ops/gather.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/select.h"
#include "ops/sizes.h"

namespace sampan::formats::paddle {
namespace {

using namespace ir;

DType result_dtype(const Call& op, DType otherwise = DType::float32) { return op.dtype("dtype").value_or(otherwise); }

/// Legacy files repeat the value as text, because their float attribute cannot hold every number.
Value fill_value(const Call& op, DType dtype) {
  if (dtype == DType::float16) return stated_cast(fill_value(op, DType::float32), dtype);  // as if it were stored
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

Value lower_arange(const Call& op) {
  const DType dtype = result_dtype(op, op.x().dtype());
  return arange(op.scalar("Start", dtype), op.scalar("End", dtype), op.scalar("Step", dtype));
}

/// In float64. The second half counts back from the stop, so that both ends are exact.
Value evenly_spaced(const Call& op) {
  const auto end = [&](std::string_view name) { return cast(op.scalar(name, result_dtype(op)), DType::float64); };
  const Value count = op.scalar("Num", DType::int64);
  const Value last = cast(count, DType::float64) - 1;
  const Value step = (end("Stop") - end("Start")) / maximum(last, scalar_like(last, 1));
  const Value positions = arange(count);
  const Value i = cast(positions, DType::float64);
  return select(less(positions, maximum(count / 2, scalar_like(count, 1))), end("Start") + step * i,
                end("Stop") - step * (last - i));
}

Value lower_logspace(const Call& op) {
  const Value base = cast(op.scalar("Base", result_dtype(op)), DType::float64);
  return cast(binary(BinaryFunction::power, base, evenly_spaced(op)), result_dtype(op));
}

Value lower_eye(const Call& op) {
  const Value rows = op.scalar("num_rows", DType::int64);
  const Value columns = op.scalar("num_columns", DType::int64, -1);
  const Value width = select(equal(columns, scalar_like(columns, -1)), rows, columns);
  return cast(equal(unsqueeze(arange(rows), 1), arange(width)), result_dtype(op));
}

Value one_hot(const Call& op, Value x) {
  const Value classes = arange(op.scalar("depth", DType::int64));
  // Looking each class up refuses those that are out of range.
  x = op.flag("allow_out_of_range") ? cast(x, DType::int64) : gather(classes, x, 0, Negative::refused);
  return cast(equal(unsqueeze(x, -1), classes), result_dtype(op));
}

Value lower_sequence_mask(const Call& op) {
  const Value lengths = cast(op.x(), DType::int64);
  const Value given = op.scalar("maxlen", DType::int64, -1);
  Value width = given;
  if (scalar_value(given).value_or(-1) < 0) {
    const Value longest = reduce(Reduction::max, lengths, axis_range(0, lengths.rank()), ReducedAxes::dropped);
    width = select(less(given, scalar_like(given, 0)), longest, given);
  }
  return cast(less(arange(width), unsqueeze(lengths, -1)), op.dtype("out_dtype").value_or(DType::int64));
}

Value count_of(Value x) {
  Measure measure(x.graph());
  const Size count = product(measure(x));
  return reshape(measure.list({count}), Shape{});
}

}  // namespace

OpMappings creation_ops() {
  return {
      {"fill_constant", "full full_with_tensor", "value|ValueTensor shape|ShapeTensor|ShapeTensorList -> Out",
       lower_fill},
      {"fill_any_like fill_zeros_like", "full_like empty_like fill", "X value -> Out", lower_fill_like},
      {"fill_constant_batch_size_like", "full_batch_size_like", "Input -> Out", lower_fill_batch_like},
      {"assign_value", "assign_value", "Destination -> Out", lower_assign_value,
       "values|fp32_values|fp64_values|int32_values|int64_values|bool_values"},
      {"", "full_int_array", "-> Out",
       [](const Call& op) { return op.graph().constant(op.tensor("value", result_dtype(op, DType::int64))); }},
      {"empty", "empty", "shape|ShapeTensor|ShapeTensorList -> Out", lower_fill},
      {"range", "arange", "Start End Step -> Out", lower_arange},
      {"linspace", "linspace", "Start Stop Num -> Out",
       [](const Call& op) { return cast(evenly_spaced(op), result_dtype(op)); }},
      {"logspace", "logspace", "Start Stop Num Base -> Out", lower_logspace},
      {"eye", "eye", "num_rows num_columns -> Out", lower_eye},
      {"one_hot_v2", "one_hot", "X depth|depth_tensor -> Out", [](const Call& op) { return one_hot(op, op.x()); }},
      {"one_hot", "", "X depth|depth_tensor -> Out", [](const Call& op) { return one_hot(op, squeeze(op.x(), {-1})); }},
      {"sequence_mask", "sequence_mask", "X maxlen|MaxLenTensor -> Y", lower_sequence_mask},
      {"size", "numel", "Input -> Out", [](const Call& op) { return count_of(op.x()); }},
      {"is_empty", "is_empty", "X -> Out",
       [](const Call& op) { return equal(count_of(op.x()), scalar(op.graph(), DType::int64, 0)); }},
      {"shape", "shape", "Input -> Out", [](const Call& op) { return shape_of(op.x(), DType::int32); }},
      {"", "shape64", "Input -> Out", [](const Call& op) { return shape_of(op.x()); }},
  };
}

}  // namespace sampan::formats::paddle
