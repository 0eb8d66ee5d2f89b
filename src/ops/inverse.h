#pragma once

#include "graph/graph.h"

namespace sampan::ir {

/// The inverse of each square matrix in the last two axes. A singular one is an error.
struct Inverse {
  static constexpr std::string_view name = "inverse";

  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
  double extra_steps(Types, const Type& result) const {
    return 2 * result.volume() * static_cast<double>(result.dim(-1).number());
  }
};

}  // namespace sampan::ir
