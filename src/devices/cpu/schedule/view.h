// Where a value's elements lie. Transposes, slices, broadcasts and most reshapes only make a new View.
#pragma once

#include <optional>

#include "base/shape.h"

namespace sampan::cpu {

struct View {
  size_t buffer = 0;
  int64_t offset = 0;  ///< in elements, like the strides
  DType dtype = DType::float32;
  Shape shape;
  Strides strides;

  size_t rank() const { return shape.size(); }
  int64_t count() const { return element_count(shape); }
  int64_t element_size() const { return static_cast<int64_t>(size_of(dtype)); }

  /// Whether neighbours along the axis are neighbours in memory.
  bool is_contiguous_along(size_t axis) const { return shape[axis] == 1 || strides[axis] == 1; }
  /// Whether the elements lie without gaps, with the axes from outermost to innermost as in `order`.
  bool is_dense(const Axes& order) const;
  /// Whether it is [N, C, H, W] with each pixel's channels together.
  bool is_image() const { return rank() == 4 && is_contiguous_along(1); }
  /// The axes from outermost to innermost. Those of size 1 stay as near to row-major or channels-last as they can.
  Axes order() const;

  View permuted(const Axes& order) const;
  View broadcast_to(const Shape& larger) const;
  View part(size_t axis, Range range) const;
  /// The same elements in row-major order under another shape, if strides can express that.
  std::optional<View> reshaped(const Shape& other) const;
};

inline Axes row_major(size_t rank) { return axis_range(0, rank); }
inline const Axes& channels_last() {
  static const Axes order{0, 2, 3, 1};
  return order;
}

/// The offset of the element with this row-major index.
inline int64_t offset_of(int64_t index, const Shape& shape, const Strides& strides) {
  int64_t offset = 0;
  for (size_t axis = shape.size(); axis-- > 1; index /= shape[axis]) offset += index % shape[axis] * strides[axis];
  return shape.empty() ? 0 : offset + index * strides[0];
}

Strides dense_strides(const Shape& shape, const Axes& order);

}  // namespace sampan::cpu
