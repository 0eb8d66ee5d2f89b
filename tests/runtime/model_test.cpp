#include <thread>

#include <gmock/gmock.h>

#include "api/model_impl.h"
#include "graph/insertion.h"
#include "ops/cast.h"
#include "ops/matmul.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/slice.h"
#include "ops/softmax.h"
#include "runtime/partition.h"
#include "support/differential.h"
#include "support/layers.h"

namespace sampan::test {
namespace {

using namespace ir;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// Takes "x0" of [?,3,?,?].
Model small_net(const LoadOptions& options = {}) {
  Draw d(0);
  const Value x = d.image({1, 3, 8, 8});
  const Insertion insertion(d.graph, Origin{"conv2d", "stem"});
  d.graph.add_output("y", relu(conv(d, conv(d, x, 16, {3, 3}, {{{}, {}}}), 8)));
  return compile_model(std::move(d.graph), options);
}

TEST(Model, DescribesItsInputsAndOutputs) {
  const Model model = small_net();
  EXPECT_EQ(model.inputs().at(0).name, "x0");
  EXPECT_THAT(model.outputs().at(0).shape, ElementsAre(-1, 8, -1, -1));
}

TEST(Model, BadInputsAreNamedAndLeaveItUsable) {
  const Model model = small_net();
  Draw d(1);
  const Tensor good = d.data({2, 3, 9, 7});
  const Tensor before = model.run({good})[0];
  const auto expect_refusal = [&](const auto& inputs, const char* message) {
    EXPECT_THAT([&] { model.run(inputs); }, ThrowsMessage<InputError>(HasSubstr(message)));
    EXPECT_EQ(difference(model.run({good})[0], before, 0), "");
  };
  expect_refusal(std::map<std::string, Tensor>{{"image", good}}, R"(no input "image"; its inputs are "x0")");
  expect_refusal(std::vector{good, good}, "takes 1 input");
  expect_refusal(std::vector{d.data({2, 3, 9, 7}, DType::float64)},
                 "must be float32[?,3,?,?], but is float64[2,3,9,7]");
  expect_refusal(std::vector{d.data({3, 9, 7})}, "the rank is 3, not 4");
  expect_refusal(std::vector{d.data({2, 4, 9, 7})}, "axis 1 has size 4, not 3");
  expect_refusal(std::vector{d.data({2, 3, 2, 7})}, "conv2d \"stem\": spatial axis 0 of size 2 is too short");
}

TEST(Model, AnEmptyBatchGivesAnEmptyResult) {
  EXPECT_THAT(small_net().run({Tensor(DType::float32, {0, 3, 5, 5})})[0].shape(), ElementsAre(0, 8, 3, 3));
}

TEST(Model, BadOptionsAreRefused) {
  EXPECT_THROW(small_net({.device = "abacus"}), DeviceError);
  EXPECT_THROW(small_net({.threads = -1}), InputError);
  EXPECT_THAT([] { small_net({.disable = {"sliu"}}); },
              ThrowsMessage<InputError>(AllOf(HasSubstr("\"sliu\""), HasSubstr("silu"))));
}

TEST(Model, WithoutFallbackAnOpWithNoKernelIsRefused) {
  EXPECT_NO_THROW(small_net({.fallback = false}));
  Draw d(0);
  d.graph.add_output("y", softmax(d.input({3}, DType::bfloat16)));
  EXPECT_THAT([&] { compile_model(d.graph.clone(), {.fallback = false}); },
              ThrowsMessage<UnsupportedError>(HasSubstr("softmax")));
}

TEST(Model, TheMemoryLimitAndCancellingLeaveItUsable) {
  const Model model = small_net({.optimize = false, .memory_limit = 100000});
  Draw d(1);
  EXPECT_THAT([&] { model.run({d.data({1, 3, 200, 200})}); }, ThrowsMessage<DeviceError>(HasSubstr("memory_limit")));
  const Tensor small = d.data({1, 3, 8, 8});
  EXPECT_THROW(model.run({small}, {.should_stop = [] { return true; }}), CancelledError);
  EXPECT_EQ(model.run({small})[0].size(), 8 * 6 * 6);
}

TEST(Model, ThreadsThatShareItGetTheSerialBits) {
  const Model model = small_net({.threads = 2});
  Draw d(1);
  std::vector<Tensor> inputs(16);
  std::vector<Tensor> serial(16);
  for (int i = 0; i < 16; ++i) serial[i] = model.run({inputs[i] = d.data({1, 3, 40, 20 + 3 * i})})[0];
  std::vector<std::jthread> threads(inputs.size());
  for (size_t t = 0; t < threads.size(); ++t) {
    threads[t] = std::jthread([&, t] {
      for (size_t i = t; i < t + 20; ++i) EXPECT_EQ(difference(model.run({inputs[i % 16]})[0], serial[i % 16], 0), "");
    });
  }
}

TEST(Model, RunsIntoTheCallersTensors) {
  const Model model = small_net();
  Draw d(1);
  const std::vector inputs{d.data({1, 3, 4, 4})};
  std::vector outputs{d.data({1, 8, 2, 2})};
  model.run_into(inputs, outputs);
  EXPECT_EQ(difference(outputs[0], model.run(inputs)[0], 0), "");
  outputs[0] = d.data({1, 8, 2, 3});
  EXPECT_THAT([&] { model.run_into(inputs, outputs); },
              ThrowsMessage<InputError>(HasSubstr("must be float32[1,8,2,2]")));
  outputs[0] = Tensor::borrow(DType::float32, {1, 8, 2, 2}, inputs[0].bytes());
  EXPECT_THAT([&] { model.run_into(inputs, outputs); }, ThrowsMessage<InputError>(HasSubstr("overlaps")));
}

TEST(Model, OutputsShareNoMemory) {
  Draw d(0);
  const Value x = d.input({2, 3});
  const Value y = relu(x);
  for (const Value output : {x, y, y, reshape(y, Shape{6}), reshape(x, Shape{6}), d.weight({2})})
    d.graph.add_output(text(d.graph.outputs().size()), output);
  const Model model = compile_model(std::move(d.graph), {});
  std::vector<Tensor> all = model.run(d.inputs);
  for (const Tensor& again : model.run(d.inputs)) all.push_back(again);
  all.push_back(d.inputs[0]);
  for (size_t i = 0; i < all.size(); ++i) {
    for (size_t j = 0; j < i; ++j) EXPECT_NE(all[i].bytes(), all[j].bytes()) << i << " and " << j;
  }
}

TEST(Model, SizesMayComeFromTheData) {
  Draw d(0);
  const Value x = d.input({1000});
  const Value count = cast(sum(x, {0}), DType::int64);
  d.graph.add_output("y", slice(x * 2, {0}, integers(d.graph, {0}), count));
  d.graph.remove_unused();
  EXPECT_EQ(partition(d.graph, {}).size(), 2);
  const Model model = compile_model(std::move(d.graph), {});
  for (const int ones : {3, 700, 0}) {
    std::vector<float> numbers(1000);
    std::fill_n(numbers.begin(), ones, 1.0F);
    const Tensor y = model.run({Tensor::from({1000}, numbers)})[0];
    EXPECT_EQ(std::ranges::count(y.values<float>(), 2), y.size());
    EXPECT_EQ(y.size(), ones);
    std::vector outputs{Tensor(DType::float32, {ones})};
    model.run_into(std::vector{Tensor::from({1000}, numbers)}, outputs);
    EXPECT_EQ(difference(outputs[0], y, 0), "");
  }
}

TEST(Model, AShapeInputIsReadOnEveryRun) {
  Draw d(0);
  const Value x = d.input({12});
  d.graph.add_output("y", reshape(relu(x), d.input({2}, DType::int64)));
  const Model model = compile_model(std::move(d.graph), {});
  for (const Shape& shape : {Shape{3, 4}, Shape{6, 2}})
    EXPECT_EQ(model.run({d.inputs[0], Tensor::from({2}, shape)})[0].shape(), shape);
}

TEST(Model, PackedWeightsCanBeReadBack) {
  Draw d(0);
  const Value filtered = conv(d, d.image({1, 12, 4, 4}), 22, 2, 1, 2);
  const Value projected = matmul(d.input({2, 40}), d.weight({21, 40}), {.transpose_y = true});
  d.graph.add_output("filtered", filtered);
  d.graph.add_output("projected", projected);
  const std::array weights{filtered.node().operand(1), projected.node().operand(1)};
  const std::array before{weights[0].tensor(), weights[1].tensor()};
  const Model model = compile_model(d.graph.clone(), {});
  for (size_t i = 0; i < weights.size(); ++i) {
    EXPECT_NE(weights[i].tensor().bytes(), before[i].bytes()) << "the plain copy is still held";
    EXPECT_EQ(difference(weights[i].tensor(), before[i], 0), "");
  }
}

}  // namespace
}  // namespace sampan::test
