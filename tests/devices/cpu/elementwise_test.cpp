#include <gtest/gtest.h>

#include "base/elements.h"
#include "devices/cpu/isa.h"
#include "ops/cast.h"
#include "ops/concat.h"
#include "ops/expand.h"
#include "ops/gather.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/scatter.h"
#include "ops/select.h"
#include "ops/slice.h"
#include "ops/transpose.h"
#include "support/differential.h"
#include "support/layers.h"

namespace sampan::test {
namespace {

using namespace ir;

/// A value of this shape with its elements in any order in memory, sometimes with gaps or backwards.
Value strided(Draw& d, const Shape& shape, DType dtype = DType::float32) {
  const Axes order = d.permutation(shape.size());
  Shape stored = permuted(shape, order);
  if (shape.empty() || d.coin()) return transpose(d.input(stored, dtype), inverse(order));
  const auto axis = static_cast<int>(d.between(0, std::ssize(shape) - 1));
  stored[axis] *= 2;
  const Value wide = d.input(stored, dtype);
  return transpose(d.coin() ? slice(wide, axis, 1, Slice::beyond, 2) : slice(wide, axis, -1, -Slice::beyond, -2),
                   inverse(order));
}

Shape any_shape(Draw& d) {
  Shape shape = d.shape(d.between(0, 5), 4);
  if (!shape.empty()) shape[d.between(0, std::ssize(shape) - 1)] = d.near_tile_edge();
  return shape;
}

DType any_dtype(Draw& d) {
  return d.one_of({DType::uint8, DType::float16, DType::float32, DType::float32, DType::int64});
}

std::vector<float> hard_numbers() {
  std::vector<float> x{0, -0.0F, NAN, INFINITY, -INFINITY, 1e-30F, -1e-6F, 1e-6F, 1e10F, -1e10F, 88.5F, -200, 200};
  for (int i = -20000; i <= 20000; ++i) x.push_back(static_cast<float>(i) / 997);
  return x;
}

TEST(CpuElementwise, EveryUnaryKernelIsAccurateToAFewUlps) {
  const std::vector<float> x = hard_numbers();
  for (const cpu::Isa& isa : cpu::runnable_isas()) {
    for (int code = 0; code < 256; ++code) {
      const Unary op{static_cast<UnaryFunction>(code), 0.25, 0.75};
      if (!cpu::has_kernel(op.function)) continue;
      std::vector<float> y(x.size());
      isa.kernels->unary({op.function, 0.25, 0.75}, {1, std::ssize(x), x.data(), 0, y.data(), 0});
      // These are exact relative to their own size; the others approach zero by cancellation.
      const bool is_relative =
          op.name() == "exp" || op.name() == "tanh" || op.name() == "erf" || op.name() == "sigmoid";
      for (size_t i = 0; i < x.size(); ++i) {
        const auto want = static_cast<float>(op(x[i]));
        if (y[i] == want || (std::isnan(want) && std::isnan(y[i]))) continue;
        ASSERT_NEAR(y[i], want, 6e-7 * std::max(std::abs(want), is_relative ? 1e-30F : 1))
            << isa.name << " " << op.name() << "(" << x[i] << ")";
      }
    }
  }
}

TEST(CpuElementwise, UnaryInAnyLayout) {
  differential([](Draw& d) { return sigmoid(strided(d, any_shape(d))); }, {.draws = 60, .kernel = "sigmoid"});
}

TEST(CpuElementwise, BinaryBroadcastsInAnyLayout) {
  differential(
      [](Draw& d) {
        using F = BinaryFunction;
        const Shape shape = any_shape(d);
        const DType dtype = d.one_of({DType::float32, DType::float32, DType::float64});
        const auto operand = [&] {
          Shape own(shape.begin() + (d.coin() ? 0 : d.between(0, std::ssize(shape))), shape.end());
          for (int64_t& size : own) size = d.between(0, 3) == 0 ? 1 : size;
          return strided(d, own, dtype);
        };
        const Value x = operand();
        return binary(d.one_of({F::add, F::subtract, F::multiply, F::divide, F::maximum, F::minimum}), x, operand());
      },
      {.draws = 300});
}

TEST(CpuElementwise, LongRowsAreShared) {
  differential([](Draw& d) { return relu(d.input({d.between(40000, 60000)}) * d.input({1})); }, {.draws = 2});
}

TEST(CpuElementwise, MaximumAndMinimumKeepNan) {
  differential(
      [](Draw& d) {
        const Value x = d.input(Tensor::from<float>({3}, {NAN, 1, 2}));
        const Value y = d.input(Tensor::from<float>({3}, {0, NAN, 3}));
        return concat({maximum(x, y), minimum(x, y), clip(x, 0, 6)}, 0);
      },
      {.draws = 1});
}

TEST(CpuElementwise, BFloat16RoundsToEven) {
  differential([](Draw& d) { return cast(cast(strided(d, any_shape(d)), DType::bfloat16), DType::float32); },
               {.kernel = "convert", .amplification = 0});
  const std::vector<float> edges{1 + 0x1p-8F, 1 + 0x3p-8F, NAN, -INFINITY, 3.4e38F};
  differential([&](Draw& d) { return cast(d.input(Tensor::from({5}, edges)), DType::bfloat16); },
               {.draws = 1, .amplification = 0});
}

TEST(CpuElementwise, IntegersAndTruthValuesInAnyLayout) {
  differential(
      [](Draw& d) {
        const Shape shape = any_shape(d);
        const DType dtype = d.one_of({DType::int8, DType::int32, DType::int64, DType::bfloat16});
        const Value x = strided(d, shape, dtype);
        const Value y = strided(d, Shape(shape.begin() + d.between(0, std::ssize(shape)), shape.end()), dtype);
        return cast(select(less(x, y), -x, x * y), DType::float64);
      },
      {.draws = 60, .kernel = "scalar elementwise", .amplification = 0});
}

TEST(CpuElementwise, IntegerReductions) {
  differential(
      [](Draw& d) {
        Shape shape = any_shape(d);
        shape.push_back(d.between(1, 300));
        Axes axes = d.permutation(shape.size());
        axes.resize(d.between(1, std::ssize(shape)));
        const Value x = strided(d, shape, d.one_of({DType::int8, DType::int64}));
        return reduce(d.one_of({Reduction::sum, Reduction::max, Reduction::min, Reduction::product}), x, axes);
      },
      {.kernel = "scalar reduction"});
}

TEST(CpuMovement, Gather) {
  differential(
      [](Draw& d) {
        const Shape shape = d.shape(d.between(1, 3), 20);
        const auto axis = static_cast<int>(d.between(0, std::ssize(shape) - 1));
        Shape picks(6);
        for (int64_t& pick : picks) pick = d.between(0, shape[axis] - 1);
        const Value x = strided(d, shape, any_dtype(d));
        return emit(Gather{axis}, {x, d.input(make_tensor(d.one_of({DType::int32, DType::int64}), {2, 3}, picks))});
      },
      {.kernel = "gather"});
}

TEST(CpuMovement, GatherByCoordinates) {
  differential(
      [](Draw& d) {
        const int64_t depth = d.between(1, 2);
        Shape coordinates(depth * 3 * 4);
        for (int64_t& coordinate : coordinates) coordinate = d.between(-3, 2);
        const Value x = strided(d, {3, 4, 5, d.between(1, 9)}, any_dtype(d));
        return emit(GatherNd{d.coin() ? 1U : 0U}, {x, d.input(Tensor::from({3, 4, depth}, coordinates))});
      },
      {.kernel = "gather"});
}

TEST(CpuMovement, ViewsOfViews) {
  differential(
      [](Draw& d) {
        Value x = strided(d, any_shape(d), any_dtype(d));
        const auto begin = d.between(0, static_cast<int64_t>(x.rank()));
        x = flatten(x, begin, d.between(begin, static_cast<int64_t>(x.rank())));
        x = transpose(x, d.permutation(x.rank()));
        if (d.coin()) x = expand(unsqueeze(x, -1), integers(d.graph, {3}));
        return d.coin() ? reshape(x, d.coin() || x.type().count().number() % 2 == 1 ? Shape{-1} : Shape{-1, 2}) : x;
      },
      {.draws = 200, .kernel = "copy"});
}

TEST(CpuMovement, ConcatOfProducersInputsAndRepeats) {
  differential(
      [](Draw& d) {
        Shape shape = d.shape(d.between(1, 4), 9);
        const int64_t axis = d.between(0, std::ssize(shape) - 1);
        const auto part = [&] {
          shape[axis] = d.between(0, 20);
          return d.coin() ? relu(strided(d, shape)) : strided(d, shape);
        };
        const Value first = part();
        if (d.coin()) d.graph.add_output("part", first);
        const Value inner = concat({first, part()}, axis);
        return concat({part(), inner, d.coin() ? first : part()}, axis) * 2;
      },
      {.draws = 150});
}

}  // namespace
}  // namespace sampan::test
