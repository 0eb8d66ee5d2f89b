#pragma once

#include "graph/graph.h"
#include "ops/folding_cost.h"

namespace sampan::ir {

enum class Interpolation : std::uint8_t {
  nearest_below,  ///< the input position at or below the mapped one
  nearest,        ///< the closest input position; a half rounds up
  linear,
  nearest_half_down,  ///< the closest input position; a half rounds down
  nearest_above,      ///< the input position at or above the mapped one
};

/// Where output position i lies in the input, given the ratio r of input to output. A lone output lies at 0.
enum class Mapping : std::uint8_t {
  from_origin,    ///< i r
  half_pixel,     ///< (i + 1/2) r - 1/2
  align_corners,  ///< i (input - 1) / (output - 1)
};

/// Resizes the spatial axes of [N, C, ...] to the size list in operand 1. An optional operand 2 holds a float32 scale
/// for each of them, whose inverse then serves as the ratio, unless no size changes. Without it, nearest positions are
/// exact.
struct Resize {
  static constexpr std::string_view name = "resize";
  Interpolation interpolation;
  Mapping mapping;
  bool centres_lone_output = false;  ///< a lone output lies where the mapping puts it, not at 0
  /// Nearest positions are divided by a scale, not multiplied by its inverse. The two round differently at ties.
  bool divides_by_scale = false;

  /// An output position is `(1 - weight) * x[below] + weight * x[above]`.
  struct Tap {
    int64_t below;
    int64_t above;
    float weight;
  };
  /// The taps of one of the spatial axes, whose sizes these are. `scales` is operand 2, if there is one.
  std::vector<Tap> taps(size_t axis, const Shape& inputs, const Shape& outputs,
                        const std::optional<Tensor>& scales) const;

  Attributes attributes() const;
  Use use(size_t operand) const { return operand > 0 ? Use::sizes : Use::data; }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
  double extra_steps(Types operands, const Type& result) const { return axis_by_axis(operands[0], result); }
};

}  // namespace sampan::ir
