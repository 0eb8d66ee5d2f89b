#pragma once

#include "graph/graph.h"

namespace sampan::ir {

/// The vector start, start + step, ... that stops short of end. The three operands are 0-D and have its dtype.
struct Arange {
  static constexpr std::string_view name = "arange";

  Use use(size_t) const { return Use::sizes; }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
};

inline Value arange(Value start, Value end, Value step) { return emit(Arange{}, {start, end, step}); }
/// The int64 vector 0, 1, ... of `count` elements, which is any one-element integer.
Value arange(Value count);
/// The int64 positions along an axis of `x`, shaped to broadcast against it.
Value positions_along(Value x, int64_t axis);

}  // namespace sampan::ir
