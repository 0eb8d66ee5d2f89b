#pragma once

#include "graph/graph.h"

namespace sampan::ir {

/// exp(x) divided by its sum along `axis`, which is not negative.
struct Softmax {
  static constexpr std::string_view name = "softmax";
  int axis;

  Attributes attributes() const { return {{"axis", axis}}; }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
  Value grad(const Backward& at) const;
};

/// Its logarithm. Files and builders spell that out, and a device that has this op fuses it again.
struct LogSoftmax {
  static constexpr std::string_view name = "log_softmax";
  int axis;

  Attributes attributes() const { return {{"axis", axis}}; }
  Type infer(Types operands) const { return Softmax{axis}.infer(operands); }
  void reference(Tensors operands, Tensor& out) const;
};

inline Value softmax(Value x, int64_t axis = -1) { return emit(Softmax{normalize_axis(axis, x.rank())}, {x}); }

}  // namespace sampan::ir
