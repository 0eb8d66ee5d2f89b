#pragma once

#include "base/os/memory.h"
#include "base/shape.h"

namespace sampan {

/// An uninitialised tensor from `allocate_pages`. While a model loads, faults on small pages cost more than reading
/// does.
inline Tensor allocate_weights(DType dtype, const Shape& shape) {
  const std::shared_ptr<std::byte> memory = allocate_pages(element_count(shape) * size_of(dtype));
  return Tensor::borrow(dtype, shape, memory.get(), memory);
}

}  // namespace sampan
