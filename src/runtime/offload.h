// What one run at a time holds of a device's own memory.
#pragma once

#include <vector>

#include "devices/device.h"
#include "runtime/arena.h"
#include "runtime/tensor_pool.h"

namespace sampan {

/// The memory in which a tensor lies or is wanted.
enum class Side : std::uint8_t { host, device, either };

Side side_of(const SharedTensor& tensor);

/// It keeps a reference to every tensor on the device, so none is ever exclusive, and the host's pool leaves it alone.
class Offload {
 public:
  Offload(std::string_view device, const Context& context) : device_(device), context_(context) {}
  Offload(const Offload&) = delete;
  Offload& operator=(const Offload&) = delete;
  ~Offload();

  /// Each copy of this run gets an entry in `profile`, if that is set.
  void begin_run(std::vector<ProfileEntry>* profile) { profile_ = profile; }
  /// At least `bytes` of scratch on the device, within the limit of the host's arena. Earlier contents are lost.
  std::byte* reserve(size_t bytes, const Arena& arena);
  /// On the device, with uninitialised elements.
  SharedTensor acquire(DType dtype, const Shape& shape);
  /// A caller's tensor on the device, until the run ends.
  SharedTensor borrow(const Tensor& tensor);
  SharedTensor copy_across(const SharedTensor& tensor, TensorPool& pool);
  void move_to(Side side, SharedTensor& tensor, TensorPool& pool);
  /// Releases `tensor`, and returns it as one on the device that shares nothing.
  Tensor take(SharedTensor& tensor, TensorPool& pool);
  /// Waits for the device, and frees the blocks that this run did not use.
  void end_run();

 private:
  /// Free when nothing else refers to its tensor.
  struct Block {
    size_t bytes;
    std::shared_ptr<std::byte> memory;
    SharedTensor tensor;
    bool was_used = true;
    bool is_given_away = false;
  };

  std::string_view device_;
  const Context& context_;
  std::vector<ProfileEntry>* profile_ = nullptr;
  std::vector<Block> blocks_;
  std::vector<SharedTensor> borrowed_;
  std::shared_ptr<std::byte> scratch_;
  size_t scratch_bytes_ = 0;
};

}  // namespace sampan
