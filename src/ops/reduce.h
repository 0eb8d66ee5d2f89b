#pragma once

#include "graph/graph.h"
#include "ops/functions.h"

namespace sampan::ir {

/// Reduces `axes`, which are sorted and not negative, to size 1. Max and min keep NaN.
struct Reduce {
  Reduction reduction;
  Axes axes;

  std::string_view name() const;
  Attributes attributes() const { return {{"axes", axes}}; }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
  Value grad(const Backward& at) const;
};

enum class ReducedAxes : std::uint8_t { kept, dropped };

/// `axes` may be negative and in any order.
Value reduce(Reduction reduction, Value x, Axes axes, ReducedAxes reduced = ReducedAxes::kept);
inline Value sum(Value x, Axes axes) { return reduce(Reduction::sum, x, std::move(axes)); }
inline Value mean(Value x, Axes axes) { return reduce(Reduction::mean, x, std::move(axes)); }
/// Undoes a broadcast: sums `x` to the shape of `like`, which broadcasts to it. None stays none.
Value sum_like(Value x, Value like);

}  // namespace sampan::ir
