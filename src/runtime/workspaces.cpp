#include "runtime/workspaces.h"

#include <algorithm>
#include <utility>

#include "base/chores.h"
#include "base/os/fork.h"

namespace sampan {
namespace {

/// Fresh pages cost a tenth of a second for each gigabyte, so clients that trim after every run must not get them
/// every time.
constexpr std::chrono::seconds least_between_trims(2);

}  // namespace

Workspaces::Lease::Lease(Workspaces& all) : all_(all) {
  const auto lock = fork_safe_lock(&all);
  if (all.idle_.empty()) all.idle_.push_back({Executable::Workspace(all.memory_limit_)});
  held_.splice(held_.begin(), all.idle_, all.idle_.begin());
}

Workspaces::Lease::~Lease() {
  held_.front().workspace.arena.end_run();
  held_.front().was_used = true;
  auto lock = fork_safe_lock(&all_);
  all_.idle_.splice(all_.idle_.begin(), held_);
  if (all_.idle_.size() > 1) all_.keep_sweeping(std::move(lock));
}

void Workspaces::keep_sweeping(std::unique_lock<std::mutex> lock) {
  if (std::exchange(swept_in_, fork_count()) == fork_count()) return;
  lock.unlock();
  try {
    repeat_every_second([this, owner = owner_] {
      const std::shared_ptr<const void> alive = owner.lock();
      return alive != nullptr && sweep();
    });
  } catch (const std::exception&) {  // no thread or no memory; the next run tries again
    lock.lock();
    swept_in_ = -1;
  }
}

template <class Condition>
void Workspaces::free_where(std::unique_lock<std::mutex> lock, Condition is_freed) {
  std::list<Kept> dropped;
  std::shared_ptr<std::byte> pages;
  for (auto next = idle_.begin(); next != idle_.end();) {
    const auto kept = next++;
    if (!is_freed(*kept)) continue;
    // The latest keeps its bindings, which are small, and which a plug-in may take seconds to make.
    if (kept == idle_.begin()) {
      pages = kept->workspace.arena.release();
    } else {
      dropped.splice(dropped.end(), idle_, kept);
    }
  }
  lock.unlock();
  if (dropped.empty() && !pages) return;
  dropped.clear();
  pages.reset();
  release_free_memory();
}

bool Workspaces::sweep() {
  auto lock = fork_safe_lock(this);
  const bool is_in_use = std::ranges::any_of(idle_, &Kept::was_used);
  const bool goes_on = is_in_use && (idle_.size() > 1 || is_trim_due_);
  const bool frees_latest = std::exchange(is_trim_due_, is_trim_due_ && is_in_use);
  if (!goes_on) swept_in_ = -1;
  // Unless it is asked for, the latest one stays, so that a model in light use never waits for pages.
  free_where(std::move(lock), [&](Kept& kept) {
    return !std::exchange(kept.was_used, false) && (frees_latest || &kept != &idle_.front());
  });
  return goes_on;
}

void Workspaces::trim() {
  const auto now = std::chrono::steady_clock::now();
  auto lock = fork_safe_lock(this);
  size_t bytes = 0;
  for (const Kept& kept : idle_) bytes += kept.workspace.arena.size();
  if (bytes == 0 && idle_.size() <= 1) return;
  is_trim_due_ = now - trimmed_at_ < least_between_trims && bytes <= 2 * trimmed_bytes_;
  if (is_trim_due_) return keep_sweeping(std::move(lock));
  trimmed_at_ = now;
  trimmed_bytes_ = bytes;
  free_where(std::move(lock), [](const Kept&) { return true; });
}

}  // namespace sampan
