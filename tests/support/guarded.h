#pragma once

#include "sampan/tensor.h"

namespace sampan::test {

/// A tensor that ends at an inaccessible page, or starts after one, so that a stray access faults. Every byte is 0xFF,
/// which is NaN in each float type.
Tensor guarded_tensor(DType dtype, Shape shape, bool at_start = false);

}  // namespace sampan::test
