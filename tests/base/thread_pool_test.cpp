#include "base/thread_pool.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <stdexcept>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

namespace sampan {
namespace {

bool runs_each_task_once(ThreadPool& pool, int count) {
  std::vector<int> runs(count);
  std::vector<std::atomic<int>> inside(pool.size());
  std::atomic<bool> overlapped{false};
  pool.run(count, [&](std::int64_t task, int thread) {
    if (++inside.at(thread) > 1) overlapped = true;
    ++runs[task];
    --inside[thread];
  });
  return !overlapped && std::ranges::count(runs, 1) == count;
}

TEST(ThreadPool, RunsEachTaskOnce) {
  ThreadPool pool(4);
  for (int job = 0; job < 2000; ++job) ASSERT_TRUE(runs_each_task_once(pool, job % 23));
}

TEST(ThreadPool, SleepingWorkersWakeAndTakePart) {
  ThreadPool pool(2);
  for (int job = 0; job < 2; ++job) {
    std::atomic<int> arrived{0};
    pool.run(2, [&](std::int64_t, int) {
      for (++arrived; arrived < 2;) std::this_thread::yield();
    });
    EXPECT_EQ(arrived, 2);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

TEST(ThreadPool, ServesSeveralCallersAtOnce) {
  ThreadPool pool(3);
  std::atomic<int> faults{0};
  {
    std::vector<std::jthread> callers(4);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        for (int job = 0; job < 300; ++job) faults += runs_each_task_once(pool, 9) ? 0 : 1;
      });
    }
  }
  EXPECT_EQ(faults, 0);
}

TEST(ThreadPool, PassesAnExceptionOnAndStaysUsable) {
  ThreadPool pool(3);
  const auto faulty = [](std::int64_t task, int) {
    if (task == 7) throw std::domain_error("seven");
  };
  EXPECT_THROW(pool.run(8, faulty), std::domain_error);
  EXPECT_TRUE(runs_each_task_once(pool, 8));
}

TEST(ThreadPool, WorksInAForkedChild) {
  auto pool = std::make_unique<ThreadPool>(3);
  ASSERT_TRUE(runs_each_task_once(*pool, 8));
  const pid_t child = fork();
  if (child == 0) {
    const bool worked = runs_each_task_once(*pool, 8);
    pool.reset();
    _exit(worked ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace sampan
