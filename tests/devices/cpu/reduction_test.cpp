#include <gtest/gtest.h>

#include "ops/arg_extreme.h"
#include "ops/layer_norm.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "ops/softmax.h"
#include "ops/transpose.h"
#include "support/differential.h"
#include "support/layers.h"

namespace sampan::test {
namespace {

using namespace ir;

Value any_layout(Draw& d, double spread = 1) {
  Shape shape = d.shape(d.between(1, 4), 5);
  shape[d.between(0, std::ssize(shape) - 1)] = d.coin() ? d.near_tile_edge() : d.between(100, 600);
  return transpose(d.input(d.data(shape, DType::float32, spread)), d.permutation(shape.size()));
}

int64_t any_axis(Draw& d, Value x) { return d.between(0, static_cast<int64_t>(x.rank()) - 1); }

TEST(CpuReduction, AnyAxes) {
  differential(
      [](Draw& d) {
        const Reduction reduction =
            d.one_of({Reduction::sum, Reduction::mean, Reduction::max, Reduction::min, Reduction::product});
        const Value x = any_layout(d, 0.01) + 1;
        Axes axes = d.permutation(x.rank());
        axes.resize(any_axis(d, x) + 1);
        return reduce(reduction, x, axes);
      },
      {.draws = 200});
}

TEST(CpuReduction, ManyShortLines) {
  differential(
      [](Draw& d) {
        const DType dtype = d.one_of({DType::float32, DType::float64, DType::int32, DType::int64});
        const Value x = d.input(d.data({d.one_of({1, 15, 16, 17, 600}), d.between(1, 70)}, dtype, 3));
        const Reduction extreme = d.one_of({Reduction::max, Reduction::min});
        const Value with_nan = is_float(dtype) ? unary(UnaryFunction::sqrt, x + 2.9) : x;
        d.graph.add_output("extreme", reduce(extreme, with_nan, {1}));
        d.graph.add_output("position", emit(ArgExtreme{extreme, 1}, {with_nan}));
        return sum(x, {1});
      },
      {.draws = 60, .may_fall_back = true});
}

TEST(CpuReduction, LongSumsStayAccurate) {
  differential([](Draw& d) { return mean(d.input({300000, d.between(1, 3)}) + 100, {0}); },
               {.draws = 3, .amplification = 0.01});
}

TEST(CpuReduction, GlobalPoolOfLargeMaps) {
  differential(
      [](Draw& d) {
        return reduce(d.one_of({Reduction::mean, Reduction::max}),
                      relu(conv(d, d.image({2, 3, 30, 33}), d.near_tile_edge())), {2, 3});
      },
      {.draws = 8});
}

TEST(CpuReduction, Softmax) {
  differential(
      [](Draw& d) {
        const Value x = any_layout(d, d.one_of({1.0, 8.0, 1000.0}));
        return softmax(x, any_axis(d, x));
      },
      {.draws = 80, .kernel = "softmax"});
}

TEST(CpuReduction, SoftmaxWithMasksAndNan) {
  differential(
      [](Draw& d) {
        return softmax(
            d.input(Tensor::from<float>({3, 3}, {1, -INFINITY, 2, 0, NAN, 1, -INFINITY, -INFINITY, -INFINITY})));
      },
      {.draws = 1});
}

TEST(CpuReduction, LayerNorm) {
  differential(
      [](Draw& d) {
        const Value x = any_layout(d);
        const int64_t axis = any_axis(d, x);
        const Shape length{product(std::span(x.shape()).subspan(axis)).number()};
        const Value gain = d.weight(length);
        return layer_norm(x, gain, d.input(length), axis, 1e-2);
      },
      {.draws = 60, .kernel = "layer_norm"});
}

Value any_image(Draw& d) { return d.image({d.between(1, 2), d.between(1, 35), d.between(4, 14), d.between(4, 14)}); }

TEST(CpuResampling, Pool) {
  differential(
      [](Draw& d) {
        Pool op{d.one_of({Pooling::max, Pooling::average, Pooling::padded_average}), d.shape(2, 4), {}};
        op.window.padding = d.one_of({Padding::given, Padding::given_ceil, Padding::same});
        for (int axis = 0; axis < 2; ++axis)
          op.window.axes.push_back({d.between(1, 3), 1, d.between(0, 2), d.between(0, 2)});
        return emit(op, {relu(any_image(d))});
      },
      {.draws = 100, .kernel = "max_pool"});
}

TEST(CpuResampling, PositionsOfMaxima) {
  differential(
      [](Draw& d) {
        Pool pool{Pooling::max, d.shape(2, 4), {}};
        for (int axis = 0; axis < 2; ++axis)
          pool.window.axes.push_back({d.between(1, 3), 1, d.between(0, 2), d.between(0, 2)});
        // The roots of negative numbers are NaN, and rounding makes ties.
        const Value x = unary(d.one_of({UnaryFunction::sqrt, UnaryFunction::round}), any_image(d));
        return emit(d.coin() ? MaxPoolPositions{pool} : MaxPoolPositions{AdaptivePool{Pooling::max, d.shape(2, 4)}},
                    {x});
      },
      {.kernel = "max_pool_positions", .amplification = 0});
}

TEST(CpuResampling, AdaptivePool) {
  differential(
      [](Draw& d) {
        return emit(AdaptivePool{d.one_of({Pooling::max, Pooling::average}), d.shape(2, 7)}, {any_image(d)});
      },
      {.kernel = "adaptive"});
}

TEST(CpuResampling, Resize) {
  differential(
      [](Draw& d) {
        const Resize op{d.one_of({Interpolation::nearest_below, Interpolation::nearest, Interpolation::linear}),
                        d.one_of({Mapping::from_origin, Mapping::half_pixel, Mapping::align_corners})};
        std::vector<Value> operands{any_image(d), integers(d.graph, d.shape(2, 30))};
        if (d.coin()) operands.push_back(d.graph.constant(Tensor::from<float>({2}, {1.7F, 0.6F})));
        return emit(op, operands);
      },
      {.draws = 80, .kernel = "resize"});
}

}  // namespace
}  // namespace sampan::test
