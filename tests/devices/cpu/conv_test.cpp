#include <gtest/gtest.h>

#include "api/model_impl.h"
#include "ops/cast.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/slice.h"
#include "ops/transpose.h"
#include "support/differential.h"
#include "support/layers.h"

namespace sampan::test {
namespace {

using namespace ir;

/// Any stride, dilation and padding under which the kernel fits the input.
WindowAxis any_axis(Draw& d, int64_t input, int64_t kernel) {
  WindowAxis axis{d.between(1, 3), d.one_of({1, 1, 2, 3}), d.between(0, 4), d.between(0, 4)};
  axis.pad_after = std::max(axis.pad_after, axis.span(kernel) - input - axis.pad_before);
  return axis;
}

Value any_conv(Draw& d, int64_t inputs, int64_t outputs, int64_t groups) {
  const Shape kernel = d.shape(2, 5);
  const Value x = d.input({d.between(1, 2), inputs, d.between(1, 12), d.between(1, 20)});
  const Window window{{any_axis(d, x.dim(2).number(), kernel[0]), any_axis(d, x.dim(3).number(), kernel[1])},
                      d.one_of({Padding::given, Padding::given, Padding::same})};
  return any_epilogue(d, conv(d, x, outputs, kernel, window, groups), 1);
}

TEST(CpuConv, Pointwise) {
  differential(
      [](Draw& d) {
        const Value x = d.input({d.between(1, 3), d.near_tile_edge(), d.between(1, 9), d.between(1, 14)});
        return any_epilogue(d, conv(d, x, d.near_tile_edge(), 1, d.one_of({1, 1, 2})), 1);
      },
      {.draws = 60, .kernel = "conv 1x1+bias+residual+"});
}

TEST(CpuConv, AnyWindow) {
  differential([](Draw& d) { return any_conv(d, d.between(5, 20), d.near_tile_edge(), 1); }, {.draws = 50});
}

/// Winograd's transforms amplify rounding errors, but this bounds them at about 4e-5 of the largest output.
TEST(CpuConv, Winograd) {
  differential(
      [](Draw& d) {
        const bool is_large = d.between(0, 9) == 0;
        const Value x = d.input({d.between(1, 2), is_large ? 190 : d.between(16, 50), d.between(3, is_large ? 6 : 21),
                                 d.between(3, is_large ? 7 : 30)});
        const Window window{{{1, 1, d.between(0, 2), d.between(0, 2)}, {1, 1, d.between(0, 5), d.between(0, 2)}}};
        return any_epilogue(d, conv(d, x, is_large ? 180 : d.between(16, 50), {3, 3}, window), 1);
      },
      {.draws = 50, .kernel = "winograd", .amplification = 4});
}

TEST(CpuConv, WinogradOnPiecesOfALargeKernel) {
  differential(
      [](Draw& d) {
        const Shape kernel = d.one_of<Shape>({{5, 5}, {7, 7}, {9, 9}, {3, 5}, {6, 2}, {8, 5}});
        const bool is_wide = d.between(0, 4) == 0;
        const Value x = d.input({d.between(1, 2), d.between(16, 21), kernel[0] + d.between(0, is_wide ? 4 : 20),
                                 kernel[1] + (is_wide ? d.between(70, 150) : d.between(0, 12))});
        const Window window{{{1, 1, d.between(0, 4), d.between(0, 4)}, {1, 1, d.between(0, 9), d.between(0, 4)}}};
        return any_epilogue(d, conv(d, relu(x), d.between(16, 26), kernel, window), 1);
      },
      {.draws = 20, .kernel = "winograd 9x9"});
}

TEST(CpuConv, WinogradWithDilation) {
  differential(
      [](Draw& d) {
        const int64_t kernel = d.one_of({3, 3, 5});
        const Value x = d.input({d.between(1, 2), d.between(16, 19), d.between(1, 30), d.between(1, 30)});
        Window window{{any_axis(d, x.dim(2).number(), kernel), any_axis(d, x.dim(3).number(), kernel)}};
        for (WindowAxis& axis : window.axes) axis.stride = 1;
        return any_epilogue(d, conv(d, relu(x), d.between(16, 26), {kernel, kernel}, window), 1);
      },
      {.draws = 30, .kernel = "winograd", .amplification = 4});
}

/// An image with `filler` wherever `is_filled(channel, y, x)`.
Value filled_image(Draw& d, const Shape& shape, float filler, auto is_filled) {
  Tensor data = d.data(shape);
  Shape at(4);
  for (float& x : data.values<float>()) {
    if (is_filled(at[1], at[2], at[3])) x = filler;
    next_index(at, shape);
  }
  return d.input(data);
}

/// A layer with each kind of Winograd tile, padded to keep its size.
Value winograd_layer(Draw& d, Value x, int64_t kernel, int64_t dilation) {
  const WindowAxis axis{1, dilation, kernel / 2 * dilation, kernel / 2 * dilation};
  return conv(d, x, channels_of(x) > 100 ? 200 : d.one_of({16, 23, 66, 101}), {kernel, kernel}, {{axis, axis}});
}

/// The tolerance follows the largest result, so only those beyond the filler's reach are kept.
TEST(CpuConv, WinogradKeepsAFillerWithinTheKernelsReach) {
  differential(
      [](Draw& d) {
        const bool is_large = d.between(0, 9) == 0;
        const int64_t kernel = is_large ? 3 : d.one_of({3, 3, 5, 7});
        const int64_t dilation = is_large ? 1 : d.one_of({1, 1, 2});
        const int64_t clean = d.between(1, is_large ? 3 : 8);
        const int64_t edge = clean + kernel / 2 * dilation;
        const int64_t channel = d.coin() ? 3 : -1;
        const bool is_corner = d.coin();
        const Value x =
            filled_image(d, {1, is_large ? 170 : 17, edge + 3, edge + 2},
                         d.one_of({-9999.0F, 65535.0F, -1e9F, 1e20F, 3e38F, INFINITY, NAN}),
                         [&](int64_t c, int64_t row, int64_t column) {
                           return (channel < 0 || c == channel) && column >= edge && (!is_corner || row == 2);
                         });
        return slice(any_epilogue(d, winograd_layer(d, x, kernel, dilation), 1), 3, 0, clean);
      },
      {.draws = 40, .kernel = "winograd", .amplification = 4});
}

TEST(CpuConv, WinogradGivesNaNExactlyWhereADirectSumDoes) {
  differential(
      [](Draw& d) {
        const Value x = filled_image(d, {d.between(1, 2), 16, d.between(5, 30), d.between(5, 14)}, NAN,
                                     [&](int64_t, int64_t, int64_t) { return d.between(0, 2500) == 0; });
        return any_epilogue(d, winograd_layer(d, x * 0.5, d.one_of({3, 3, 5, 7}), d.one_of({1, 1, 2})), 1);
      },
      {.draws = 16, .kernel = "winograd", .amplification = 4});
}

TEST(CpuConv, WinogradSumsZerosToZero) {
  differential(
      [](Draw& d) {
        const int64_t kernel = d.one_of({3, 5, 7});
        const int64_t clean = d.between(1, 7);
        const Value x = filled_image(d, {1, 16, 9, 16}, 0,
                                     [&](int64_t, int64_t, int64_t column) { return column < clean + kernel - 1; });
        return slice(emit(Conv{{{{}, {}}}}, {x, d.weight({20, 16, kernel, kernel})}), 3, 0, clean);
      },
      {.draws = 12, .kernel = "winograd"});
}

/// The sums are multiples of a quarter, so any rounding error would show.
TEST(CpuConv, SumsAreExactBeforeAStepOrAPole) {
  using F = UnaryFunction;
  const std::vector<std::function<Value(Value)>> readers{
      [](Value y) { return cast(binary(BinaryFunction::equal, y, scalar_like(y, 18)), DType::float32); },
      [](Value y) { return unary(F::floor, transpose(y, {0, 2, 3, 1}) * 4); },
      [](Value y) { return cast(cast(clip(y, 0, 30), DType::int32), DType::float32); },
      [](Value y) { return 1 / reshape(y - 18, Shape{-1}); },
      [](Value y) { return unary(F::log, cast(relu(y - 18), DType::float64)); },
      [](Value y) { return sqrt(y - 18); },
      [](Value y) { return unary(F::sign, y - y * 0.5 - 9); }};
  size_t next = 0;
  differential(
      [&](Draw& d) {
        const auto zero_or = [&](const Shape& shape, float value, int64_t one_in) {
          Tensor data(DType::float32, shape);
          for (float& x : data.values<float>()) x = d.between(1, one_in) == 1 ? 0 : value;
          return data;
        };
        const Value y = emit(Conv{{{{}, {}}}}, {d.input(zero_or({1, 16, 10, 10}, 1, 2)),
                                                d.graph.constant(zero_or({16, 16, 3, 3}, 0.25, 50))});
        return readers[next++ % readers.size()](y);
      },
      {.draws = static_cast<int>(readers.size()), .kernel = "conv 3x3", .may_fall_back = true});
}

TEST(CpuConv, WholeWeightsGiveWholeSums) {
  Draw d(0);
  const auto whole = [&](const Shape& shape) {
    Tensor data = d.data(shape, DType::float32, 9);
    for (float& x : data.values<float>()) x = std::round(x);
    return data;
  };
  d.graph.add_output("y",
                     emit(Conv{{{{}, {}}}}, {d.input(whole({1, 16, 9, 9})), d.graph.constant(whole({16, 16, 3, 3}))}));
  const auto run = [&](const char* device) {
    return compile_model(d.graph.clone(), {.device = device}).run(d.inputs)[0];
  };
  EXPECT_EQ(difference(run("cpu"), run("reference"), 0), "");
}

TEST(CpuConv, ANormAfterALayerLeavesItToWinograd) {
  differential(
      [](Draw& d) {
        const Value y = winograd_layer(d, d.input({1, 16, 6, 6}), 3, 1);
        return y / sqrt(mean(y * y, {2, 3}) + 0.25);
      },
      {.draws = 1, .kernel = "winograd", .amplification = 4});
}

TEST(CpuConv, FewOutputs) {
  differential([](Draw& d) { return any_conv(d, d.between(5, 50), d.between(1, 4), 1); }, {.draws = 60});
}

TEST(CpuConv, FirstLayer) {
  differential([](Draw& d) { return any_conv(d, d.between(1, 4), d.near_tile_edge(), 1); });
}

TEST(CpuConv, Groups) {
  differential([](Draw& d) {
    const int64_t groups = d.between(2, 5);
    return any_conv(d, groups * d.between(1, 9), groups * d.between(2, 18), groups);
  });
}

TEST(CpuConv, WeightsLargerThanTheCache) {
  differential(
      [](Draw& d) {
        return relu(conv(d, d.image({1, d.between(300, 330), 5, 4}), d.between(290, 330), d.one_of({1, 2})));
      },
      {.draws = 3});
}

TEST(CpuConv, OneSpatialAxis) {
  differential([](Draw& d) {
    const Value x = d.input({2, d.near_tile_edge(), d.between(1, 40)});
    const int64_t groups = d.coin() ? 1 : channels_of(x);
    return any_epilogue(d, conv(d, x, channels_of(x), {3}, {{any_axis(d, x.dim(2).number(), 3)}}, groups), 1);
  });
}

TEST(CpuConv, DepthwiseTiles) {
  differential(
      [](Draw& d) {
        const Value x = d.input({d.between(1, 2), d.near_tile_edge(), d.between(1, 7), d.between(1, 45)});
        return any_epilogue(d, depthwise(d, x, d.one_of({3, 5, 7}), d.between(1, 2)), 1);
      },
      {.draws = 80, .kernel = "depthwise 5x5"});
}

TEST(CpuConv, DepthwiseAnyWindow) {
  differential(
      [](Draw& d) {
        const int64_t channels = d.between(1, 40);
        return any_conv(d, channels, channels, channels);
      },
      {.draws = 80, .kernel = "depthwise"});
}

/// A NaN must reach only the pixels that have a tap on it.
TEST(CpuConv, Transposed) {
  differential(
      [](Draw& d) {
        const int64_t groups = d.one_of({1, 1, 2, 3});
        const Value x = filled_image(d, {d.between(1, 2), groups * d.between(1, 9), d.between(3, 8), d.between(3, 9)},
                                     NAN, [&](int64_t, int64_t, int64_t) { return d.between(0, 300) == 0; });
        ConvTranspose op{{}, groups, {}};
        for (int axis = 0; axis < 2; ++axis) {
          op.window.axes.push_back({d.between(1, 4), d.one_of({1, 1, 2, 3}), d.between(0, 1), d.between(0, 1)});
          op.extra.push_back(d.between(0, op.window.axes.back().stride - 1));
        }
        const int64_t outputs = d.between(1, 10);
        const Value w = d.weight({channels_of(x), outputs, d.between(1, 4), d.between(1, 4)});
        return any_epilogue(d, emit(op, {x, w, d.weight({groups * outputs})}), 1);
      },
      {.draws = 60, .kernel = "pixel shuffle"});
}

TEST(CpuConv, WeightsThatAreInputsFallBack) {
  differential([](Draw& d) { return emit(Conv{{{{}, {}}}}, {d.input({1, 3, 5, 5}), d.input({2, 3, 2, 2})}); },
               {.draws = 1, .kernel = "reference"});
}

}  // namespace
}  // namespace sampan::test
