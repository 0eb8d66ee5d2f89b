// Sharing a chain among many threads.
#include <gtest/gtest.h>

#include "api/model_impl.h"
#include "ops/matmul.h"
#include "ops/recurrence.h"
#include "support/differential.h"
#include "support/quantized_layers.h"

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

TEST(Sharing, ALongSignalOfFewChannelsFeedsSixteenThreads) {
  const auto layers = [](Draw& d) {
    const Window padded{{WindowAxis{1, 1, 3, 3}}};
    return conv(d, relu(conv(d, d.input({1, 16, 20000}), 16, {7}, padded)), 16, {7}, padded, 16);
  };
  EXPECT_GT(modelled_efficiency(layers, 16), 0.55);
}

TEST(Sharing, LongRowsAreComputedInStretches) {
  differential(
      [](Draw& d) {
        const int64_t groups = d.one_of({1, 1, 2, 18});
        const Shape shape{d.between(1, 2), groups > 2 ? groups : groups * d.one_of({2, 17}), d.between(1450, 1500)};
        const int64_t outputs = groups > 2 ? groups : groups * d.one_of({1, 9});
        const Shape kernel{d.one_of({1, 3, 5})};
        const Window window{
            {WindowAxis{d.between(1, 3), d.between(1, 2), d.one_of({0, 2, 800}), d.one_of({0, 2, 800})}}};
        return d.coin() ? conv(d, d.input(shape), outputs, kernel, window, groups)
                        : quantized_conv(d, dequantized_input(d, shape), outputs, kernel, window, groups);
      },
      {.draws = 14});
  differential(
      [](Draw& d) {
        const Value x = d.input({1, 16, 1, 490});
        return relu(conv(d, depthwise(d, conv(d, x, 16, 3) + x, 3) + x, 16) + x);
      },
      {.draws = 1, .kernel = "winograd", .amplification = 4});
}

/// The layer passes the one input that it gets from unit to unit.
TEST(Sharing, ALongRecurrenceKeepsItsStateBetweenTheTasksThatARunCanStopAt) {
  constexpr int64_t units = 256, steps = 8000;
  Draw d(0);
  std::vector<float> shift(units * units);
  for (int64_t i = 0; i < units; ++i) shift[(i + 1) % units * units + i] = 1;
  std::vector<float> x(steps);
  x[0] = 1;
  std::vector<float> first_unit(units);
  first_unit[0] = 1;
  const Recurrence op{.cell = Cell::simple, .candidate = {UnaryFunction::relu}};
  d.graph.add_output("y", recurrent_layer(op, {d.input(Tensor::from({steps, 1, 1}, x)),
                                               d.graph.constant(Tensor::from({1, units, 1}, first_unit)),
                                               d.graph.constant(Tensor::from({1, units, units}, shift))})[0]);
  std::vector<ProfileEntry> profile;
  const Tensor y = compile_model(d.graph.clone(), {.threads = 1}).run(d.inputs, {.profile = &profile})[0];
  EXPECT_GT(std::ranges::count(profile, "rnn", &ProfileEntry::kernel), 1);
  for (int64_t i = 0; i < steps * units; ++i)
    ASSERT_EQ(y.values<float>()[i], i % units == i / units % units ? 1 : 0) << i;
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
