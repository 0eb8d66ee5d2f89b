#pragma once

#include <atomic>
#include <cstdint>

#include "base/function_ref.h"

namespace sampan {

/// Runs the tasks of one job at a time on the caller and `size() - 1` workers. Workers start with the first job, spin
/// briefly between jobs and then sleep. They flush denormals. The pool also works in a forked child.
class ThreadPool {
 public:
  using Task = FunctionRef<void(std::int64_t task, int thread)>;

  explicit ThreadPool(int size) : size_(size) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return size_; }

  /// Calls `task` for each number in [0, count), and returns when all are done. `thread` is below `size()` and differs
  /// between calls of this job that overlap. Each thread starts on its own even share, so that consecutive jobs find
  /// their data in its cache, and then helps the others. A caller that finds the pool busy does all its tasks itself.
  /// If tasks throw, the first exception is rethrown.
  void run(std::int64_t count, Task task);

 private:
  class Team;
  Team& team();

  int size_;
  std::atomic<Team*> team_{nullptr};
};

}  // namespace sampan
