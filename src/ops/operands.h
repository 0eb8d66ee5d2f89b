// Checks for ops that have many operands, each with a role of its own. `role` names the operand in errors.
#pragma once

#include "graph/type.h"

namespace sampan::ir {

inline void require_rank(const Type& x, size_t rank, std::string_view role) {
  require(x.rank() == rank, role, " must have rank ", rank, ", not shape ", x.shape);
}

inline void require_shape(const Type& x, const Dims& shape, std::string_view role) {
  bool fits = x.rank() == shape.size();
  for (size_t axis = 0; fits && axis < shape.size(); ++axis) fits = !differ(x.shape[axis], shape[axis]);
  require(fits, role, " must have shape ", shape, ", not ", x.shape);
}

inline void require_integers(const Type& x, const Dims& shape, std::string_view role) {
  require<DTypeError>(is_integer(x.dtype), role, " must be integers, not ", x.dtype);
  require_shape(x, shape, role);
}

/// Calls `work` with a zero of the C++ type of a float32 or float64 tensor.
template <class Work>
auto with_real_type(const Tensor& tensor, Work work) {
  return tensor.dtype() == DType::float64 ? work(double{}) : work(float{});
}

inline void require_real(const Type& x) {
  require<DTypeError>(x.dtype == DType::float32 || x.dtype == DType::float64, "takes float32 or float64, not ",
                      x.dtype);
}

}  // namespace sampan::ir
