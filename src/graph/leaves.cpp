#include "graph/leaves.h"

#include "base/os/fork.h"

namespace sampan::ir {

Tensor Weights::tensor() const {
  auto lock = fork_safe_lock(this);
  if (!unpack_) return tensor_;
  lock.unlock();  // once set, it never changes
  return unpack_();
}

void Weights::hand_over(std::function<Tensor()> unpack) {
  Tensor plain;  // freed after the lock
  const auto lock = fork_safe_lock(this);
  if (unpack_ || type_.value) return;
  unpack_ = std::move(unpack);
  std::swap(plain, tensor_);
}

}  // namespace sampan::ir
