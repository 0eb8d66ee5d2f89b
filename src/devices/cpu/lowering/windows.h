// Convolutions that the two-dimensional kernels cannot take as they are: over other numbers of axes, with weights that
// are only known in the run, or with too few channels to fill a vector.
#pragma once

#include "ops/conv.h"
#include "passes/rewriter.h"

namespace sampan::cpu {

/// The windows along one axis, as a view: the axis becomes their positions, followed by a new one for their taps.
struct Unfold {
  static constexpr std::string_view name = "unfold";
  int axis;
  int64_t taps;
  int64_t stride;
  int64_t dilation;

  /// The strides of a result of this shape, given those of the operand.
  Strides strides(Strides given, const Shape& shape) const;
  ir::Type infer(ir::Types operands) const;
  void reference(ir::Tensors operands, Tensor& out) const;
};

/// Adds up overlapping windows, as a transposed convolution does along one axis: [N, positions, taps, ...] becomes
/// [N, length, ...].
struct OverlapAdd {
  static constexpr std::string_view name = "overlap_add";
  ir::WindowAxis window;
  int64_t extra;

  /// For a position of the result, the indices `position * taps + tap` of its terms.
  template <class Visit>
  void for_each_term(int64_t output, int64_t positions, int64_t taps, Visit visit) const {
    const int64_t at = output + window.pad_before;
    const int64_t first = std::max<int64_t>(ceil_div(at - window.span(taps) + 1, window.stride), 0);
    for (int64_t position = first; position < positions && position * window.stride <= at; ++position) {
      const int64_t distance = at - position * window.stride;
      if (distance % window.dilation == 0) visit(position * taps + distance / window.dilation);
    }
  }
  ir::Type infer(ir::Types operands) const;
  void reference(ir::Tensors operands, Tensor& out) const;
};

/// A float32 Conv without bias, whose vectors run along its planes and not across its channels.
struct PlanarConv {
  static constexpr std::string_view name = "planar_conv";
  ir::Conv conv;

  bool is_product() const { return true; }
  ir::Type infer(ir::Types operands) const { return conv.infer(operands); }
  void reference(ir::Tensors operands, Tensor& out) const { conv.reference(operands, out); }
};

ir::Rule window_expansion();

}  // namespace sampan::cpu
