// Elementwise ops of several operands, and ops that pass one operand on.
#include <algorithm>
#include <utility>

#include "formats/paddle/call.h"
#include "formats/paddle/ops/parsing.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/concat.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/select.h"
#include "ops/sizes.h"
#include "ops/slice.h"
#include "ops/unary.h"

namespace sampan::formats::paddle {
namespace {

using namespace ir;
using B = BinaryFunction;

/// Pads the shape of `small` with ones so that, broadcast to `rank` axes, it starts at `axis`.
Value aligned(Value small, size_t rank, int64_t axis) {
  const auto room = static_cast<int64_t>(rank - small.rank());
  if (axis < 0) axis += room + 1;
  if (axis == room || small.rank() == 0) return small;
  require(axis >= 0 && axis < static_cast<int64_t>(rank), "axis ", axis, " is out of range for rank ", rank);
  return reshape_by(small, [&](Dims dims) {
    for (size_t i = rank - axis; i < dims.size(); ++i) {
      require(!differ(dims[i], 1), "shape ", small.shape(), " does not fit into ", rank, " axes from axis ", axis);
    }
    dims.resize(rank - axis, 1);
    return dims;
  });
}

std::pair<Value, Value> aligned_operands(const Call& op) {
  const Value x = op.x();
  const Value y = op.input("Y");
  const int64_t axis = op.integer("axis", -1);
  if (x.rank() >= y.rank()) return {x, aligned(y, x.rank(), axis)};
  return {aligned(x, y.rank(), axis), y};
}

Lowering elementwise(B function) {
  return [function](const Call& op) {
    op.refuse({"fuse_activation"});
    const auto [x, y] = aligned_operands(op);
    return binary(function, x, y);
  };
}

Lowering mirrored(B function) {
  return [function](const Call& op) {
    const auto [x, y] = aligned_operands(op);
    return binary(function, y, x);
  };
}

/// `maximum` or `minimum` for which NaN loses.
Lowering ignoring_nan(B function) {
  return [function](const Call& op) {
    const auto [x, y] = aligned_operands(op);
    const auto is_nan = [](Value v) { return unary(UnaryFunction::is_nan, v); };
    return select(is_nan(x), y, select(is_nan(y), x, binary(function, x, y)));
  };
}

Value lower_atan2(const Call& op) {
  const auto as_real = [](Value x) { return is_float(x.dtype()) ? x : cast(x, DType::float64); };
  return binary(B::atan2, as_real(op.x()), as_real(op.input("X2")));
}

Value lower_heaviside(const Call& op) {
  const auto [x, y] = aligned_operands(op);
  return select(equal(x, scalar_like(x, 0)), y, cast(less(scalar_like(x, 0), x), x.dtype()));
}

Value lower_shift_right(const Call& op) {
  require<UnsupportedError>(op.flag("is_arithmetic", true) || op.x().dtype() == DType::uint8,
                            "a logical shift of signed integers is not supported");
  return binary(B::shift_right, op.x(), op.input("Y"));
}

/// Legacy files spell it as text.
Value tolerance(const Call& op, std::string_view name, double otherwise) {
  if (op.optional_input(name) || op.writer().format == Format::pir) return op.scalar(name, DType::float64, otherwise);
  const std::string_view digits = op.string(name);
  const std::optional<double> number = digits.empty() ? otherwise : parsed<double>(digits);
  if (!number) fail(name, "=", quote(digits), " is not a number");
  return scalar(op.graph(), DType::float64, *number);
}

Value lower_is_close(const Call& op) {
  using U = UnaryFunction;
  const Value x = op.x();
  const Value y = op.input("Other");
  const Value slack =
      tolerance(op, "atol", 1e-8) + tolerance(op, "rtol", 1e-5) * unary(U::abs, cast(y, DType::float64));
  const Value is_near = binary(B::less_equal, cast(unary(U::abs, x - y), DType::float64), slack);
  const Value is_close = binary(B::logical_or, equal(x, y), is_near);
  return op.flag("equal_nan") ? select(unary(U::is_nan, x), unary(U::is_nan, y), is_close) : is_close;
}

Value all_of(Value truths) {
  return reduce(Reduction::product, truths, axis_range(0, truths.rank()), ReducedAxes::dropped);
}

Value lower_equal_all(const Call& op) {
  const Value x = op.x();
  const Value y = op.input("Y");
  if (!std::ranges::equal(x.shape(), y.shape(), std::not_fn(differ))) return scalar(op.graph(), DType::boolean, 0);
  if (x.shape() == y.shape()) return all_of(equal(x, y));
  const Axes axes = axis_range(0, x.rank());
  const Value origin = integers(op.graph(), Shape(x.rank()));
  const Value common = equal(slice(x, axes, origin, shape_of(y)), slice(y, axes, origin, shape_of(x)));
  return binary(B::logical_and, all_of(equal(shape_of(x), shape_of(y))), all_of(common));
}

Value lower_swiglu(const Call& op) {
  const Value x = op.x();
  if (const Value y = op.optional_input("Y")) return silu(x) * y;
  const Value halves = reshape_by(x, [&](Dims dims) {
    require(!dims.empty(), "cannot halve a single number");
    dims.push_back(floor_div(std::exchange(dims.back(), 2), 2));
    return dims;
  });
  return squeeze(silu(slice(halves, -2, 0, 1)) * slice(halves, -2, 1, 2), {-2});
}

/// The columns of each matrix from `start_index` on; `length` of them unless that is negative.
std::vector<Value> column_ranges(const Call& op) {
  const int64_t start = op.integer("start_index", 0);
  const int64_t length = op.integer("length", -1);
  std::vector<Value> parts;
  for (const Value x : op.inputs("X")) {
    require(x.rank() == 2, "takes matrices, not shape ", x.shape());
    parts.push_back(slice(slice(x, 1, start, Slice::beyond), 1, 0, length < 0 ? Slice::beyond : length));
  }
  return parts;
}

Value lower_scale(const Call& op) {
  const Value x = op.x();
  const Value factor = op.scalar("scale", x.dtype(), 1);
  const Value bias = op.scalar("bias", x.dtype(), 0);
  const auto scaled = [&](Value v) { return scalar_value(factor) == 1 ? v : v * factor; };
  if (scalar_value(bias) == 0) return scaled(x);
  return op.flag("bias_after_scale", true) ? scaled(x) + bias : scaled(x + bias);
}

Value total_of(const std::vector<Value>& terms) {
  require(!terms.empty(), "there is nothing to add");
  Value total = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) total = total + terms[i];
  return total;
}

Value lower_cast(const Call& op) {
  const std::optional<DType> to = op.dtype("out_dtype");
  if (!to) fail("the element type to cast to is missing");
  return stated_cast(op.x(), *to);
}

/// Inference drops nothing. One of the two modes makes up here for what training dropped.
Value lower_dropout(const Call& op) {
  const Value x = op.x();
  const std::string_view mode = op.choice("dropout_implementation", {"downgrade_in_infer", "upscale_in_train"});
  return mode == "upscale_in_train" ? x : x * (1 - op.scalar("dropout_prob", x.dtype(), 0.5));
}

}  // namespace

