// Elementwise ops of several operands, and ops that pass one operand on.

#include "formats/paddle/call.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/reshape.h"
#include "ops/select.h"

namespace sampan::formats::paddle {
namespace {

using namespace ir;
using F = BinaryFunction;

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

Lowering elementwise(F function) {
  return [function](const Call& op) {
    op.refuse({"fuse_activation"});
    const auto [x, y] = aligned_operands(op);
    return binary(function, x, y);
  };
}

Lowering mirrored(F function) {
  return [function](const Call& op) {
    const auto [x, y] = aligned_operands(op);
    return binary(function, y, x);
  };
}

Value lower_scale(const Call& op) {
  const Value x = op.x();
  const Value factor = op.scalar("scale", x.dtype(), 1);
  const Value bias = op.scalar("bias", x.dtype(), 0);
  const auto scaled = [&](Value v) { return scalar_value(factor) == 1 ? v : v * factor; };
  if (scalar_value(bias) == 0) return scaled(x);
  return op.flag("bias_after_scale", true) ? scaled(x) + bias : scaled(x + bias);
}

Value lower_sum(const Call& op) {
  const std::vector<Value>& terms = op.inputs("X");
  require(!terms.empty(), "there is nothing to add");
  Value total = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) total = total + terms[i];
  return total;
}

Value lower_cast(const Call& op) {
  const std::optional<DType> to = op.dtype("out_dtype");
  if (!to) fail("the element type to cast to is missing");
  return cast(op.x(), *to);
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
      {"elementwise_add", "add", "X Y -> Out", elementwise(F::add)},
      {"elementwise_sub", "subtract", "X Y -> Out", elementwise(F::subtract)},
      {"elementwise_mul", "multiply", "X Y -> Out", elementwise(F::multiply)},
      {"elementwise_div", "divide", "X Y -> Out", elementwise(F::divide)},
      {"elementwise_floordiv", "floor_divide", "X Y -> Out", elementwise(F::floor_divide)},
      {"elementwise_mod", "remainder", "X Y -> Out", elementwise(F::modulo)},
      {"elementwise_pow", "elementwise_pow", "X Y -> Out", elementwise(F::power)},
      {"elementwise_max", "maximum", "X Y -> Out", elementwise(F::maximum)},
      {"elementwise_min", "minimum", "X Y -> Out", elementwise(F::minimum)},
      {"equal", "equal", "X Y -> Out", elementwise(F::equal)},
      {"not_equal", "not_equal", "X Y -> Out", elementwise(F::not_equal)},
      {"less_than", "less_than", "X Y -> Out", elementwise(F::less)},
      {"less_equal", "less_equal", "X Y -> Out", elementwise(F::less_equal)},
      {"greater_than", "greater_than", "X Y -> Out", mirrored(F::less)},
      {"greater_equal", "greater_equal", "X Y -> Out", mirrored(F::less_equal)},
      {"logical_and", "logical_and", "X Y -> Out", elementwise(F::logical_and)},
      {"logical_or", "logical_or", "X Y -> Out", elementwise(F::logical_or)},
      {"logical_xor", "logical_xor", "X Y -> Out", elementwise(F::logical_xor)},
      {"scale", "scale", "X scale|ScaleTensor bias -> Out", lower_scale},
      {"sum", "add_n", "X -> Out", lower_sum},
      {"cast", "cast", "X -> Out", lower_cast, "out_dtype|dtype"},
      {"dropout", "dropout", "X Seed dropout_prob -> Out", lower_dropout, "dropout_implementation|mode dropout_prob|p"},
      {"assign share_data", "assign share_data", "X -> Out", [](const Call& op) { return op.x(); }},
      {"increment", "increment", "X -> Out",
       [](const Call& op) { return op.x() + op.scalar("step", op.x().dtype(), 1); }, "step|value"},
      {"pow", "pow", "X factor|FactorTensor -> Out",
       [](const Call& op) { return binary(F::power, op.x(), op.scalar("factor", op.x().dtype(), 1)); }, "factor|y"},
      {"where", "where", "Condition X Y -> Out",
       [](const Call& op) { return select(op.input("Condition"), op.input("X"), op.input("Y")); }},
  };
}

}  // namespace sampan::formats::paddle
