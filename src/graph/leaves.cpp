#include "graph/leaves.h"

namespace sampan::ir {

Tensor Weights::tensor() const {
  const std::lock_guard lock(mutex_);
  return unpack_ ? unpack_() : tensor_;
}

void Weights::hand_over(std::function<Tensor()> unpack) {
  const std::lock_guard lock(mutex_);
  if (unpack_ || type_.value) return;
  unpack_ = std::move(unpack);
  tensor_ = {};
}

}  // namespace sampan::ir