OpMappings arithmetic_ops() {
  return {
      {"elementwise_add", "add", "X Y -> Out", elementwise(B::add)},
      {"elementwise_sub", "subtract", "X Y -> Out", elementwise(B::subtract)},
      {"elementwise_mul", "multiply", "X Y -> Out", elementwise(B::multiply)},
      {"elementwise_div", "divide", "X Y -> Out", elementwise(B::divide)},
      {"elementwise_floordiv", "floor_divide", "X Y -> Out", elementwise(B::floor_divide)},
      {"elementwise_mod", "remainder", "X Y -> Out", elementwise(B::modulo)},
      {"elementwise_pow", "elementwise_pow", "X Y -> Out", elementwise(B::power)},
      {"elementwise_max", "maximum", "X Y -> Out", elementwise(B::maximum)},
      {"elementwise_min", "minimum", "X Y -> Out", elementwise(B::minimum)},
      {"equal", "equal", "X Y -> Out", elementwise(B::equal)},
      {"not_equal", "not_equal", "X Y -> Out", elementwise(B::not_equal)},
      {"less_than", "less_than", "X Y -> Out", elementwise(B::less)},
      {"less_equal", "less_equal", "X Y -> Out", elementwise(B::less_equal)},
      {"greater_than", "greater_than", "X Y -> Out", mirrored(B::less)},
      {"greater_equal", "greater_equal", "X Y -> Out", mirrored(B::less_equal)},
      {"logical_and", "logical_and", "X Y -> Out", elementwise(B::logical_and)},
      {"logical_or", "logical_or", "X Y -> Out", elementwise(B::logical_or)},
      {"logical_xor", "logical_xor", "X Y -> Out", elementwise(B::logical_xor)},
      {"bitwise_and", "bitwise_and", "X Y -> Out", elementwise(B::bitwise_and)},
      {"bitwise_or", "bitwise_or", "X Y -> Out", elementwise(B::bitwise_or)},
      {"bitwise_xor", "bitwise_xor", "X Y -> Out", elementwise(B::bitwise_xor)},
      {"bitwise_left_shift", "bitwise_left_shift", "X Y -> Out", elementwise(B::shift_left)},
      {"bitwise_right_shift", "bitwise_right_shift", "X Y -> Out", lower_shift_right},
      {"elementwise_fmax", "fmax", "X Y -> Out", ignoring_nan(B::maximum)},
      {"elementwise_fmin", "fmin", "X Y -> Out", ignoring_nan(B::minimum)},
      {"elementwise_heaviside", "heaviside", "X Y -> Out", lower_heaviside},
      {"atan2", "atan2", "X1 X2 -> Out", lower_atan2},
      {"isclose", "isclose", "Input Other rtol|Rtol atol|Atol -> Out", lower_is_close},
      {"allclose", "allclose", "Input Other rtol|Rtol atol|Atol -> Out",
       [](const Call& op) { return all_of(lower_is_close(op)); }},
      {"equal_all", "equal_all", "X Y -> Out", lower_equal_all},
      {"", "swiglu", "X Y -> Out", lower_swiglu},
      {"lerp", "lerp", "X Y Weight -> Out",
       [](const Call& op) { return op.x() + op.input("Weight") * (op.input("Y") - op.x()); }},
      {"", "masked_fill", "X Mask Value -> Out",
       [](const Call& op) { return select(op.input("Mask"), cast(op.input("Value"), op.x().dtype()), op.x()); }},
      {"scale", "scale", "X scale|ScaleTensor bias -> Out", lower_scale},
      {"sum", "add_n", "X -> Out", [](const Call& op) { return total_of(op.inputs("X")); }},
      {"partial_sum", "partial_sum", "X -> Out", [](const Call& op) { return total_of(column_ranges(op)); }},
      {"partial_concat", "partial_concat", "X -> Out", [](const Call& op) { return concat(column_ranges(op), 1); }},
      {"cast", "cast", "X -> Out", lower_cast, "out_dtype|dtype"},
      {"dropout", "dropout", "X Seed dropout_prob -> Out", lower_dropout, "dropout_implementation|mode dropout_prob|p"},
      {"assign share_data", "assign share_data", "X -> Out", [](const Call& op) { return op.x(); }},
      {"increment", "increment", "X -> Out",
       [](const Call& op) { return op.x() + op.scalar("step", op.x().dtype(), 1); }, "step|value"},
      {"pow", "pow", "X factor|FactorTensor -> Out",
       [](const Call& op) { return binary(B::power, op.x(), op.scalar("factor", op.x().dtype(), 1)); }, "factor|y"},
      {"where", "where", "Condition X Y -> Out",
       [](const Call& op) { return select(op.input("Condition"), op.input("X"), op.input("Y")); }},
  };
}

}  // namespace sampan::formats::paddle
