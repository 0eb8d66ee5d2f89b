#pragma once

#include "graph/graph.h"
#include "ops/functions.h"

namespace sampan::ir {

/// The int64 position of the first largest or smallest element along `axis`, which is not negative and gets size 1.
/// NaN wins.
struct ArgExtreme {
  Reduction extreme;  ///< max or min
  int axis;

  std::string_view name() const { return extreme == Reduction::max ? "arg_max" : "arg_min"; }
  Attributes attributes() const { return {{"axis", axis}}; }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
};

}  // namespace sampan::ir
