#pragma once

#include "graph/graph.h"
#include "ops/folding_cost.h"

namespace sampan::ir {

/// Resizing in full generality, one axis after another; Resize is the fast special case. Operand 1 is a size list with
/// the new size of each of `axes`. Operand 2 has a float32 scale for each, or is empty if the sizes give the scales.
/// Operand 3 is empty, except for a `region`: then it has the float32 starts and then the ends, as shares of the input.
/// Scales that change no size count as 1.
struct Resample {
  static constexpr std::string_view name = "resample";

  enum class Filter : std::uint8_t { nearest, linear, cubic };
  /// Where output position i lies in the input.
  enum class Grid : std::uint8_t {
    half_pixel,               ///< (i + 1/2) / scale - 1/2
    half_pixel_centred,       ///< the same, shifted so that rounding the size down cuts both ends alike
    half_pixel_unless_alone,  ///< as half_pixel, but a lone output lies at 0
    align_corners,            ///< the ends of the output lie on those of the input
    from_origin,              ///< i / scale
    region,                   ///< the ends of the output lie on those of the region
    half_pixel_or_edge,       ///< as half_pixel, but a lone output lies at -1/2
  };
  /// How `nearest` picks.
  enum class Rounding : std::uint8_t { half_down, half_up, down, up };

  Axes axes;
  Filter filter = Filter::nearest;
  Grid grid = Grid::half_pixel;
  Rounding rounding = Rounding::half_down;
  double cubic_slope = -0.75;     ///< of the cubic filter at distance 1
  bool antialias = false;         ///< shrinking widens the filter
  bool excludes_outside = false;  ///< taps beyond the input get no weight, instead of repeating its edge
  double outside = 0;             ///< the result where a region leaves the input

  /// The input position that `nearest` picks for output `i`, on any grid but a region. With a `scale` of 0 the sizes
  /// give it, exactly. A scale is a rounded number itself, and is divided by in float32, as ONNX Runtime does.
  int64_t nearest(int64_t i, int64_t input, int64_t output, float scale) const;

  Attributes attributes() const;
  Use use(size_t operand) const { return operand == 1 ? Use::sizes : Use::data; }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
  double extra_steps(Types operands, const Type& result) const { return axis_by_axis(operands[0], result); }
};

}  // namespace sampan::ir
