// Where a value's elements lie.
#pragma once

#include "base/shape.h"

namespace sampan::cpu {

using sampan::channels_last;
inline const Axes& channels_last() {
  static const Axes order = channels_last(4);
  return order;
}

struct View : Strided<View> {
  View() = default;
  View(size_t buffer, int64_t offset, DType dtype, Shape shape, Strides strides)
      : Strided{offset, std::move(shape), std::move(strides)}, buffer(buffer), dtype(dtype) {}

  int64_t element_size() const { return static_cast<int64_t>(size_of(dtype)); }
  /// Whether it is [N, C, H, W] with each pixel's channels together.
  bool is_image() const { return rank() == 4 && is_contiguous_along(1); }
  Axes order() const { return order_near(is_image() ? channels_last() : row_major(rank())); }
  View part(size_t axis, Range range) const { return sliced(axis, range.begin, range.size()); }

  size_t buffer = 0;
  DType dtype = DType::float32;
};

/// The offset of the element with this row-major index.
inline int64_t offset_of(int64_t index, const Shape& shape, const Strides& strides) {
  int64_t offset = 0;
  for (size_t axis = shape.size(); axis-- > 1; index /= shape[axis]) offset += index % shape[axis] * strides[axis];
  return shape.empty() ? 0 : offset + index * strides[0];
}

}  // namespace sampan::cpu
