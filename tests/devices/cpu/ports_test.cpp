// The fused steps before and after a network.
#include <cmath>
#include <limits>

#include <gtest/gtest.h>

#include "api/model_impl.h"
#include "ops/arg_extreme.h"
#include "ops/cast.h"
#include "ops/concat.h"
#include "ops/matmul.h"
#include "ops/reduce.h"
#include "ops/slice.h"
#include "ops/softmax.h"
#include "ops/transpose.h"
#include "support/differential.h"
#include "support/layers.h"

namespace sampan::test {
namespace {

using namespace ir;

Value normalised_bytes(Draw& d, int64_t height, int64_t width) {
  const int64_t channels = d.between(1, 4);
  Value x = d.coin() ? d.input({2, channels, height, width}, DType::uint8)
                     : transpose(d.input({2, height, width, channels}, DType::uint8), {0, 3, 1, 2});
  if (d.coin()) x = slice(x, 1, -1, -Slice::beyond, -1);
  x = cast(x, DType::float32) / 255;
  return d.coin() ? (x - d.weight({channels, 1, 1})) * d.weight({1, channels, 1, 1}) : x;
}

TEST(CpuPixels, TakeAnyLayoutAndAnyArithmeticByChannel) {
  differential(
      [](Draw& d) {
        const Value x = normalised_bytes(d, 5, 19);
        return d.coin() ? concat({x * d.weight({19}), normalised_bytes(d, 5, 19)}, 1) : x;
      },
      {.draws = 12, .kernel = "pixels"});
}

TEST(CpuPixels, FeedAPaddedConvolutionInBands) {
  differential([](Draw& d) { return conv(d, normalised_bytes(d, 70, 150), 8, 3, 2); },
               {.draws = 3, .kernel = "pixels (banded)"});
}

/// Adds the argmax as an output, and returns the max.
Value peak_of(Draw& d, Value logits, int axis) {
  const Value scores = softmax(logits, axis);
  d.graph.add_output("position", emit(ArgExtreme{Reduction::max, axis}, {scores}));
  return reduce(Reduction::max, scores, {axis});
}

TEST(CpuSoftmaxPeak, FollowsAnyAxis) {
  differential(
      [](Draw& d) {
        const Value x = d.input(d.data({3, d.one_of({1, 2, 33, 4200}), 2}, DType::float32, 8));
        return peak_of(d, x, static_cast<int>(d.between(0, 2)));
      },
      {.draws = 12, .kernel = "softmax_peak"});
}

TEST(CpuSoftmaxPeak, TakesInTheProductBeforeIt) {
  differential(
      [](Draw& d) {
        const auto [rows, classes] = d.one_of<std::pair<int64_t, int64_t>>({{1, 2}, {13, 385}, {25, 801}, {250, 7}});
        const MatMul op{.transpose_x = d.coin(), .transpose_y = d.coin(), .alpha = 0.5};
        const Value x = d.input(op.transpose_x ? Shape{2, 9, rows} : Shape{2, rows, 9});
        const Value weights = d.weight(op.transpose_y ? Shape{classes, 9} : Shape{9, classes});
        return peak_of(d, matmul(x, weights, op) + d.weight({classes}), 2);
      },
      {.draws = 10, .kernel = "matmul+bias+softmax_peak"});
}

TEST(CpuSoftmaxPeak, AgreesOnTiesInfinitiesAndNaN) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  constexpr float lowest = std::numeric_limits<float>::lowest();
  constexpr int64_t length = 4100;  // two blocks
  differential(
      [](Draw& d) {
        std::vector<float> logits;
        for (const float rest : {-infinity, lowest, 1.0F}) {
          for (const float odd_one : {-infinity, lowest, 1.0F, 90.0F, infinity, std::nanf("")}) {
            for (const int64_t at : {int64_t{0}, int64_t{77}, length - 1}) {
              logits.insert(logits.end(), length, rest);
              logits[logits.size() - length + at] = odd_one;
            }
          }
        }
        return peak_of(d, d.input(Tensor::from({std::ssize(logits) / length, length}, logits)), 1);
      },
      {.draws = 1, .kernel = "softmax_peak"});
}

TEST(CpuSoftmaxPeak, LeavesScoresAndLogitsThatOthersRead) {
  differential(
      [](Draw& d) {
        const Value logits = matmul(d.input({5, 9}), d.weight({9, 40}));
        const Value largest = peak_of(d, logits, 1);
        d.graph.add_output("other", d.coin() ? logits : -largest.node().operand(0));
        return largest;
      },
      {.draws = 6});
}

}  // namespace
}  // namespace sampan::test
