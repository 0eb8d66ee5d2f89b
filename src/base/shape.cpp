#include "base/shape.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace sampan {
namespace {

template <size_t Bytes>
void copy_run(const std::byte* from, int64_t from_step, std::byte* to, int64_t to_step, int64_t length) {
  constexpr auto size = static_cast<int64_t>(Bytes);
  for (int64_t i = 0; i < length; ++i) std::memcpy(to + i * to_step * size, from + i * from_step * size, Bytes);
}

}  // namespace

int64_t element_count(std::span<const int64_t> shape) {
  // Zeros are left out of the checked product, so that the strides of an empty array cannot overflow either.
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    require(size >= 0, "shape ", shape, " has a negative size");
    empty = empty || size == 0;
    count = checked_multiply(count, std::max<int64_t>(size, 1));
  }
  require(count <= max_elements, "shape ", shape, " is too large");
  return empty ? 0 : count;
}

Strides row_major_strides(const Shape& shape) {
  Strides strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

int normalize_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  require(axis >= -count && axis < count, "axis ", axis, " is out of range for rank ", rank);
  return static_cast<int>(axis < 0 ? axis + count : axis);
}

Axes axis_range(size_t begin, size_t end) {
  Axes axes(end > begin ? end - begin : 0);
  std::iota(axes.begin(), axes.end(), static_cast<int>(begin));
  return axes;
}

bool is_permutation(const Axes& order, size_t rank) {
  if (order.size() != rank) return false;
  for (int axis = 0; axis < static_cast<int>(rank); ++axis) {
    if (std::find(order.begin(), order.end(), axis) == order.end()) return false;
  }
  return true;
}

bool is_identity(const Axes& order) { return std::is_sorted(order.begin(), order.end()); }

Around::Around(const Shape& shape, size_t axis)
    : outer(element_count(std::span(shape).first(axis))),
      length(shape[axis]),
      inner(element_count(std::span(shape).subspan(axis + 1))) {}

bool next_index(std::span<int64_t> index, std::span<const int64_t> shape) {
  for (size_t axis = index.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

void copy_strided(const Shape& shape, size_t element_size, const std::byte* from, const Strides& from_strides,
                  std::byte* to, const Strides& to_strides) {
  const auto size = static_cast<int64_t>(element_size);
  const auto copy = size == 1 ? copy_run<1> : size == 2 ? copy_run<2> : size == 4 ? copy_run<4> : copy_run<8>;
  for_each_run<2>(shape, {from_strides, to_strides}, [&](auto offsets, auto steps, int64_t length) {
    if (steps[0] == 1 && steps[1] == 1) {
      std::memcpy(to + offsets[1] * size, from + offsets[0] * size, length * size);
    } else {
      copy(from + offsets[0] * size, steps[0], to + offsets[1] * size, steps[1], length);
    }
  });
}

Tensor transposed(const Tensor& x, const Axes& order) {
  Tensor y(x.dtype(), permuted(x.shape(), order));
  copy_strided(y.shape(), size_of(x.dtype()), x.bytes(), permuted(row_major_strides(x.shape()), order), y.bytes(),
               row_major_strides(y.shape()));
  return y;
}

}  // namespace sampan
