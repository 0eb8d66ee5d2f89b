// The tensors that pass between the steps of a run.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "sampan/tensor.h"

namespace sampan {

/// Either borrows a tensor, or shares one whose elements no other Tensor holds.
using SharedTensor = std::shared_ptr<Tensor>;

inline SharedTensor borrowed(const Tensor& tensor) { return {SharedTensor(), const_cast<Tensor*>(&tensor)}; }
/// Whether nothing else can see the elements, so that they may be overwritten or given away.
inline bool is_exclusive(const SharedTensor& tensor) { return tensor.use_count() == 1; }

/// Inside a loop, hands released tensors out again, so that iterations of unchanged shapes allocate nothing.
class TensorPool {
 public:
  /// With uninitialised elements.
  SharedTensor acquire(DType dtype, std::span<const std::int64_t> shape);
  /// No other Tensor may hold the elements.
  SharedTensor adopt(Tensor tensor);
  /// Leaves `tensor` null.
  void release(SharedTensor& tensor);
  /// Replaces `tensor` with a copy unless it is exclusive.
  void make_exclusive(SharedTensor& tensor);
  /// Releases `tensor`, and returns it as one that shares nothing.
  Tensor take(SharedTensor& tensor);

  void enter_loop() { ++loop_depth_; }
  void leave_loop();
  /// For when shapes change.
  void drop_spares();

 private:
  void retire(SharedTensor tensor);

  int loop_depth_ = 0;
  std::size_t demand_ = 0;  ///< how many spares are worth keeping: the requests that found none
  std::vector<SharedTensor> spares_;
  std::vector<SharedTensor> shells_;  ///< without elements
};

}  // namespace sampan
