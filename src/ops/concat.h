#pragma once

#include "graph/graph.h"

namespace sampan::ir {

/// Joins the operands along `axis`, which is not negative.
struct Concat {
  static constexpr std::string_view name = "concat";
  int axis;

  Attributes attributes() const { return {{"axis", axis}}; }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
  Value grad(const Backward& at) const;
};

Value concat(std::vector<Value> parts, int64_t axis);
/// Joins the parts along a new axis.
Value stack(std::vector<Value> parts, int64_t axis);

}  // namespace sampan::ir
