// A model among the threads, forks and CPUs of a process.
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <ctime>
#include <latch>
#include <thread>

#include <gmock/gmock.h>

#include "api/model_impl.h"
#include "base/os/fork.h"
#include "ops/matmul.h"
#include "support/differential.h"
#include "support/layers.h"

namespace sampan::test {
namespace {

using namespace std::chrono_literals;

/// A model with inputs that are large enough for its threads to share, and its answer to them.
struct Answered {
  explicit Answered(int threads) {
    draw.graph.add_output("y", relu(conv(draw, conv(draw, draw.image({1, 3, 64, 64}), 16, 3), 8)));
    model = compile_model(draw.graph.clone(), {.threads = threads});
    answer = model->run(draw.inputs)[0];
  }
  bool still_holds() const { return difference(model->run(draw.inputs)[0], answer, 0).empty(); }

  Draw draw{0};
  std::optional<Model> model;
  Tensor answer;
};

/// A child that hangs is ended by an alarm.
bool holds_in_child(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    _exit(check() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

std::ptrdiff_t thread_count() { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); }

TEST(Process, AForkedChildRunsAndFreesTheModel) {
  Answered parent(3);
  EXPECT_TRUE(holds_in_child([&] {
    const bool holds = parent.still_holds() && thread_count() == 3;
    parent.model.reset();
    return holds;
  }));
  EXPECT_TRUE(parent.still_holds());
}

TEST(Process, AForkWaitsForALockThatAnotherThreadHolds) {
  const int owner = 0;
  std::latch is_held(1);
  const std::jthread holder([&] {
    const auto lock = fork_safe_lock(&owner);
    is_held.count_down();
    std::this_thread::sleep_for(50ms);
  });
  is_held.wait();
  EXPECT_TRUE(holds_in_child([&] { return fork_safe_lock(&owner).owns_lock(); }));
}

TEST(Process, AChildMayBeForkedWhileOtherThreadsRunTheModel) {
  const Answered shared(2);
  Draw d(0);
  d.graph.add_output("y", matmul(d.input({2, 3}), d.weight({3, 2})));
  const Model tiny = compile_model(d.graph.clone(), {});  // its runs spend much of their time in locks
  const std::vector seeds{d.data({2, 2})};
  const auto gradient = [&] { return tiny.vjp(d.inputs, seeds).at("x0"); };
  const Tensor want = gradient();
  const auto repeating = [](auto work) {
    return std::jthread([work](const std::stop_token& stop) {
      while (!stop.stop_requested()) work();
    });
  };
  const std::array busy{repeating([&] { EXPECT_TRUE(shared.still_holds()); }), repeating(gradient),
                        repeating([&] { tiny.run(d.inputs); })};
  for (int i = 0; i < 40; ++i) {
    ASSERT_TRUE(holds_in_child([&] {
      return shared.still_holds() && tiny.run(d.inputs).size() == 1 && difference(gradient(), want, 0).empty();
    }));
  }
}

TEST(Process, AModelMayBeLoadedRunAndFreedOnThreeThreads) {
  std::optional<Answered> travelling;
  std::thread([&] { travelling.emplace(3); }).join();
  std::thread([&] { EXPECT_TRUE(travelling->still_holds()); }).join();
  const ir::Value last_conv = travelling->draw.graph.outputs()[0].value.node().operand(0);
  const std::weak_ptr weights = last_conv.node().operand(1).producer<ir::Constant>()->weights;
  std::thread([&] { travelling.reset(); }).join();
  EXPECT_TRUE(weights.expired());
}

TEST(Process, TheDefaultThreadCountFollowsAffinity) {
  EXPECT_TRUE(holds_in_child([] {
    const int usable = default_threads();
    const Answered wide(0);
    if (thread_count() > usable || (usable > 1 && thread_count() == 1)) return false;
    const std::ptrdiff_t started = thread_count();
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) != 0) return false;
    const Answered narrow(0);
    return default_threads() == 1 && thread_count() == started;
  }));
}

TEST(Process, ModelsShareOneSetOfWorkersWhenForked) {
  EXPECT_TRUE(holds_in_child([] {
    std::list<Answered> models;
    for (int i = 0; i < 6; ++i) models.emplace_back(2);
    return thread_count() == 2;
  }));
}

TEST(Process, ARunChoosesItsThreadsWhenForked) {
  const Answered narrow(1);
  EXPECT_TRUE(holds_in_child([&] {
    const bool was_alone = narrow.still_holds() && thread_count() == 1;
    const Tensor got = narrow.model->run(narrow.draw.inputs, {.threads = 3})[0];
    return was_alone && thread_count() == 3 && difference(got, narrow.answer, 0).empty();
  }));
  EXPECT_THROW(narrow.model->run(narrow.draw.inputs, {.threads = -1}), InputError);
}

TEST(Process, ARunWithinAJobHasOneThreadWhenForked) {
  const Answered wide(4);
  EXPECT_TRUE(holds_in_child([&] {
    std::atomic<int> right = 0;
    run_jobs(9, [&](size_t) { right += wide.still_holds() ? 1 : 0; }, 2);
    return right == 9 && thread_count() < 4;  // a third thread may be freeing the spare workspace
  }));
}

TEST(Process, ARunThatEndsAfterItsDeadlineGivesNoResult) {
  Draw d(0);
  d.graph.add_output("y", relu(d.input({4})));
  const Model model = compile_model(d.graph.clone(), {});
  const auto deadline = std::chrono::steady_clock::now() + 50ms;
  const auto dawdle = [&] {
    std::this_thread::sleep_until(deadline);
    return false;
  };
  EXPECT_THROW(model.run(d.inputs, {.should_stop = dawdle, .deadline = deadline}), CancelledError);
}

TEST(Process, AnIdleModelUsesNoCpu) {
  const Answered idle(4);
  const auto is_quiet = [] {
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(100ms);
    return std::clock() - before < CLOCKS_PER_SEC / 2000;
  };
  // On a busy machine the workers may take long to finish their spin.
  int tries = 100;
  while (tries > 0 && !is_quiet()) --tries;
  EXPECT_GT(tries, 0);
  EXPECT_TRUE(idle.still_holds());
}

TEST(Process, ADeadlineEndsARunOnlyOnceItHasPassed) {
  const Answered shared(2);
  const auto now = std::chrono::steady_clock::now();
  EXPECT_THAT([&] { shared.model->run(shared.draw.inputs, {.deadline = now}); },
              testing::ThrowsMessage<CancelledError>(testing::HasSubstr("deadline")));
  EXPECT_EQ(difference(shared.model->run(shared.draw.inputs, {.deadline = now + 24h})[0], shared.answer, 0), "");
}

/// The runs under qemu say which CPU they emulate.
TEST(Process, AnOlderCpuGetsItsOwnKernels) {
  const char* expected = std::getenv("SAMPAN_TEST_QEMU_ISA");
  if (expected == nullptr) GTEST_SKIP() << "only under qemu";
  EXPECT_EQ(isa(), expected);
}

}  // namespace
}  // namespace sampan::test
