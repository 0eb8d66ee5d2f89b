#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "sampan/dtype.h"

namespace sampan {

using Shape = std::vector<std::int64_t>;

/// A row-major array. Copies of a Tensor share its elements; `clone` duplicates them.
class Tensor {
 public:
  /// An empty float32 vector.
  Tensor() = default;

  /// Allocates elements and leaves them uninitialised.
  Tensor(DType dtype, Shape shape);

  /// Wraps memory without copying it. The memory must outlive every copy of the tensor, unless `owner` keeps it alive.
  /// Sampan never writes to a tensor that it is given.
  static Tensor borrow(DType dtype, Shape shape, const void* data, const std::shared_ptr<const void>& owner = {});

  template <class T>
  static Tensor borrow(Shape shape, const T* data) {
    return borrow(dtype_of<T>, std::move(shape), data);
  }

  /// Copies `values`, which must fill the shape exactly.
  template <class T>
  static Tensor from(Shape shape, const std::vector<T>& values) {
    return borrow(Shape{static_cast<std::int64_t>(values.size())}, values.data()).reshaped(std::move(shape)).clone();
  }

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  std::size_t rank() const { return shape_.size(); }
  /// The number of elements.
  std::int64_t size() const { return size_; }
  std::size_t byte_size() const { return static_cast<std::size_t>(size_) * size_of(dtype_); }

  std::byte* bytes() { return data_.get(); }
  const std::byte* bytes() const { return data_.get(); }

  /// The elements. Throws DTypeError unless T is the tensor's type.
  template <class T>
  std::span<T> values() {
    require_dtype(dtype_of<T>);
    return {reinterpret_cast<T*>(bytes()), static_cast<std::size_t>(size_)};
  }
  template <class T>
  std::span<const T> values() const {
    require_dtype(dtype_of<T>);
    return {reinterpret_cast<const T*>(bytes()), static_cast<std::size_t>(size_)};
  }

  /// The same elements under another shape of equal size.
  Tensor reshaped(Shape shape) const;
  Tensor clone() const;

 private:
  void require_dtype(DType wanted) const;

  DType dtype_ = DType::float32;
  Shape shape_{0};
  std::int64_t size_ = 0;
  std::shared_ptr<std::byte> data_;
};

}  // namespace sampan
