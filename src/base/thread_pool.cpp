#include "base/thread_pool.h"

#include <pthread.h>

#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "base/os/machine.h"
#include "base/os/memory.h"

namespace sampan {
namespace {

constexpr auto spin_time = std::chrono::microseconds(500);

/// Rises in each forked child, where the parent's threads do not exist.
std::atomic<int>& fork_count() {
  static std::atomic<int> count{pthread_atfork(nullptr, nullptr, [] { ++fork_count(); })};
  return count;
}

/// Spins until `ready()`, giving way to other threads now and then; returns false after `spin_time`.
template <class Ready>
bool spin_until(Ready ready) {
  std::optional<std::chrono::steady_clock::time_point> deadline;
  for (;;) {
    for (int i = 0; i < 256; ++i) {
      if (ready()) return true;
      relax();
    }
    const auto now = std::chrono::steady_clock::now();
    if (!deadline) deadline = now + spin_time;
    if (now > *deadline) return false;
    std::this_thread::yield();
  }
}

}  // namespace

/// The unclaimed tasks of one thread, as two 32-bit bounds in one word. Its owner takes from the front, others from
/// the back. A job is not over while a claimed task runs, so a claim always belongs to the current job.
class alignas(cache_line) TaskQueue {
 public:
  void fill(Range tasks) {
    bounds_.store(static_cast<std::uint64_t>(tasks.begin << 32 | tasks.end), std::memory_order_release);
  }

  std::optional<int64_t> claim(bool from_front) {
    std::uint64_t seen = bounds_.load(std::memory_order_relaxed);
    for (;;) {
      const Range left{static_cast<int64_t>(seen >> 32), static_cast<int64_t>(seen & 0xFFFFFFFF)};
      if (left.empty()) return std::nullopt;
      if (bounds_.compare_exchange_weak(seen, from_front ? seen + (1ULL << 32) : seen - 1, std::memory_order_acquire)) {
        return from_front ? left.begin : left.end - 1;
      }
    }
  }

 private:
  std::atomic<std::uint64_t> bounds_{0};
};

class ThreadPool::Team {
 public:
  explicit Team(int size) : queues_(size) {}

  ~Team() {
    stopping_ = true;
    announce();
    for (std::thread& worker : workers_) worker.join();
  }

  bool is_inherited() const { return born_ != fork_count(); }

  /// Returns false, having done nothing, if another job is running.
  bool try_run(int64_t count, const Task& task) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    if (!std::exchange(started_, true)) start_workers();
    task_ = &task;
    unfinished_.store(count, std::memory_order_relaxed);
    for (size_t i = 0; i < queues_.size(); ++i) {
      // Rounding up gives the caller the first task when there are few.
      const auto bound = [&](size_t at) { return ceil_div(count * static_cast<int64_t>(at), std::ssize(queues_)); };
      queues_[i].fill({bound(i), bound(i + 1)});
    }
    announce();
    work(0);
    while (!spin_until([&] { return unfinished_.load(std::memory_order_acquire) == 0; })) continue;
    const std::exception_ptr error = std::exchange(error_, nullptr);
    busy_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  void start_workers() {
    try {
      for (size_t thread = 1; thread < queues_.size(); ++thread)
        workers_.emplace_back(&Team::serve, this, static_cast<int>(thread));
    } catch (const std::exception&) {
      return;  // the threads that did start take over the other queues
    }
  }

  void announce() {
    ++jobs_;
    if (sleepers_ == 0) return;
    const std::lock_guard lock(mutex_);
    wake_.notify_all();
  }

  void serve(int thread) {
    const FlushDenormals flush;
    for (std::uint64_t seen = 0;;) {
      const auto has_news = [&] { return jobs_ != seen; };
      if (!spin_until(has_news)) {
        std::unique_lock lock(mutex_);
        ++sleepers_;
        wake_.wait(lock, has_news);
        --sleepers_;
      }
      seen = jobs_;
      if (stopping_) return;
      work(thread);
    }
  }

  void work(int thread) {
    int64_t done = 0;
    for (size_t i = 0; i < queues_.size(); ++i) {
      for (; const auto claimed = queues_[(thread + i) % queues_.size()].claim(i == 0); ++done) {
        try {
          (*task_)(*claimed, thread);
        } catch (...) {
          const std::lock_guard lock(mutex_);
          if (!error_) error_ = std::current_exception();
        }
      }
    }
    if (done > 0) unfinished_.fetch_sub(done, std::memory_order_release);
  }

  const int born_ = fork_count();
  std::vector<TaskQueue> queues_;
  std::vector<std::thread> workers_;
  bool started_ = false;
  std::atomic<bool> busy_{false};
  std::mutex mutex_;
  std::condition_variable wake_;
  std::exception_ptr error_;
  alignas(cache_line) std::atomic<std::uint64_t> jobs_{0};
  const Task* task_ = nullptr;
  std::atomic<bool> stopping_{false};
  std::atomic<int> sleepers_{0};
  alignas(cache_line) std::atomic<int64_t> unfinished_{0};
};

ThreadPool::~ThreadPool() {
  // An inherited team is abandoned: its threads cannot be joined, and its mutex may be locked for ever.
  Team* current = team_;
  if (current != nullptr && !current->is_inherited()) delete current;
}

ThreadPool::Team& ThreadPool::team() {
  Team* current = team_;
  if (current != nullptr && !current->is_inherited()) return *current;
  auto fresh = std::make_unique<Team>(size_);
  return team_.compare_exchange_strong(current, fresh.get()) ? *fresh.release() : *current;
}

void ThreadPool::run(int64_t count, Task task) {
  if (count > 1 && count < int64_t{1} << 31 && size_ > 1 && team().try_run(count, task)) return;
  for (int64_t i = 0; i < count; ++i) task(i, 0);
}

}  // namespace sampan
