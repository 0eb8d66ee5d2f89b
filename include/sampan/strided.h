// Layout is strides: transposes, slices, broadcasts and most reshapes only make another view of the same memory.
// Sampan's own devices use this, and so may a plug-in. Header-only. Offsets and strides count elements.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

namespace sampan {

using Shape = std::vector<std::int64_t>;
/// Steps between neighbours along each axis.
using Strides = std::vector<std::int64_t>;
/// A list of axes. As a permutation, entry i names the source of axis i. As a layout, it goes from the outermost axis
/// in memory to the innermost.
using Axes = std::vector<int>;

inline Axes row_major(std::size_t rank) {
  Axes order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

/// [N, C, ...] with the channels innermost.
inline Axes channels_last(std::size_t rank) {
  Axes order = row_major(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

inline Axes inverse(const Axes& order) {
  Axes back(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) back[order[i]] = static_cast<int>(i);
  return back;
}

template <class T>
std::vector<T> permuted(const std::vector<T>& items, const Axes& order) {
  std::vector<T> result;
  result.reserve(order.size());
  for (const int axis : order) result.push_back(items[axis]);
  return result;
}

inline Strides dense_strides(const Shape& shape, const Axes& order) {
  Strides strides(shape.size());
  std::int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = stride;
    stride *= std::max<std::int64_t>(shape[*axis], 1);
  }
  return strides;
}

/// The strides with which an array of shape `from` is read when it is broadcast to `rank` axes.
template <class List>
List broadcast_strides(const List& from, const List& strides, std::size_t rank) {
  List result(rank);
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != 1) result[rank - from.size() + axis] = strides[axis];
  }
  return result;
}

/// Drops axes of size 1 and merges neighbours that every array can walk as one.
inline void merge_axes(Shape& shape, std::span<Strides> strides) {
  std::size_t kept = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t size = shape[axis];
    if (size == 1) continue;
    const auto continues = [&](const Strides& s) { return s[kept - 1] == s[axis] * size; };
    if (kept > 0 && std::all_of(strides.begin(), strides.end(), continues)) {
      shape[kept - 1] *= size;
    } else {
      shape[kept++] = size;
    }
    for (Strides& s : strides) s[kept - 1] = s[axis];
  }
  shape.resize(kept);
  for (Strides& s : strides) s.resize(kept);
}

/// The base of a `View`, which adds where the memory is. Each function that makes a view carries that over.
template <class View, class List = Shape>
struct Strided {  // NOLINT(bugprone-crtp-constructor-accessibility): views are aggregates
  std::int64_t offset = 0;
  List shape = {};
  List strides = {};

  std::size_t rank() const { return shape.size(); }
  std::int64_t count() const {
    return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, [](auto a, auto b) { return a * b; });
  }

  /// Whether neighbours along the axis are neighbours in memory.
  bool is_contiguous_along(std::size_t axis) const { return shape[axis] == 1 || strides[axis] == 1; }
  /// Whether the elements lie without gaps in this order.
  bool is_dense(const Axes& order) const {
    std::int64_t stride = 1;
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
      if (shape[*axis] != 1 && strides[*axis] != stride) return false;
      stride *= shape[*axis];
    }
    return true;
  }
  /// The axes from outermost to innermost. Those along which nothing changes keep their place in `preferred`.
  Axes order_near(Axes preferred) const {
    const auto matters = [&](int axis) { return shape[axis] != 1 && strides[axis] != 0; };
    for (auto outer = preferred.begin(); outer != preferred.end(); ++outer) {
      for (auto inner = outer + 1; inner != preferred.end() && matters(*outer); ++inner) {
        if (matters(*inner) && std::abs(strides[*inner]) > std::abs(strides[*outer])) std::iter_swap(outer, inner);
      }
    }
    return preferred;
  }

  /// Axis i of the result is axis `order[i]`. An axis that is left out stays at position 0.
  View permuted(const Axes& order) const {
    return restrided(sampan::permuted(shape, order), sampan::permuted(strides, order));
  }
  View sliced(std::size_t axis, std::int64_t start, std::int64_t length, std::int64_t step = 1) const {
    View part = restrided(shape, strides);
    if (length > 0) part.offset += start * strides[axis];
    if (length > 1) part.strides[axis] *= step;
    part.shape[axis] = length;
    return part;
  }
  /// With a new axis along which nothing changes.
  View widened(std::size_t axis, std::int64_t size = 1) const {
    View wider = restrided(shape, strides);
    wider.shape.insert(wider.shape.begin() + axis, size);
    wider.strides.insert(wider.strides.begin() + axis, 0);
    return wider;
  }
  View broadcast_to(const List& larger) const {
    return restrided(larger, larger == shape ? strides : broadcast_strides(shape, strides, larger.size()));
  }
  /// The same elements in row-major order under another shape, if strides can express that.
  std::optional<View> reshaped(const Shape& other) const {
    Shape runs = shape;
    Strides run_strides = strides;
    merge_axes(runs, std::span(&run_strides, 1));
    // Each run of evenly spaced elements must be split exactly by the new axes, from the innermost on.
    View view = restrided(other, Strides(other.size(), 1));
    std::int64_t covered = 1;
    for (std::size_t axis = other.size(); axis-- > 0 && !runs.empty();) {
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

  /// The same memory from the same offset on, under other axes.
  View restrided(List new_shape, List new_strides) const {
    View view = static_cast<const View&>(*this);
    view.shape = std::move(new_shape);
    view.strides = std::move(new_strides);
    return view;
  }
};

}  // namespace sampan
