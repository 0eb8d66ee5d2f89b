#pragma once

#include <map>
#include <mutex>

#include "plan.h"
#include "pool.h"

namespace sampan::cuda {

/// The constants of one program on the card, each in the layouts and types that its kernels read. Threads may share it.
class Weights {
 public:
  explicit Weights(MemoryPool& pool) : pool_(pool) {}

  /// The memory of a known buffer, ready for any stream. That of a folded value is new each time.
  Memory load(const Buffer& buffer, const kit::Value& value, Stream& stream);
  /// New memory with these contents, ready for any stream.
  Memory upload(std::span<const std::byte> bytes, Stream& stream);

 private:
  Memory pack(const Buffer& buffer, const kit::Value& value, Stream& stream);

  MemoryPool& pool_;
  std::mutex mutex_;
  std::map<std::tuple<size_t, Element, int64_t, Sizes, Sizes>, Memory> packed_;
};

}  // namespace sampan::cuda
