#pragma once

#include "graph/graph.h"

namespace sampan::ir {

/// Operand 1 where the bool operand 0 is true, else operand 2. All three broadcast.
struct Select {
  static constexpr std::string_view name = "select";

  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
  Value grad(const Backward& at) const;
};

inline Value select(Value condition, Value x, Value y) { return emit(Select{}, {condition, x, y}); }

}  // namespace sampan::ir
