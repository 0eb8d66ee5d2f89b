#include "base/executor.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "base/os/fork.h"
#include "base/os/machine.h"
#include "base/os/memory.h"

namespace sampan {
namespace {

using TaskRef = FunctionRef<void(int64_t task, int thread)>;

constexpr int max_threads = 1024;
constexpr int64_t max_tasks = INT32_MAX;
constexpr auto spin_time = std::chrono::microseconds(500);
constexpr auto longest_wait = std::chrono::milliseconds(50);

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

/// The unclaimed tasks of one thread, as two 32-bit bounds in one word. Its owner takes from the front, others from
/// the back.
class alignas(cache_line) TaskQueue {
 public:
  void fill(Range tasks) {
    bounds_.store(static_cast<std::uint64_t>(tasks.begin << 32 | tasks.end), std::memory_order_relaxed);
  }

  std::optional<int64_t> claim(bool from_front) {
    std::uint64_t seen = bounds_.load(std::memory_order_relaxed);
    for (;;) {
      const Range left{static_cast<int64_t>(seen >> 32), static_cast<int64_t>(seen & 0xFFFFFFFF)};
      if (left.empty()) return std::nullopt;
      if (bounds_.compare_exchange_weak(seen, from_front ? seen + (1ULL << 32) : seen - 1, std::memory_order_relaxed))
        return from_front ? left.begin : left.end - 1;
    }
  }

 private:
  std::atomic<std::uint64_t> bounds_{0};
};

/// The tasks of one call. It lies on the caller's stack, and the caller returns only when no helper is left.
class Call {
 public:
  /// Threads beyond this many share queues.
  static constexpr int max_queues = 64;

  Call(int64_t count, std::span<TaskQueue> queues, TaskRef task) : queues_(queues), task_(task) {
    // Rounding up gives the caller the first task when there are few.
    const auto bound = [&](size_t i) { return ceil_div(count * static_cast<int64_t>(i), std::ssize(queues)); };
    for (size_t i = 0; i < queues.size(); ++i) queues[i].fill({bound(i), bound(i + 1)});
  }

  void work(int thread) {
    for (size_t i = 0; i < queues_.size(); ++i) {
      while (const auto claimed = queues_[(thread + i) % queues_.size()].claim(i == 0)) {
        try {
          task_(*claimed, thread);
        } catch (...) {
          if (!has_failed_.exchange(true)) error_ = std::current_exception();
          for (TaskQueue& queue : queues_) queue.fill({});
        }
      }
    }
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

  std::atomic<int> helpers{0};

 private:
  std::span<TaskQueue> queues_;
  TaskRef task_;
  std::atomic<bool> has_failed_{false};
  std::exception_ptr error_;
};

/// A call of `run_jobs`. Its tasks are long, so threads that fall idle later may still join it.
struct Batch {
  Call* call;
  int most_helpers;
  const Batch* outer;  ///< the batch whose job made this call

  bool is_within(const Batch* other) const { return outer == other || (outer != nullptr && outer->is_within(other)); }
};

thread_local const Batch* current_batch = nullptr;

class InsideBatch {
 public:
  explicit InsideBatch(const Batch& batch) : outer_(std::exchange(current_batch, &batch)) {}
  InsideBatch(const InsideBatch&) = delete;
  InsideBatch& operator=(const InsideBatch&) = delete;
  ~InsideBatch() { current_batch = outer_; }

 private:
  const Batch* outer_;
};

struct alignas(cache_line) Worker {
  std::atomic<bool> is_taken{true};
  int thread = 0;  ///< its number in the call on offer
  std::atomic<Call*> offer{nullptr};
  std::atomic<bool> is_asleep{false};
  std::mutex mutex;
  std::condition_variable alarm;

  void wake() {
    if (!is_asleep) return;
    const std::lock_guard lock(mutex);
    is_asleep = false;
    alarm.notify_one();
  }
};

class Executor {
 public:
  /// It is never destroyed. A forked child abandons its parent's, whose threads are gone and whose locks may be held.
  static Executor& get() {
    static std::atomic<Executor*> shared{nullptr};
    Executor* current = shared;
    if (current != nullptr && current->born_ == fork_count()) return *current;
    auto fresh = std::make_unique<Executor>();
    fresh->inherited_ = current;
    return shared.compare_exchange_strong(current, fresh.get()) ? *fresh.release() : *current;
  }

  void run(Call& call, int threads) {
    recruit(call, threads);
    call.work(0);
    withdraw(call);
    while (!spin_until([&] { return call.helpers == 0; })) continue;
  }

  void run(Batch& batch, FunctionRef<void()> while_waiting) {
    Call& call = *batch.call;
    // It is listed first, so that a worker that is too busy to be recruited finds it afterwards.
    std::unique_lock lock(mutex_);
    open_.push_back(&batch);
    ++batch_count_;
    recruit(call, batch.most_helpers + 1);
    batches_changed_.notify_all();
    lock.unlock();
    call.work(0);
    withdraw(call);
    lock.lock();
    std::erase(open_, &batch);
    // While it waits, the caller helps with the batches that its own jobs have opened.
    while (call.helpers > 0) {
      if (Batch* inner = vacancy(&batch)) {
        help(*inner, lock);
        continue;
      }
      batches_changed_.wait_for(lock, longest_wait);
      lock.unlock();
      while_waiting();
      lock.lock();
    }
    --batch_count_;
  }

