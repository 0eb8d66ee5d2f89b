#pragma once

#include "graph/graph.h"

namespace sampan::ir {

/// Normalises operand 0 over the axes from `axis` on, then multiplies by operand 1 and adds operand 2. Those two are
/// vectors with one entry for each normalised element.
struct LayerNorm {
  static constexpr std::string_view name = "layer_norm";
  int axis;
  double epsilon;

  Attributes attributes() const { return {{"axis", axis}, {"epsilon", epsilon}}; }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
  Value grad(const Backward& at) const;
};

/// `gain` and `bias` may each be none, or have any shape with the right number of elements.
Value layer_norm(Value x, Value gain, Value bias, int64_t axis = -1, double epsilon = 1e-5);

}  // namespace sampan::ir
