#pragma once

#include "base/elements.h"
#include "graph/graph.h"

namespace sampan::ir {

/// Converts to another dtype. Floats round to nearest even; to integers they truncate; integers wrap around.
struct Cast {
  static constexpr std::string_view name = "cast";
  DType to;

  Attributes attributes() const { return {{"to", to}}; }
  Type infer(Types operands) const {
    Type type(to, operands[0].shape);
    if (type.is_size_list()) type.elements = operands[0].elements;
    return type;
  }
  void reference(Tensors operands, Tensor& out) const { convert(operands[0], out); }
  Value grad(const Backward& at) const { return emit(Cast{at.x().dtype()}, {at.dy()}); }
};

inline Value cast(Value x, DType to) { return x.dtype() == to ? x : emit(Cast{to}, {x}); }

}  // namespace sampan::ir
