#pragma once

#include "ops/reduce.h"

namespace sampan::ir {

/// Reduce for axes that are only known at run time. Operand 1 is a size list of distinct axes, which may be negative.
struct ReduceAlong {
  static constexpr std::string_view name = "reduce_along";
  Reduction reduction;
  ReducedAxes reduced;

  Attributes attributes() const;
  Use use(size_t operand) const { return operand == 1 ? Use::sizes : Use::data; }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
};

}  // namespace sampan::ir
