#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <utility>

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
      release();
      // Pages cost nothing until they are touched, and the slack spares slowly growing shapes a new block each time.
      const size_t roomy = std::min(bytes + bytes / 2, limit_.value_or(SIZE_MAX));
      memory_ = allocate_pages(roomy);
      size_ = roomy;
    }
    need_ = std::max(need_, bytes);
    RunLimits::set_planned(bytes);
    return memory_.get();
  }

  size_t size() const { return size_; }

  /// The memory is freed with the result.
  std::shared_ptr<std::byte> release() {
    size_ = 0;
    return std::move(memory_);
  }

  /// Ends a run. One huge input should not hold its memory for as long as small ones keep coming.
  void end_run() {
    constexpr size_t least_to_shrink = size_t{16} << 20;
    constexpr std::chrono::seconds patience(10);
    const bool was_needed = std::exchange(need_, 0) > size_ / 4;
    if (size_ < least_to_shrink) return;
    const auto now = std::chrono::steady_clock::now();
    if (was_needed) needed_at_ = now;
    if (now - needed_at_ > patience) release();
  }

 private:
  std::optional<size_t> limit_;
  std::shared_ptr<std::byte> memory_;
  size_t size_ = 0;
  size_t need_ = 0;  ///< of this run
  std::chrono::steady_clock::time_point needed_at_;
};

}  // namespace sampan
