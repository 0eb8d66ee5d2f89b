// Bounds for `extra_steps`, which keep constant folding from taking long. They count 8 steps where the reference keeps
// a number in a table.
#pragma once

#include <algorithm>

#include "graph/type.h"

namespace sampan::ir {

/// For an op whose every result may read all of an operand.
inline double all_for_each(const Type& operand, const Type& result) { return 8 * operand.volume() * result.volume(); }

/// For an op that changes the size of one axis after another.
inline double axis_by_axis(const Type& operand, const Type& result) {
  double largest = 8;
  for (size_t axis = 0; axis < result.rank(); ++axis)
    largest *= static_cast<double>(std::max({operand.shape[axis].number(), result.shape[axis].number(), int64_t{1}}));
  return largest;
}

}  // namespace sampan::ir