 private:
  /// Offers the call to idle workers, and starts more while there are fewer than the machine or the call can use.
  void recruit(Call& call, int threads) {
    // Starting where this caller last did keeps each share of its work on one core.
    thread_local int favourite = 0;
    const int count = worker_count_;
    const int first = favourite;
    int thread = 1;
    const auto offer = [&](Worker& worker) {
      worker.thread = thread++;
      ++call.helpers;
      worker.offer = &call;
      worker.wake();
    };
    for (int i = 0; i < count && thread < threads; ++i) {
      const int index = (first + i) % count;
      Worker& worker = *workers_[index];
      if (worker.is_taken || worker.is_taken.exchange(true)) continue;
      if (thread == 1) favourite = index;
      offer(worker);
    }
    for (Worker* worker = nullptr; thread < threads && (worker = start_worker(threads)) != nullptr;) offer(*worker);
  }

  /// Null if there are enough, or if the system refuses: the threads that are there then do the work.
  Worker* start_worker(int threads) {
    const auto has_enough = [&] { return worker_count_ >= std::max(threads, cores_) - 1; };
    if (has_enough()) return nullptr;
    const std::lock_guard lock(growth_mutex_);
    if (has_enough()) return nullptr;
    try {
      auto worker = std::make_unique<Worker>();
      std::thread(&Executor::serve, this, std::ref(*worker)).detach();
      workers_[worker_count_] = std::move(worker);
    } catch (const std::exception&) {
      return nullptr;
    }
    return workers_[worker_count_++].get();
  }

  /// Takes back the offers that came too late, so that the caller never waits for a worker to wake.
  void withdraw(Call& call) {
    for (int i = 0; i < worker_count_ && call.helpers > 0; ++i) {
      Worker& worker = *workers_[i];
      Call* offered = &call;
      if (worker.offer != offered || !worker.offer.compare_exchange_strong(offered, nullptr)) continue;
      worker.is_taken = false;
      --call.helpers;
    }
  }

  [[noreturn]] void serve(Worker& worker) {
    for (;;) {
      if (!spin_until([&] { return worker.offer != nullptr; })) {
        std::unique_lock lock(worker.mutex);
        worker.is_asleep = true;
        if (worker.offer != nullptr) worker.is_asleep = false;
        worker.alarm.wait(lock, [&] { return !worker.is_asleep; });
      }
      if (Call* call = worker.offer.exchange(nullptr)) {
        call->work(worker.thread);
        worker.is_taken = false;  // first, so that the caller's next call finds it idle
        --call->helpers;
      }
      if (batch_count_ > 0) join_batches(worker);
    }
  }

  void join_batches(Worker& worker) {
    std::unique_lock lock(mutex_);
    batches_changed_.notify_all();  // it may just have left one
    for (Batch* batch = nullptr; (batch = vacancy(nullptr)) != nullptr && !worker.is_taken.exchange(true);) {
      help(*batch, lock);
      worker.is_taken = false;
    }
  }

  /// The oldest open batch within `outer`, or any if that is null, that may have another helper.
  Batch* vacancy(const Batch* outer) const {
    const auto found = std::ranges::find_if(open_, [&](const Batch* batch) {
      return batch->call->helpers < batch->most_helpers && batch->is_within(outer);
    });
    return found != open_.end() ? *found : nullptr;
  }

  void help(Batch& batch, std::unique_lock<std::mutex>& lock) {
    ++batch.call->helpers;
    lock.unlock();
    batch.call->work(0);
    lock.lock();
    std::erase(open_, &batch);  // all its jobs have started
    --batch.call->helpers;
    batches_changed_.notify_all();
  }

  const int born_ = fork_count();
  const int cores_ = std::min(default_threads(), max_threads);
  Executor* inherited_ = nullptr;  ///< only so that it is no leak
  std::mutex growth_mutex_;
  std::array<std::unique_ptr<Worker>, max_threads> workers_;
  std::atomic<int> worker_count_{0};

  std::atomic<int> batch_count_{0};  ///< of those that have not ended
  std::mutex mutex_;
  std::vector<Batch*> open_;  ///< those that may have jobs left
  std::condition_variable batches_changed_;
};

}  // namespace

int default_threads() { return usable_cores(); }

int thread_count(int wanted, FunctionRef<int()> otherwise) {
  require<InputError>(wanted >= 0 && wanted <= max_threads, "threads must be between 1 and ", max_threads, ", not ",
                      wanted);
  return wanted > 0 ? wanted : std::min(otherwise(), max_threads);
}

bool is_in_job() { return current_batch != nullptr; }

void run_tasks(int64_t count, int threads, TaskRef task) {
  if (count <= 1 || count > max_tasks || threads == 1) {
    for (int64_t i = 0; i < count; ++i) task(i, 0);
    return;
  }
  threads = static_cast<int>(std::min<int64_t>(threads, count));
  std::array<TaskQueue, Call::max_queues> queues;
  Call call(count, std::span(queues).first(std::min(threads, Call::max_queues)), task);
  Executor::get().run(call, threads);
  call.rethrow();
}

void run_jobs(std::size_t count, const std::function<void(std::size_t)>& job, int threads) {
  run_jobs(count, job, threads, [] {});
}

void run_jobs(std::size_t count, FunctionRef<void(std::size_t)> job, int threads, FunctionRef<void()> while_waiting) {
  require<InputError>(count <= max_tasks, "run_jobs takes at most ", max_tasks, " jobs, not ", count);
  const size_t width = std::min<size_t>(count, thread_count(threads, [] { return default_threads(); }));
  Batch batch{nullptr, static_cast<int>(width) - 1, current_batch};
  const auto task = [&](int64_t i, int) {
    const InsideBatch inside(batch);
    job(i);
  };
  TaskQueue queue;
  Call call(static_cast<int64_t>(count), {&queue, 1}, task);
  batch.call = &call;
  width > 1 ? Executor::get().run(batch, while_waiting) : call.work(0);
  call.rethrow();
}

}  // namespace sampan
