#pragma once

#include <utility>

#include "graph/graph.h"

namespace sampan::ir {

/// Axis i of the result is axis `order[i]` of the operand.
struct Transpose {
  static constexpr std::string_view name = "transpose";
  Axes order;

  Attributes attributes() const { return {{"order", order}}; }
  Type infer(Types operands) const {
    const Type& x = operands[0];
    require(is_permutation(order, x.rank()), order, " is not a permutation of the axes of ", x.shape);
    return {x.dtype, permuted(x.shape, order)};
  }
  void reference(Tensors operands, Tensor& out) const {
    copy_strided(out.shape(), size_of(out.dtype()), operands[0].bytes(),
                 permuted(row_major_strides(operands[0].shape()), order), out.bytes(), row_major_strides(out.shape()));
  }
  Value grad(const Backward& at) const { return emit(Transpose{inverse(order)}, {at.dy()}); }
};

inline Value transpose(Value x, Axes order) { return emit(Transpose{std::move(order)}, {x}); }

inline Value swap_axes(Value x, int64_t a, int64_t b) {
  Axes order = axis_range(0, x.rank());
  std::swap(order[normalize_axis(a, x.rank())], order[normalize_axis(b, x.rank())]);
  return transpose(x, std::move(order));
}

}  // namespace sampan::ir
