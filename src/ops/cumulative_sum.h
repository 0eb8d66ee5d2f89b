#pragma once

#include "graph/graph.h"

namespace sampan::ir {

/// The running sums of operand 0 along the axis in operand 1, a 0-D integer that may be negative.
struct CumulativeSum {
  static constexpr std::string_view name = "cumulative_sum";
  bool exclusive = false;  ///< an element is left out of its own sum
  bool reverse = false;    ///< the sums run from the end

  Attributes attributes() const { return {{"exclusive", exclusive}, {"reverse", reverse}}; }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
};

}  // namespace sampan::ir
