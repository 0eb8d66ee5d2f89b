// Ordering and finding elements. NaN counts as larger than every number, and all positions are int64.
#pragma once

#include "graph/graph.h"

namespace sampan::ir {

enum class Direction : std::uint8_t { ascending, descending };

/// The positions of the first k elements when operand 0 is sorted along `axis`, which is not negative. Operand 1 is a
/// size list that holds k. Equal elements keep their order.
struct TopK {
  static constexpr std::string_view name = "top_k";
  int axis;
  Direction direction = Direction::descending;

  Attributes attributes() const { return {{"axis", axis}, {"descending", direction == Direction::descending}}; }
  Use use(size_t operand) const { return operand == 1 ? Use::sizes : Use::data; }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
};

struct Ranking {
  Value values;
  Value positions;
};

/// `k` is any one-element integer.
Ranking top_k(Value x, Value k, int64_t axis, Direction direction = Direction::descending);
Ranking sort(Value x, int64_t axis, Direction direction = Direction::ascending);

/// The coordinates of the elements that are not zero, as a matrix with a row for each, in row-major order.
struct NonZero {
  static constexpr std::string_view name = "non_zero";

  Type infer(Types operands) const;
  std::vector<Tensor> compute(Tensors operands) const;
};

inline Value non_zero(Value x) { return emit(NonZero{}, {x}); }

enum class Grouping : std::uint8_t {
  sorted,       ///< all equal ones form a group, and the groups ascend
  first_seen,   ///< the same groups, in the order in which they first occur
  consecutive,  ///< only equal neighbours form a group
};

/// Groups the slices of operand 0 along `axis`, which is not negative. The results are vectors: the first position of
/// each group, the group of each position, and the size of each group.
struct Unique {
  static constexpr std::string_view name = "unique";
  int axis = 0;
  Grouping grouping = Grouping::sorted;

  Attributes attributes() const;
  std::vector<Type> infer(Types operands) const;
  std::vector<Tensor> compute(Tensors operands) const;
};

struct Groups {
  Value values;
  Value first;
  Value inverse;
  Value counts;
};

Groups unique(Value x, int64_t axis, Grouping grouping = Grouping::sorted);

}  // namespace sampan::ir
