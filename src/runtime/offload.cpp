#include "runtime/offload.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "devices/profiling.h"
#include "sampan/plugin.h"

namespace sampan {
namespace {

/// The deleter by which a tensor on the device is known.
struct OnDevice {
  void operator()(Tensor* tensor) const { delete tensor; }
};

SharedTensor on_device(Tensor tensor) { return {new Tensor(std::move(tensor)), OnDevice()}; }

/// Four sizes to each doubling, so that a tensor that grows in a loop needs few blocks.
size_t block_size(size_t bytes) {
  const size_t step = std::max<size_t>(std::bit_floor(bytes) / 4, SAMPAN_PLUGIN_ALIGNMENT);
  return std::max((bytes + step - 1) / step * step, step);
}

}  // namespace

Side side_of(const SharedTensor& tensor) {
  return std::get_deleter<OnDevice>(tensor) != nullptr ? Side::device : Side::host;
}

Offload::~Offload() {
  try {
    context_.finish();               // after a failed run, queued work may still use the blocks
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): that run has reported its own fault
  }
}

std::byte* Offload::reserve(size_t bytes, const Arena& arena) {
  if (bytes > scratch_bytes_) {
    arena.check_limit(bytes);
    context_.finish();
    scratch_.reset();
    scratch_bytes_ = 0;
    scratch_ = context_.allocate(bytes);
    scratch_bytes_ = bytes;
  }
  return scratch_.get();
}

SharedTensor Offload::acquire(DType dtype, const Shape& shape) {
  const size_t bytes = block_size(element_count(shape) * size_of(dtype));
  const auto is_free = [&](const Block& b) { return b.bytes == bytes && is_exclusive(b.tensor) && !b.is_given_away; };
  const auto has_type = [&](const Block& b) { return b.tensor->dtype() == dtype && b.tensor->shape() == shape; };
  auto block = std::ranges::find_if(blocks_, [&](const Block& b) { return is_free(b) && has_type(b); });
  if (block == blocks_.end()) {
    block = std::ranges::find_if(blocks_, is_free);
    if (block == blocks_.end()) block = blocks_.insert(block, {bytes, context_.allocate(bytes), on_device({})});
    *block->tensor = Tensor::borrow(dtype, shape, block->memory.get(), block->memory);
  }
  block->was_used = true;
  return block->tensor;
}

SharedTensor Offload::borrow(const Tensor& tensor) { return borrowed_.emplace_back(on_device(tensor)); }

SharedTensor Offload::copy_across(const SharedTensor& tensor, TensorPool& pool) {
  const bool is_upload = side_of(tensor) == Side::host;
  SharedTensor copy =
      is_upload ? acquire(tensor->dtype(), tensor->shape()) : pool.acquire(tensor->dtype(), tensor->shape());
  const Stopwatch watch;
  if (copy->size() > 0) is_upload ? context_.upload(*tensor, *copy) : context_.download(*tensor, *copy);
  if (profile_ != nullptr) {
    profile_->push_back({"copy", text(copy->dtype(), copy->shape()), text(device_, is_upload ? " upload" : " download"),
                         watch.seconds()});
  }
  return copy;
}

void Offload::move_to(Side side, SharedTensor& tensor, TensorPool& pool) {
  if (side_of(tensor) == side) return;
  SharedTensor copy = copy_across(tensor, pool);
  pool.release(tensor);
  tensor = std::move(copy);
}

Tensor Offload::take(SharedTensor& tensor, TensorPool& pool) {
  const auto is_its_block = [&](const Block& block) { return block.tensor == tensor && !block.is_given_away; };
  // An input that is handed through, or an output that is given twice, is copied by way of the host.
  if (std::ranges::none_of(blocks_, is_its_block)) move_to(Side::host, tensor, pool);
  move_to(Side::device, tensor, pool);
  std::ranges::find_if(blocks_, is_its_block)->is_given_away = true;
  return *std::exchange(tensor, nullptr);
}

void Offload::end_run() {
  context_.finish();
  borrowed_.clear();
  std::erase_if(blocks_, [](const Block& block) { return !block.was_used || block.is_given_away; });
  for (Block& block : blocks_) block.was_used = false;
}

}  // namespace sampan
