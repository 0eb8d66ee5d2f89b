#pragma once

#include "sampan/strided.h"

namespace sampan::cuda {

using Sizes = Shape;

inline int64_t product(const Sizes& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, [](int64_t a, int64_t b) { return a * b; });
}

struct View : Strided<View> {
  size_t buffer = 0;

  /// All of a buffer.
  static View dense(size_t buffer, const Sizes& shape, const Axes& order) {
    return {{0, shape, dense_strides(shape, order)}, buffer};
  }
  bool is_row_major() const { return is_dense(row_major(rank())); }
  Axes memory_order() const { return order_near(row_major(rank())); }
};

/// `from` and `to` are two arrangements of all of one buffer, and `view` has the shape of `from`. The result has the
/// shape of `to`, and pairs each element of the buffer with the same element of `view` as before.
inline std::optional<View> rearranged(const View& view, const View& from, const View& to) {
  const Axes order = to.memory_order();
  const std::optional<View> result = view.permuted(from.memory_order()).reshaped(permuted(to.shape, order));
  return result ? std::optional(result->permuted(inverse(order))) : std::nullopt;
}

/// Gives views of one shape as few axes as they allow, in the order in which the first lies in memory.
inline void simplify(const std::vector<View*>& views) {
  const Axes order = views[0]->memory_order();
  Sizes shape = permuted(views[0]->shape, order);
  std::vector<Strides> strides;
  for (const View* view : views) strides.push_back(permuted(view->strides, order));
  merge_axes(shape, strides);
  for (size_t i = 0; i < views.size(); ++i) *views[i] = views[i]->restrided(shape, strides[i]);
}

}  // namespace sampan::cuda
