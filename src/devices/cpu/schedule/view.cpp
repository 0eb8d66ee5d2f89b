#include "devices/cpu/schedule/view.h"

#include <algorithm>

namespace sampan::cpu {

Strides dense_strides(const Shape& shape, const Axes& order) {
  Strides strides(shape.size());
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = stride;
    stride *= shape[*axis];
  }
  return strides;
}

bool View::is_dense(const Axes& order) const {
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (shape[*axis] != 1 && strides[*axis] != stride) return false;
    stride *= shape[*axis];
  }
  return true;
}

Axes View::order() const {
  Axes result = is_image() ? channels_last() : row_major(rank());
  const auto matters = [&](int axis) { return shape[axis] != 1 && strides[axis] != 0; };
  for (size_t i = 0; i < result.size(); ++i) {
    for (size_t j = i + 1; j < result.size() && matters(result[i]); ++j) {
      if (matters(result[j]) && std::abs(strides[result[j]]) > std::abs(strides[result[i]]))
        std::swap(result[i], result[j]);
    }
  }
  return result;
}

View View::permuted(const Axes& order) const {
  return {buffer, offset, dtype, sampan::permuted(shape, order), sampan::permuted(strides, order)};
}

View View::broadcast_to(const Shape& larger) const {
  return larger == shape ? *this
                         : View{buffer, offset, dtype, larger, broadcast_strides(shape, strides, larger.size())};
}

View View::part(size_t axis, Range range) const {
  View narrower = *this;
  narrower.offset += range.begin * strides[axis];
  narrower.shape[axis] = range.size();
  return narrower;
}

std::optional<View> View::reshaped(const Shape& other) const {
  Shape runs = shape;
  Strides run_strides = strides;
  merge_axes(runs, std::span(&run_strides, 1));
  // Each run of evenly spaced elements must be split exactly by the new axes, from the innermost on.
  View view{buffer, offset, dtype, other, Strides(other.size(), 1)};
  int64_t covered = 1;
  for (size_t axis = other.size(); axis-- > 0 && !runs.empty();) {
    view.strides[axis] = run_strides.back() * covered;
    covered *= other[axis];
    if (covered > runs.back()) return std::nullopt;
    if (covered < runs.back()) continue;
    runs.pop_back();
    run_strides.pop_back();
    covered = 1;
  }
  return view;
}

}  // namespace sampan::cpu
