#pragma once

#include "graph/graph.h"

namespace sampan::ir {

/// What lies beyond the ends of a b c.
enum class Border : std::uint8_t {
  constant,  ///< v v | a b c | v v
  reflect,   ///< c b | a b c | b a
  edge,      ///< a a | a b c | c c
  wrap,      ///< b c | a b c | a b
};

/// Extends each axis of operand 0 by the size lists in operand 1 (before) and operand 2 (after). A negative entry cuts
/// elements off, before anything is added. Operand 3 is the 0-D value of a constant border.
struct Pad {
  static constexpr std::string_view name = "pad";
  Border border = Border::constant;

  /// The input position of each output position along an axis, or -1 for the constant.
  Working<int64_t> sources(int64_t length, int64_t before, int64_t after) const;

  Attributes attributes() const;
  Use use(size_t operand) const { return operand == 1 || operand == 2 ? Use::sizes : Use::data; }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
};

/// Without a `value`, a constant border is zero.
Value pad(Value x, Value before, Value after, Border border = Border::constant, Value value = {});

}  // namespace sampan::ir
