// Reading and writing tensors of any dtype as double or int64_t, so that plain code is written once for all of them.
// What takes a Tensor passes checkpoints.
#pragma once

#include <span>
#include <vector>

#include "base/shape.h"
#include "sampan/tensor.h"

namespace sampan {

/// Fills `out` from every `step`-th element at `from`. Number is double or int64_t.
template <class Number>
void load(DType dtype, const std::byte* from, int64_t step, std::span<Number> out);

template <class Number>
void load(const Tensor& from, int64_t offset, int64_t step, std::span<Number> out) {
  const auto size = static_cast<int64_t>(size_of(from.dtype()));
  in_parts(std::ssize(out), [&](int64_t first, int64_t count) {
    load(from.dtype(), from.bytes() + (offset + first * step) * size, step, out.subspan(first, count));
  });
}

/// Writes consecutive elements. Reals truncate towards zero (NaN to 0), and integers wrap around.
template <class Number>
void store(std::span<const Number> values, DType dtype, std::byte* to);

template <class Number>
void store(std::span<const Number> values, Tensor& to, int64_t offset = 0) {
  in_parts(std::ssize(values), [&](int64_t first, int64_t count) {
    store(values.subspan(first, count), to.dtype(), to.bytes() + (offset + first) * size_of(to.dtype()));
  });
}

template <class Number, class Allocator>
void store(const std::vector<Number, Allocator>& values, Tensor& to) {
  store(std::span<const Number>(values), to);
}

template <class Number>
std::vector<Number> elements(const Tensor& tensor) {
  std::vector<Number> values(tensor.size());
  load(tensor, 0, 1, std::span(values));
  return values;
}

/// The same for an op's data, which may be large.
template <class Number>
Working<Number> working_copy(const Tensor& tensor) {
  Working<Number> values = filled<Number>(tensor.size());
  load(tensor, 0, 1, std::span(values));
  return values;
}

template <class Number, class Allocator = std::allocator<Number>>
Tensor make_tensor(DType dtype, Shape shape, const std::vector<Number, Allocator>& values) {
  Tensor tensor(dtype, std::move(shape));
  require(tensor.size() == std::ssize(values), "shape ", tensor.shape(), " does not hold ", values.size(), " values");
  store(values, tensor);
  return tensor;
}

/// A copy of `values` in their own dtype.
template <class T>
Tensor tensor_of(Shape shape, const Working<T>& values) {
  Tensor tensor = Tensor(dtype_of<T>, {std::ssize(values)}).reshaped(std::move(shape));
  copy_bytes(reinterpret_cast<const std::byte*>(values.data()), tensor.byte_size(), tensor.bytes());
  return tensor;
}

/// Calls `work` with a zero of the type in which `dtype` is computed: double for floats, otherwise int64_t.
template <class Work>
void with_number_type(DType dtype, Work work) {
  is_float(dtype) ? work(double{}) : work(int64_t{});
}

/// Fills `to` from `from`, which has the same size. On the way, `change` is given the numbers, a short span at a time.
template <class Change>
void map_elements(const Tensor& from, Tensor& to, Change change) {
  with_number_type(from.dtype(), [&]<class Number>(Number) {
    constexpr int64_t chunk = 256;
    std::array<Number, chunk> buffer{};
    for (int64_t done = 0; done < from.size(); done += chunk) {
      const std::span<Number> part(buffer.data(), std::min(chunk, from.size() - done));
      load(from, done, 1, part);
      change(part);
      store<Number>(part, to, done);
    }
  });
}

/// Converts every element of `from` into `to`, which has the same size.
void convert(const Tensor& from, Tensor& to);

/// `tensor` itself if it has that dtype, else a converted copy.
Tensor converted(const Tensor& tensor, DType dtype);

}  // namespace sampan
