// How plain code keeps to the time and the memory that its run allows, without being handed the run's options.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/function_ref.h"

namespace sampan {

/// While one exists, the checkpoints and the working memory of its thread answer to it. Without one there is no bound.
class RunLimits {
 public:
  /// `check_not_stopped` ends the run by throwing. It must outlive this object.
  RunLimits(FunctionRef<void()> check_not_stopped, std::optional<std::size_t> memory_limit);
  RunLimits(const RunLimits&) = delete;
  RunLimits& operator=(const RunLimits&) = delete;
  ~RunLimits();

  /// Says how much planned scratch memory the run has in use. Working memory counts on top of it.
  static void set_planned(std::size_t bytes);
  /// Throws DeviceError, and counts nothing, if so much more working memory would pass the limit.
  static void take(std::size_t bytes);
  static void give_back(std::size_t bytes);
  static void poll();

 private:
  FunctionRef<void()> check_not_stopped_;
  std::optional<std::size_t> memory_limit_;
  std::size_t planned_ = 0;
  std::size_t working_ = 0;
  RunLimits* outer_;
};

/// Throws DeviceError if `bytes` of scratch memory are above the limit.
void check_memory_limit(std::size_t bytes, std::optional<std::size_t> limit);

/// About a millisecond of plain code, at one element or one product a step.
constexpr std::int64_t steps_between_polls = 1 << 18;
inline constinit thread_local std::int64_t steps_until_poll = steps_between_polls;

/// Counts work, and now and then lets the run end with an exception. It is cheap enough for any loop.
inline void checkpoint(std::int64_t steps = 1) {
  steps_until_poll -= steps;
  if (steps_until_poll < 0) [[unlikely]]
    RunLimits::poll();
}

/// Calls `work(first, count)` for consecutive parts of [0, size), with a checkpoint before each.
template <class Work>
void in_parts(std::int64_t size, Work work) {
  for (std::int64_t first = 0; first < size; first += steps_between_polls) {
    const std::int64_t count = std::min(steps_between_polls, size - first);
    checkpoint(count);
    work(first, count);
  }
}

/// Calls `visit(i)` for each i in [0, size), with checkpoints.
template <class Visit>
void for_each_index(std::int64_t size, Visit visit) {
  in_parts(size, [&](std::int64_t first, std::int64_t count) {
    for (std::int64_t i = first; i < first + count; ++i) visit(i);
  });
}

/// A comparison for sorting that passes a checkpoint each time.
template <class Less = std::less<>>
auto with_checkpoints(Less less = {}) {
  return [less](const auto& a, const auto& b) {
    checkpoint();
    return less(a, b);
  };
}

/// Counts as working memory for as long as it exists. It stands beside a Tensor that only lives within a run.
class Reservation {
 public:
  explicit Reservation(std::size_t bytes = 0) : bytes_(bytes) { RunLimits::take(bytes); }
  Reservation(Reservation&& other) noexcept : bytes_(std::exchange(other.bytes_, 0)) {}
  Reservation& operator=(Reservation&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Reservation() { RunLimits::give_back(bytes_); }

 private:
  std::size_t bytes_;
};

template <class T>
struct WorkingAllocator {
  using value_type = T;

  WorkingAllocator() = default;
  template <class Other>
  WorkingAllocator(const WorkingAllocator<Other>&) {}
  bool operator==(const WorkingAllocator&) const = default;

  T* allocate(std::size_t count) {
    RunLimits::take(count * sizeof(T));  // a failure after this ends the run, and its count with it
    return std::allocator<T>().allocate(count);
  }
  void deallocate(T* items, std::size_t count) {
    std::allocator<T>().deallocate(items, count);
    RunLimits::give_back(count * sizeof(T));
  }
};

/// A vector that counts against the run's memory limit, for whatever grows with an op's data. It must not outlive the
/// op.
template <class T>
using Working = std::vector<T, WorkingAllocator<T>>;

/// `size` copies of `value`. Filling fresh pages takes long enough to need checkpoints.
template <class T>
Working<T> filled(std::int64_t size, T value = {}) {
  Working<T> items;
  items.reserve(size);
  in_parts(size, [&](std::int64_t, std::int64_t count) { items.insert(items.end(), count, value); });
  return items;
}

/// Copies between places that do not overlap, with checkpoints. Returns the end of the copy.
inline std::byte* copy_bytes(const std::byte* from, std::size_t size, std::byte* to) {
  in_parts(static_cast<std::int64_t>(size),
           [&](std::int64_t first, std::int64_t count) { std::copy_n(from + first, count, to + first); });
  return to + size;
}

}  // namespace sampan
