// Convolutions, pools and resizes of any rank, layout and number of channels. None may run on its reference.
#include <gtest/gtest.h>

#include "ops/pool.h"
#include "ops/resample.h"
#include "ops/resize.h"
#include "support/differential.h"
#include "support/layers.h"

namespace sampan::test {
namespace {

using namespace ir;

/// [N, C, ...] with up to three spatial axes, each of which holds any window of `any_slide`.
Shape any_volume(Draw& d, int64_t channels) {
  Shape shape{d.between(1, 2), channels};
  const int64_t axes = d.between(1, 3);
  while (std::ssize(shape) < axes + 2) shape.push_back(d.between(7, axes == 1 ? 300 : axes == 2 ? 24 : 9));
  return shape;
}

WindowAxis any_slide(Draw& d) { return {d.between(1, 3), d.between(1, 2), d.between(0, 2), d.between(0, 2)}; }

/// In any layout, or with its sizes open.
Value volume_input(Draw& d, const Shape& shape, DType dtype = DType::float32) {
  return d.coin() ? strided(d, shape, dtype) : d.input(d.data(shape, dtype), axis_range(2, shape.size()));
}

Value stored_or_fed(Draw& d, const Shape& shape, DType dtype = DType::float32) {
  return d.coin() ? d.weight(shape, dtype) : strided(d, shape, dtype);
}

Value conv_of_any_rank(Draw& d, int64_t groups, int64_t inputs, int64_t outputs, DType dtype = DType::float32) {
  const Shape shape = any_volume(d, groups * inputs);
  Conv op{{{}, d.one_of({Padding::given, Padding::given, Padding::same, Padding::same_lower})}, groups};
  Shape weights{groups * outputs, inputs};
  while (weights.size() < shape.size()) {
    weights.push_back(d.between(1, 4));
    op.window.axes.push_back(any_slide(d));
  }
  std::vector operands{volume_input(d, shape, dtype), stored_or_fed(d, weights, dtype)};
  if (d.coin()) operands.push_back(stored_or_fed(d, {groups * outputs}, dtype));
  return relu(emit(op, operands));
}

TEST(CpuWindows, ConvolutionsOfAnyRankWithStoredOrFedWeights) {
  differential(
      [](Draw& d) {
        const int64_t groups = d.one_of({1, 1, 3});
        return conv_of_any_rank(d, groups, d.between(2, 18), d.between(5, 18),
                                d.between(0, 5) > 0 ? DType::float32 : DType::float64);
      },
      {.draws = 30, .kernel = "matmul", .amplification = 4});
}

TEST(CpuWindows, ConvolutionsOfFewChannelsRunAlongTheirPlanes) {
  differential(
      [](Draw& d) {
        const int64_t groups = d.one_of({1, 1, 2, 9});
        return conv_of_any_rank(d, groups, groups > 2 ? 1 : d.between(1, 3), d.between(1, 3));
      },
      {.draws = 40, .kernel = "planar conv"});
}

TEST(CpuWindows, TransposedConvolutionsOfAnyRankAndSpan) {
  differential(
      [](Draw& d) {
        ConvTranspose op{{}, d.one_of({1, 1, 2}), {}};
        const Shape shape = any_volume(d, op.groups * d.between(1, 5));
        Shape weights{shape[1], d.between(1, 5)};
        while (weights.size() < shape.size()) {
          const bool is_long = shape.size() == 3 && d.coin();
          weights.push_back(is_long ? d.between(65, 90) : d.between(1, 4));
          WindowAxis& axis = op.window.axes.emplace_back(any_slide(d));
          if (is_long) axis.stride = d.between(10, 100);
          op.extra.push_back(d.between(0, axis.stride - 1));
        }
        std::vector operands{volume_input(d, shape), stored_or_fed(d, weights)};
        if (d.coin()) operands.push_back(stored_or_fed(d, {op.groups * weights[1]}));
        return emit(op, operands);
      },
      {.draws = 30, .kernel = "overlap_add"});
}

TEST(CpuWindows, PoolsOfAnyRankAndNumberOfChannels) {
  differential(
      [](Draw& d) {
        const Shape shape = any_volume(d, d.one_of({1, 3, 20}));
        Pool op{d.one_of({Pooling::max, Pooling::average, Pooling::padded_average}),
                {},
                {{}, d.one_of({Padding::given, Padding::given_ceil})}};
        while (op.kernel.size() + 2 < shape.size()) {
          op.kernel.push_back(d.between(1, 7));
          op.window.axes.push_back(
              {d.one_of({1, 1, 3}), 1, d.between(0, op.kernel.back() / 2), d.between(0, op.kernel.back() / 2)});
        }
        const Value x = volume_input(d, shape);
        d.graph.add_output("adaptive", emit(AdaptivePool{op.pooling, d.shape(std::ssize(op.kernel), 8)}, {x}));
        return emit(op, {unary(UnaryFunction::log, x + 0.999)});  // with a NaN here and there
      },
      {.draws = 30, .kernel = "max_pool"});
}

TEST(CpuWindows, ResizesOfAnyRankAndNumberOfChannels) {
  differential(
      [](Draw& d) {
        const Shape shape = any_volume(d, d.one_of({1, 3, 20}));
        const Resize op{d.one_of({Interpolation::nearest, Interpolation::linear}),
                        d.one_of({Mapping::half_pixel, Mapping::align_corners})};
        return emit(op, {volume_input(d, shape), integers(d.graph, d.shape(std::ssize(shape) - 2, 20))});
      },
      {.kernel = "resize"});
}

TEST(CpuWindows, ResamplingOfAnyAxesWithAnyFilter) {
  differential(
      [](Draw& d) {
        using enum Resample::Filter;
        const Shape shape = d.shape(d.between(1, 4), 12);
        Resample op{d.permutation(shape.size()), d.one_of({nearest, linear, cubic})};
        op.axes.resize(d.between(1, std::ssize(shape)));
        op.antialias = d.coin();
        const Value none = d.graph.constant(Tensor());
        return emit(op, {strided(d, shape), integers(d.graph, d.shape(std::ssize(op.axes), 14)), none, none});
      },
      {.draws = 40, .kernel = "resample"});
}

}  // namespace
}  // namespace sampan::test
