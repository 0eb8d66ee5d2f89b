#include "base/executor.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <latch>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include <gmock/gmock.h>

#include "sampan/error.h"

namespace sampan {
namespace {

bool runs_each_task_once(int threads, int count) {
  std::vector<int> runs(count);
  std::vector<std::atomic<int>> inside(threads);
  std::atomic<bool> is_faulty{false};
  const std::thread::id caller = std::this_thread::get_id();
  run_tasks(count, threads, [&](std::int64_t task, int thread) {
    if (++inside.at(thread) > 1 || (thread == 0) != (std::this_thread::get_id() == caller)) is_faulty = true;
    ++runs[task];
    --inside[thread];
  });
  return !is_faulty && std::ranges::count(runs, 1) == count;
}

TEST(Executor, RunsEachTaskOnce) {
  for (int call = 0; call < 2000; ++call) ASSERT_TRUE(runs_each_task_once(4, call % 23));
}

TEST(Executor, SleepingWorkersWakeAndTakePart) {
  for (int call = 0; call < 2; ++call) {
    std::latch both(2);
    std::atomic<int> sum{0};
    run_tasks(2, 2, [&](std::int64_t, int thread) {
      both.arrive_and_wait();
      sum += thread;
    });
    EXPECT_EQ(sum, 1);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

TEST(Executor, ServesSeveralCallersAtOnce) {
  std::atomic<int> faults{0};
  {
    std::vector<std::jthread> callers(4);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        for (int call = 0; call < 100; ++call) {
          run_jobs(3, [&](size_t) { faults += runs_each_task_once(3, 9) ? 0 : 1; }, 1 + call % 3);
        }
      });
    }
  }
  EXPECT_EQ(faults, 0);
}

TEST(Executor, PassesAnExceptionOnAndStaysUsable) {
  const auto faulty = [](std::int64_t task, int) {
    if (task == 7) throw std::domain_error("seven");
  };
  EXPECT_THROW(run_tasks(8, 3, faulty), std::domain_error);
  EXPECT_TRUE(runs_each_task_once(3, 8));
}

TEST(Executor, JobsStartInOrderAndStopAtAFailure) {
  std::vector<size_t> started;
  const auto job = [&](size_t i) {
    started.push_back(i);
    if (i == 2) throw std::domain_error("two");
  };
  EXPECT_THROW(run_jobs(9, job, 1), std::domain_error);
  EXPECT_THAT(started, testing::ElementsAre(0, 1, 2));
  EXPECT_FALSE(is_in_job());
  EXPECT_THROW(run_jobs(1, job, -1), InputError);
}

TEST(Executor, NoMoreJobsRunAtOnceThanWereAskedFor) {
  ASSERT_TRUE(runs_each_task_once(5, 5));
  std::atomic<int> inside{0};
  std::atomic<bool> was_crowded{false};
  const auto job = [&](size_t) {
    if (++inside > 2) was_crowded = true;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    --inside;
  };
  run_jobs(20, job, 2);
  EXPECT_FALSE(was_crowded);
}

/// With every worker busy, the inner jobs can only meet if the thread that falls idle joins them.
TEST(Executor, AThreadThatFallsIdleJoinsNestedJobsWhenForked) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    const int width = std::max(default_threads(), 2);
    for (int opener = 0; opener < width; ++opener) {
      std::latch all_busy(width);
      std::latch opened(1);
      std::latch both(2);
      const auto inner = [&](size_t i) {
        if (i == 0) opened.count_down();
        both.arrive_and_wait();
      };
      const auto outer = [&](size_t i) {
        all_busy.arrive_and_wait();
        std::cmp_equal(i, opener) ? run_jobs(2, inner, 2) : opened.wait();
      };
      run_jobs(width, outer, width);
    }
    _exit(runs_each_task_once(70, 200) ? 0 : 1);  // more threads than there are queues
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace sampan
