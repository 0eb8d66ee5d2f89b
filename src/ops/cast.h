#pragma once

#include "base/elements.h"
#include "graph/graph.h"

namespace sampan::ir {

/// Converts to another dtype. Floats round to nearest even; to integers they truncate; integers wrap around.
struct Cast {
  static constexpr std::string_view name = "cast";
  DType to;
  /// An op's expansion made it, to or from float16, and the model did not ask for it. `widen_float16` removes these.
  bool is_implied = false;

  Attributes attributes() const { return {{"to", to}}; }
  Type infer(Types operands) const {
    Type type(to, operands[0].shape);
    if (type.is_size_list()) type.elements = operands[0].elements;
    return type;
  }
  void reference(Tensors operands, Tensor& out) const { convert(operands[0], out); }
  Value grad(const Backward& at) const { return emit(Cast{at.x().dtype()}, {at.dy()}); }
};

/// A cast that the model itself holds.
inline Value stated_cast(Value x, DType to) { return x.dtype() == to ? x : emit(Cast{to}, {x}); }

/// A cast that only makes dtypes fit. It rounds nothing to float16.
inline Value cast(Value x, DType to) {
  if (x.dtype() == to) return x;
  if (to == DType::float16 && x.is_constant()) return x.graph().constant(converted(x.tensor(), DType::float32), to);
  return emit(Cast{to, to == DType::float16 || x.dtype() == DType::float16}, {x});
}

}  // namespace sampan::ir
