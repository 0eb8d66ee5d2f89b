// Sharing a chain among many threads.
#include <gtest/gtest.h>

#include "api/model_impl.h"
#include "ops/matmul.h"
#include "support/differential.h"
#include "support/layers.h"

namespace sampan::test {
namespace {

using namespace ir;

/// Checks the bits too, and returns the share of the threads' time that the cost model expects to be useful.
double modelled_efficiency(const Case& build, int threads) {
  Draw d(0);
  d.graph.add_output("y", build(d));
  const Model model = compile_model(d.graph.clone(), {.threads = 1});
  std::vector<ProfileEntry> profile;
  EXPECT_EQ(difference(model.run(d.inputs, {.profile = &profile, .threads = threads})[0], model.run(d.inputs)[0], 0),
            "");
  double work = 0;
  double time = 0;
  for (const ProfileEntry& entry : profile) {
    work += entry.modelled_work;
    time += entry.modelled_time;
  }
  return work / (time * threads);
}

TEST(Sharing, AMapOfFewRowsFeedsSixteenThreads) {
  const auto bottleneck = [](Draw& d) {
    return conv(d, relu(depthwise(d, relu(conv(d, d.image({1, 256, 4, 24}), 1024)), 5)), 256);
  };
  EXPECT_GT(modelled_efficiency(bottleneck, 16), 0.55);
  EXPECT_GT(modelled_efficiency([](Draw& d) { return conv(d, d.image({1, 128, 7, 7}), 1024, 3); }, 16), 0.55);
}

TEST(Sharing, AMapOfOneRowFeedsSixteenThreads) {
  const auto layers = [](Draw& d) {
    const Window padded{{WindowAxis{1, 1, 1, 1}}};
    return conv(d, relu(conv(d, d.input({1, 128, 300}), 1024, {3}, padded)), 1024, {3}, padded, 1024);
  };
  EXPECT_GT(modelled_efficiency(layers, 16), 0.55);
}

TEST(Sharing, AnyNumberOfThreadsGivesTheSameBits) {
  const auto block = [](Draw& d) {
    const Value x = d.image({2, 40, 5, 31});
    return x + conv(d, depthwise(d, gelu(conv(d, conv(d, x, 48, 3), 200)), 3), 40);
  };
  for (const int threads : {2, 5, 7, 16, 64}) EXPECT_LE(modelled_efficiency(block, threads), 1);
}

TEST(Sharing, ALongKernelAsksWhetherToStopAsItGoes) {
  Draw d(0);
  d.graph.add_output("y", matmul(d.input({8192, 4096}), d.input({4096, 4096})));
  const Model model = compile_model(d.graph.clone(), {.threads = 1});
  int asked = 0;
  // Its one kernel is all that could ask so often.
  EXPECT_THROW(model.run(d.inputs, {.should_stop = [&] { return ++asked == 6; }}), CancelledError);
}

}  // namespace
}  // namespace sampan::test
