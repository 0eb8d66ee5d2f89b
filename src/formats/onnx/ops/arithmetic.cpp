// Functions of several operands, and casts.

#include "formats/onnx/call.h"
#include "formats/onnx/ops/helpers.h"
#include "ops/cast.h"
#include "ops/select.h"

namespace sampan::formats::onnx {
namespace {

using namespace ir;
using B = BinaryFunction;

OpMapping plain(std::string_view type, B function) {
  return {type, "A B", [=](const Call& op) { return binary(function, op.x(), op.input("B")); }};
}

OpMapping swapped(std::string_view type, B function) {
  return {type, "A B", [=](const Call& op) { return binary(function, op.input("B"), op.x()); }};
}

Value combine_all(B function, const Call& op) {
  Value total = op.x();
  for (const Value next : op.rest()) total = binary(function, total, next);
  return total;
}

OpMapping variadic(std::string_view type, B function) {
  return {type, "first ...", [=](const Call& op) { return combine_all(function, op); }};
}

/// The exponent may have any dtype; the result has the base's.
Value lower_pow(const Call& op) {
  const Value x = op.x();
  const Value y = op.input("Y");
  const DType common = is_float(x.dtype()) || x.dtype() == y.dtype() ? x.dtype()
                       : is_float(y.dtype())                         ? DType::float64
                                                                     : DType::int64;
  return cast(binary(B::power, cast(x, common), cast(y, common)), x.dtype());
}

Value lower_bit_shift(const Call& op) {
  require(op.has("direction"), "the attribute \"direction\" is missing");
  const bool is_left = op.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return binary(is_left ? B::shift_left : B::shift_right, op.x(), op.input("Y"));
}

}  // namespace

OpMappings arithmetic_ops() {
  return {
      plain("Add", B::add),
      plain("And", B::logical_and),
      plain("BitwiseAnd", B::bitwise_and),
      plain("BitwiseOr", B::bitwise_or),
      plain("BitwiseXor", B::bitwise_xor),
      plain("Div", B::divide),
      plain("Equal", B::equal),
      plain("Less", B::less),
      plain("LessOrEqual", B::less_equal),
      plain("Mul", B::multiply),
      plain("Or", B::logical_or),
      plain("Sub", B::subtract),
      plain("Xor", B::logical_xor),
      swapped("Greater", B::less),
      swapped("GreaterOrEqual", B::less_equal),
      variadic("Max", B::maximum),
      variadic("Min", B::minimum),
      variadic("Sum", B::add),
      {"BitShift", "X Y : direction", lower_bit_shift},
      {"Mean", "first ...",
       [](const Call& op) { return combine_all(B::add, op) / static_cast<double>(op.rest().size() + 1); }},
      {"Mod", "A B : fmod",
       [](const Call& op) { return binary(op.flag("fmod") ? B::remainder : B::modulo, op.x(), op.input("B")); }},
      {"Pow", "X Y", lower_pow},
      {"Where", "condition X Y", [](const Call& op) { return select(op.x(), op.input("X"), op.input("Y")); }},
      // Saturation and the rounding mode concern only 8-bit floats.
      {"Cast", "input : to saturate round_mode", [](const Call& op) { return stated_cast(op.x(), op.dtype("to")); }},
      {"CastLike", "input target_type : saturate round_mode",
       [](const Call& op) { return stated_cast(op.x(), op.input("target_type").dtype()); }},
  };
}

}  // namespace sampan::formats::onnx
