// Reading and writing tensors of any dtype as double or int64_t, so that plain code is written once for all of them.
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
  load(from.dtype(), from.bytes() + offset * static_cast<int64_t>(size_of(from.dtype())), step, out);
}

/// Writes consecutive elements. Reals truncate towards zero (NaN to 0), and integers wrap around.
template <class Number>
void store(std::span<const Number> values, DType dtype, std::byte* to);

template <class Number>
void store(std::span<const Number> values, Tensor& to, int64_t offset = 0) {
  store(values, to.dtype(), to.bytes() + offset * size_of(to.dtype()));
}

template <class Number>
void store(const std::vector<Number>& values, Tensor& to) {
  store(std::span<const Number>(values), to);
}

template <class Number>
std::vector<Number> elements(const Tensor& tensor) {
  std::vector<Number> values(tensor.size());
  load(tensor, 0, 1, std::span(values));
  return values;
}

template <class Number>
Tensor make_tensor(DType dtype, Shape shape, const std::vector<Number>& values) {
  Tensor tensor(dtype, std::move(shape));
  require(tensor.size() == std::ssize(values), "shape ", tensor.shape(), " does not hold ", values.size(), " values");
  store(values, tensor);
  return tensor;
}

/// Calls `work` with a zero of the type in which `dtype` is computed: double for floats, otherwise int64_t.
template <class Work>
void with_number_type(DType dtype, Work work) {
  is_float(dtype) ? work(double{}) : work(int64_t{});
}

/// Converts every element of `from` into `to`, which has the same size.
void convert(const Tensor& from, Tensor& to);

/// `tensor` itself if it has that dtype, else a converted copy.
Tensor converted(const Tensor& tensor, DType dtype);

}  // namespace sampan
