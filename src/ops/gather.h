#pragma once

#include "graph/graph.h"

namespace sampan::ir {

/// What a negative index means.
enum class Negative : std::uint8_t { from_end, refused };

/// Picks from operand 0 along `axis`, which is not negative, by the integers in operand 1, whose axes take its place.
/// An index out of range is an error.
struct Gather {
  static constexpr std::string_view name = "gather";
  int axis;
  Negative negative = Negative::from_end;

  /// The position that `index` stands for on an axis of this length.
  int64_t position(int64_t index, int64_t length) const;

  Attributes attributes() const { return {{"axis", axis}, {"from_end", negative == Negative::from_end}}; }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
};

inline Value gather(Value x, Value indices, int64_t axis, Negative negative = Negative::from_end) {
  return emit(Gather{normalize_axis(axis, x.rank()), negative}, {x, indices});
}

}  // namespace sampan::ir
