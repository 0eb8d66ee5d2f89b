// The workspaces of one model. Runs at the same time each take their own, and those that a burst leaves are freed.
#pragma once

#include <chrono>
#include <list>
#include <memory>
#include <mutex>

#include "runtime/executable.h"

namespace sampan {

/// Any number of threads may use it at once.
class Workspaces {
  struct Kept {
    Executable::Workspace workspace;
    bool was_used = true;  ///< since the last sweep
  };

 public:
  /// Holds a workspace for one run. Moving list nodes allocates nothing, so giving it back cannot fail.
  class Lease {
   public:
    explicit Lease(Workspaces& all);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    Executable::Workspace& operator*() { return held_.front().workspace; }

   private:
    Workspaces& all_;
    std::list<Kept> held_;
  };

  explicit Workspaces(std::optional<size_t> memory_limit) : memory_limit_(memory_limit) {}

  /// `owner` holds this and all that its workspaces point into. Without one, no workspace is freed unasked.
  void set_owner(std::weak_ptr<const void> owner) { owner_ = std::move(owner); }

  /// Frees the memory of the idle ones. If that was done just now, it waits until they have lain idle for a second.
  void trim();

 private:
  /// Frees the spares that no run has used since the last call, and says whether it should be called again.
  bool sweep();
  // These take the lock over.
  void keep_sweeping(std::unique_lock<std::mutex> lock);
  template <class Condition>
  void free_where(std::unique_lock<std::mutex> lock, Condition is_freed);

  std::optional<size_t> memory_limit_;
  std::weak_ptr<const void> owner_;

  // Under `fork_safe_lock`.
  std::list<Kept> idle_;  ///< the latest first
  int swept_in_ = -1;     ///< the `fork_count` of the process in which `sweep` is being called
  bool is_trim_due_ = false;
  std::chrono::steady_clock::time_point trimmed_at_;
  size_t trimmed_bytes_ = 0;
};

}  // namespace sampan
