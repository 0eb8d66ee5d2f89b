#pragma once

#include "graph/graph.h"
#include "ops/folding_cost.h"
#include "ops/window.h"

namespace sampan::ir {

/// Convolves x [N, C, ...] with weights [M, C / groups, ...] and adds an optional bias [M].
struct Conv {
  static constexpr std::string_view name = "conv";
  Window window;
  int64_t groups = 1;

  bool is_product() const { return true; }
  Attributes attributes() const { return window.attributes({{"groups", groups}}); }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
  double extra_steps(Types operands, const Type& result) const {
    return all_for_each(operands[1], result) / static_cast<double>(std::max<int64_t>(result.dim(1).number(), 1));
  }
};

/// The transpose of Conv: x [N, C, ...], weights [C, M / groups, ...] and an optional bias [M]. The window's pads are
/// cut off the result, and `extra` positions are added at the end of each spatial axis.
struct ConvTranspose {
  static constexpr std::string_view name = "conv_transpose";
  Window window;
  int64_t groups = 1;
  Shape extra;

  bool is_product() const { return true; }
  Attributes attributes() const { return window.attributes({{"groups", groups}, {"extra", extra}}); }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
  double extra_steps(Types operands, const Type&) const { return all_for_each(operands[1], operands[0]); }
};

}  // namespace sampan::ir
