#include "sampan/tensor.h"

#include <algorithm>

#include "base/os/memory.h"
#include "base/shape.h"

namespace sampan {

Tensor::Tensor(DType dtype, Shape shape)
    : dtype_(dtype), shape_(std::move(shape)), size_(element_count(shape_)), data_(allocate(byte_size())) {}

Tensor Tensor::borrow(DType dtype, Shape shape, const void* data, const std::shared_ptr<const void>& owner) {
  Tensor tensor;
  tensor.dtype_ = dtype;
  tensor.size_ = element_count(shape);
  tensor.shape_ = std::move(shape);
  require(data != nullptr || tensor.size_ == 0, "a tensor of shape ", tensor.shape_, " was given no data");
  tensor.data_ = {owner, static_cast<std::byte*>(const_cast<void*>(data))};
  return tensor;
}

Tensor Tensor::reshaped(Shape shape) const {
  require(element_count(shape) == size_, "shape ", shape, " does not hold ", size_, " elements");
  Tensor tensor = *this;
  tensor.shape_ = std::move(shape);
  return tensor;
}

Tensor Tensor::clone() const {
  Tensor copy(dtype_, shape_);
  std::copy_n(bytes(), byte_size(), copy.bytes());
  return copy;
}

void Tensor::require_dtype(DType wanted) const {
  require<DTypeError>(dtype_ == wanted, "the tensor holds ", dtype_, ", not ", wanted);
}

}  // namespace sampan
