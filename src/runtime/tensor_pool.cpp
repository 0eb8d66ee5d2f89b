#include "runtime/tensor_pool.h"

#include <algorithm>
#include <utility>

namespace sampan {
namespace {

/// More than a loop's steady state leaves unused. It bounds what items of ever new shapes can pile up.
constexpr std::size_t max_spares = 256;

}  // namespace

SharedTensor TensorPool::acquire(DType dtype, std::span<const std::int64_t> shape) {
  for (auto spare = spares_.rbegin(); spare != spares_.rend(); ++spare) {
    if ((*spare)->dtype() != dtype || !std::ranges::equal((*spare)->shape(), shape)) continue;
    std::swap(*spare, spares_.back());
    SharedTensor found = std::move(spares_.back());
    spares_.pop_back();
    return found;
  }
  if (loop_depth_ > 0) demand_ = std::min(demand_ + 1, max_spares);
  return adopt(Tensor(dtype, {shape.begin(), shape.end()}));
}

SharedTensor TensorPool::adopt(Tensor tensor) {
  if (shells_.empty()) return std::make_shared<Tensor>(std::move(tensor));
  SharedTensor shell = std::move(shells_.back());
  shells_.pop_back();
  *shell = std::move(tensor);
  return shell;
}

void TensorPool::release(SharedTensor& tensor) {
  if (!is_exclusive(tensor)) {
    tensor.reset();
  } else if (spares_.size() < demand_) {
    spares_.push_back(std::move(tensor));
  } else {
    retire(std::move(tensor));
  }
}

void TensorPool::make_exclusive(SharedTensor& tensor) {
  if (is_exclusive(tensor)) return;
  SharedTensor copy = acquire(tensor->dtype(), tensor->shape());
  std::copy_n(tensor->bytes(), tensor->byte_size(), copy->bytes());
  tensor = std::move(copy);
}

Tensor TensorPool::take(SharedTensor& tensor) {
  make_exclusive(tensor);
  Tensor taken = std::move(*tensor);
  shells_.push_back(std::move(tensor));
  return taken;
}

void TensorPool::leave_loop() {
  if (--loop_depth_ == 0) drop_spares();
}

void TensorPool::drop_spares() {
  for (SharedTensor& spare : spares_) retire(std::move(spare));
  spares_.clear();
  demand_ = 0;
}

void TensorPool::retire(SharedTensor tensor) { take(tensor); }

}  // namespace sampan
