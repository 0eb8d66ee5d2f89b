// Sizes and settings that a small file can ask for, far beyond those of real models.
#include <gtest/gtest.h>

#include "api/model_impl.h"
#include "devices/cpu/cpu_device.h"
#include "ops/concat.h"
#include "ops/constants.h"
#include "ops/expand.h"
#include "ops/matmul.h"
#include "ops/pad.h"
#include "ops/pool.h"
#include "ops/quantize.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "support/differential.h"
#include "support/layers.h"

namespace sampan::test {
namespace {

using namespace ir;

constexpr int64_t huge = int64_t{1} << 36;

Value spread(Draw& d, const Shape& shape, DType dtype = DType::float32) {
  return expand(d.input(Shape(shape.size(), 1), dtype), integers(d.graph, shape));
}

/// The case's value is too large for any memory, and neither loading nor binding may do work in proportion to it.
void expect_refusal(const Case& build) {
  Draw d(0);
  const Value y = build(d);
  d.graph.add_output("y", reduce(Reduction::max, y, axis_range(0, y.rank())));
  const Model model = compile_model(d.graph.clone(), {.threads = 3, .memory_limit = 1 << 20});
  EXPECT_THROW(model.run(d.inputs), DeviceError);
}

TEST(CpuExtremes, APieceMayComputeNothing) {
  Draw d(0);
  const Value x = d.input({2, 3});
  const Value stored = d.weight({4});
  d.graph.add_output("x", x);
  d.graph.add_output("stored", stored);
  const Tensor want = stored.tensor();
  const auto device = cpu::make_device({.threads = 1});
  const auto program = device->compile(std::move(d.graph), false);
  const auto binding = program->bind(d.inputs, 1, nullptr);
  std::vector outputs{d.data({2, 3}), d.data({4})};
  std::vector<ProfileEntry> profile;
  std::vector<Tensor> scratch;
  std::vector<std::byte*> buffers;
  for (const Lifetime& buffer : binding->scratch())
    buffers.push_back(scratch.emplace_back(DType::uint8, Shape{static_cast<int64_t>(buffer.bytes)}).bytes());
  binding->run(d.inputs, outputs, buffers, {.profile = &profile});
  EXPECT_EQ(difference(outputs[0], d.inputs[0], 0), "");
  EXPECT_EQ(difference(outputs[1], want, 0), "");
  EXPECT_EQ(profile.size(), 2);
}

TEST(CpuExtremes, LongAxesMeetTheMemoryLimitBeforeAnyTableIsMade) {
  expect_refusal([](Draw& d) { return emit(AdaptivePool{Pooling::max, {huge, 2}}, {d.input({1, 2, 3, 3})}); });
  expect_refusal([](Draw& d) {
    return emit(Resize{Interpolation::linear, Mapping::half_pixel},
                {d.input({1, 2, 3, 3}), integers(d.graph, {2, huge})});
  });
  expect_refusal([](Draw& d) { return pad(d.input({2, 3}), integers(d.graph, {0, huge}), integers(d.graph, {0, 1})); });
}

TEST(CpuExtremes, ATallImageIsNotWalkedAtBinding) {
  expect_refusal([](Draw& d) { return depthwise(d, relu(conv(d, spread(d, {1, 8, huge, 8}), 8)), 3); });
}

TEST(CpuExtremes, TheCostOfAHugeProductDoesNotOverflow) {
  expect_refusal([](Draw& d) { return matmul(spread(d, {1 << 24, 1 << 24}), spread(d, {1 << 24, 1 << 24})); });
}

TEST(CpuExtremes, DeclaredChannelsGetNoArraysAtLoading) {
  expect_refusal([](Draw& d) {
    const Value sums = integer_matmul(d.input({2, 4}, DType::int8), spread(d, {4, huge}, DType::int8), {}, {});
    std::vector<Value> operands = sums.node().operands();
    operands.push_back(d.weight({}));
    return emit(IntegerProduct{MatMul{}}, std::move(operands));
  });
}

TEST(CpuExtremes, AWindowFarLargerThanItsImage) {
  differential(
      [](Draw& d) {
        const Pool pool{Pooling::max, {huge, 3}, {{WindowAxis{}, WindowAxis{}}, Padding::same}};
        return emit(pool, {conv(d, d.input({1, 8, d.between(5, 40), 9}), 8)});
      },
      {.draws = 3, .kernel = "(banded)"});
}

TEST(CpuExtremes, OneHugeStrideAfterAnother) {
  differential(
      [](Draw& d) {
        Value x = d.input({1, 8, 3, 3});
        for (int i = 0; i < 5; ++i) x = gelu(conv(d, x, 8, 1, 1 << 20));
        return x;
      },
      {.draws = 2, .kernel = "(banded)"});
}

TEST(CpuExtremes, ConcatsInsideHundredsOfOthers) {
  differential(
      [](Draw& d) {
        const Value row = d.input({1, 3});
        Value rows = relu(row);
        for (int i = 0; i < 300; ++i) rows = concat({rows, row}, 0);
        return rows;
      },
      {.draws = 1});
}

TEST(CpuExtremes, TransposedWeightsAreNotSpreadThousandsOfTimes) {
  differential(
      [](Draw& d) {
        return emit(ConvTranspose{{{{64}, {64}}}, 1, {0, 0}}, {d.input({1, 32, 2, 1}), d.weight({32, 32, 1, 1})});
      },
      {.draws = 1, .kernel = "pixel shuffle"});
}

}  // namespace
}  // namespace sampan::test
