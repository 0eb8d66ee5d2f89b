#include <gtest/gtest.h>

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

TEST(CpuConv, Transposed) {
  differential(
      [](Draw& d) {
        const int64_t groups = d.one_of({1, 1, 2, 3});
        const Value x = d.input({d.between(1, 2), groups * d.between(1, 9), d.between(3, 8), d.between(3, 9)});
        ConvTranspose op{{}, groups, {}};
        for (int axis = 0; axis < 2; ++axis) {
          op.window.axes.push_back({d.between(1, 3), d.one_of({1, 1, 2}), d.between(0, 1), d.between(0, 1)});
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
