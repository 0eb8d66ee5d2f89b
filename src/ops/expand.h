#pragma once

#include "graph/graph.h"

namespace sampan::ir {

/// Broadcasts operand 0 against the shape in the size list of operand 1.
struct Expand {
  static constexpr std::string_view name = "expand";

  Use use(size_t operand) const { return operand == 1 ? Use::sizes : Use::data; }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
  Value grad(const Backward& at) const;
};

inline Value expand(Value x, Value shape) { return emit(Expand{}, {x, shape}); }

}  // namespace sampan::ir
