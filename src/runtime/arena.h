#pragma once

#include <memory>
#include <optional>

#include "base/check.h"
#include "base/os/memory.h"
#include "base/run_limits.h"

namespace sampan {

/// The scratch memory of one run. It grows to the largest need that it has met.
class Arena {
 public:
  explicit Arena(std::optional<size_t> limit) : limit_(limit) {}

  void check_limit(size_t bytes) const { check_memory_limit(bytes, limit_); }

  /// At least `bytes` of memory. Earlier contents are lost.
  std::byte* reserve(size_t bytes) {
    if (bytes > size_) {
      check_limit(bytes);
      memory_.reset();
      size_ = 0;
      // Pages cost nothing until they are touched, and the slack spares slowly growing shapes a new block each time.
      const size_t roomy = std::min(bytes + bytes / 2, limit_.value_or(SIZE_MAX));
      memory_ = allocate_pages(roomy);
      size_ = roomy;
    }
    RunLimits::set_planned(bytes);
    return memory_.get();
  }

 private:
  std::optional<size_t> limit_;
  std::shared_ptr<std::byte> memory_;
  size_t size_ = 0;
};

}  // namespace sampan
