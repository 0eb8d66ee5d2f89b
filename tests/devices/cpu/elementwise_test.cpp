#include <gmock/gmock.h>

#include "api/load.h"
#include "base/elements.h"
#include "devices/cpu/isa.h"
#include "ops/arg_extreme.h"
#include "ops/cast.h"
#include "ops/concat.h"
#include "ops/cumulative_sum.h"
#include "ops/expand.h"
#include "ops/gather.h"
#include "ops/matmul.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/scatter.h"
#include "ops/search.h"
#include "ops/select.h"
#include "ops/slice.h"
#include "ops/transpose.h"
#include "support/differential.h"
#include "support/layers.h"

namespace sampan::test {
namespace {

using namespace ir;

Shape any_shape(Draw& d) {
  Shape shape = d.shape(d.between(0, 5), 4);
  if (!shape.empty()) shape[d.between(0, std::ssize(shape) - 1)] = d.near_tile_edge();
  return shape;
}

DType any_dtype(Draw& d) {
  return d.one_of({DType::uint8, DType::float16, DType::float32, DType::float32, DType::int64});
}

std::vector<float> hard_numbers() {
  std::vector<float> x{0,          -0.0F,  NAN,        INFINITY, -INFINITY, 1e-30F, -1e-6F,      1e-6F,
                       1e10F,      -1e10F, 88.5F,      -200,     200,       89.3F,  0.99999994F, -0.99999994F,
                       1.0000001F, 3e38F,  31415.926F, 999999,   1e6F,      -1.5e6F};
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
      const bool is_relative = !op.name().starts_with("gelu") && !op.name().starts_with("hard") && op.name() != "silu";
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
      {.draws = 60, .kernel = "less+", .amplification = 0});
}

constexpr std::array all_dtypes{DType::boolean, DType::int8,    DType::uint8,    DType::int16,   DType::int32,
                                DType::int64,   DType::float16, DType::bfloat16, DType::float32, DType::float64};

/// What is ordinary comes first and fills chunks of its own, which a loop then does not decline.
Tensor edges(DType dtype) {
  std::vector<double> numbers{1, -1, 2, 3, -7, 8, 31, 32, 63, 64, 100, -128, 255, 1.5, -2.5, 4097, 8388609, -2e9};
  numbers.insert(numbers.end(), {0.5, -0.5, 0.49999997, 0, -0.0, 0x1p31, -0x1p31, 5e9, 0x1p52 + 1, -0x1p63, 1e30, 1e-40,
                                 NAN, INFINITY, -INFINITY});
  return make_tensor(dtype, {std::ssize(numbers)}, numbers);
}

/// Compares each element with the reference's, on every instruction set.
void expect_like_reference(const Op& op, const std::vector<Tensor>& operands, double tolerance) {
  std::vector<double> want;
  try {
    want = elements<double>(op.evaluate(operands)[0]);
  } catch (const DTypeError&) {
    return;
  }
  Draw d(0);
  std::vector<Value> inputs;
  for (const Tensor& operand : operands) inputs.push_back(d.input(operand));
  d.graph.add_output("y", emit(op, inputs));
  for (const cpu::Isa& isa : cpu::runnable_isas()) {
    const ScopedVariable cap("SAMPAN_MAX_ISA", std::string(isa.name));
    const Tensor result = compile_model(d.graph.clone(), {.threads = 1}).run(d.inputs)[0];
    const std::vector<double> got = elements<double>(result);
    for (size_t i = 0; i < want.size(); ++i) {
      if (std::isnan(want[i]) && std::isnan(got[i])) continue;
      const bool is_close = std::isfinite(want[i]) && std::abs(got[i] - want[i]) <= tolerance * std::abs(want[i]);
      const bool has_its_sign =
          std::signbit(got[i]) == std::signbit(want[i]) || op.name() == "relu";  // either zero wins
      ASSERT_TRUE((got[i] == want[i] || is_close) && has_its_sign)
          << text(isa.name, " ", op.name(), " of ", operands[0].dtype(), " as ", result.dtype(), ", element ", i, ": ",
                  got[i], " for ", want[i]);
    }
  }
}

Tensor first_of(const Tensor& all, int64_t count, const Shape& shape) {
  return Tensor::borrow(all.dtype(), {count}, all.bytes()).clone().reshaped(shape);
}

TEST(CpuElementwise, EveryCastOnTheEdgesOfItsTypes) {
  for (const DType from : all_dtypes) {
    for (const DType to : all_dtypes) {
      expect_like_reference(Cast{to}, {edges(from)}, 0);
      expect_like_reference(Cast{to}, {first_of(edges(from), 18, {18})}, 0);
    }
  }
}

TEST(CpuElementwise, EveryExactFunctionOnTheEdgesOfEveryType) {
  using enum UnaryFunction;
  for (const DType dtype : all_dtypes) {
    for (const auto function : {abs, bitwise_not, ceil, clip, floor, is_infinite, is_nan, logical_not, negative,
                                reciprocal, relu, round, round_away, sign, sqrt, trunc})
      expect_like_reference(Unary{function, -2.5, 70}, {edges(dtype)}, 0);
    expect_like_reference(Unary{clip, 3, INFINITY}, {edges(dtype)}, 0);
    expect_like_reference(Select(), {edges(DType::boolean), edges(dtype), first_of(edges(dtype), 3, {3, 1})}, 0);
  }
}

TEST(CpuElementwise, Float64FunctionsAreAccurateToAFewUlps) {
  using enum UnaryFunction;
  std::vector<double> x{0, -0.0, 1e-300, -1e-9, 349, -349, 3.141592653589793, 1.5707963267948966, 355.0 / 2};
  for (int i = -9000; i <= 9000; ++i) x.push_back(i / 299.0);
  for (const double scale : {1, 2, 280}) {
    std::vector<double> scaled = x;
    for (double& number : scaled) number *= scale;
    for (const auto function : {cos, exp, hard_sigmoid, sigmoid, sin, tanh}) {
#ifdef __MINGW32__
      if (function == cos || function == sin) continue;  // the reference's come from the x87, which is less accurate
#endif
      expect_like_reference(Unary{function, 0.25, 0.5}, {make_tensor(DType::float64, {std::ssize(x)}, scaled)}, 1e-15);
      expect_like_reference(Unary{function, 0.25, 0.5}, {edges(DType::float64)}, 1e-15);
    }
  }
}

TEST(CpuElementwise, ProductsOfInt32WrapAround) {
  const Tensor all = edges(DType::int32);
  expect_like_reference(MatMul{}, {first_of(all, 18, {3, 6}), first_of(all, 24, {6, 4})}, 0);
  expect_like_reference(MatMul{true, true}, {first_of(all, 30, {2, 5, 3}), first_of(all, 20, {4, 5})}, 0);
}

TEST(CpuElementwise, EveryFunctionOfTwoOnTheEdgesOfEveryType) {
  using enum BinaryFunction;
  for (const DType dtype : all_dtypes) {
    const Tensor x = edges(dtype);
    for (int code = 0; code <= static_cast<int>(shift_right); ++code) {
      const Binary op{static_cast<BinaryFunction>(code)};
      if (op.function == maximum || op.function == minimum) {  // either zero may win
        expect_like_reference(op, {x, first_of(x, 18, {18, 1})}, 0);
        continue;
      }
      const bool divides =
          op.function == divide || op.function == floor_divide || op.function == modulo || op.function == remainder;
      const int64_t count = divides && !is_float(dtype) ? 15 : x.size();
      const double tolerance = op.function == power && dtype == DType::float32 ? 1.2e-7 : 0;
      expect_like_reference(op, {x, first_of(x, count, {count, 1})}, tolerance);
      expect_like_reference(op, {first_of(x, 18, {18}), first_of(x, 15, {15, 1})}, tolerance);
    }
  }
}

TEST(CpuElementwise, ADivisionByZeroNamesItsOp) {
  Draw d(0);
  const Value x = d.input(Tensor::from<std::int32_t>({2, 2}, {4, 3, 0, 1}));
  d.graph.add_output("y", (x + x) / x * x);
  try {
    compile_model(std::move(d.graph), {}).run(d.inputs);
    FAIL();
  } catch (const InputError& error) {
    EXPECT_THAT(error.what(), testing::AllOf(testing::HasSubstr("divide"), testing::HasSubstr("division by zero")));
  }
}

TEST(CpuElementwise, FormulasOfAnyLengthOverAnyLayouts) {
  differential(
      [](Draw& d) {
        Shape shape = any_shape(d);
        if (d.coin()) shape = {d.between(1, 700), d.one_of({1, 3, 50, 1500})};
        const auto operand = [&] {
          Shape own = shape;
          for (int64_t& size : own) size = d.coin() ? 1 : size;
          return strided(d, own);
        };
        Value y = strided(d, shape);
        for (int64_t terms = d.between(1, 14); terms > 0; --terms) {
          const Value other = operand();
          const int64_t form = d.between(0, 3);
          y = form == 0   ? y + other
              : form == 1 ? tanh(y) * y
              : form == 2 ? select(less(other, other * other), y, other)
                          : other - y;
          if (d.between(0, 9) == 0) d.graph.add_output(text(terms), y);
        }
        return y;
      },
      {.draws = 16, .kernel = "tanh+multiply"});
}

TEST(CpuElementwise, ReductionsOfOtherTypes) {
  differential(
      [](Draw& d) {
        Shape shape = any_shape(d);
        shape.push_back(d.between(1, 300));
        Axes axes = d.permutation(shape.size());
        axes.resize(d.between(1, std::ssize(shape)));
        const Value x =
            strided(d, shape, d.one_of({DType::int8, DType::uint8, DType::int32, DType::int64, DType::float64}));
        return reduce(d.one_of({Reduction::sum, Reduction::mean, Reduction::max, Reduction::min, Reduction::product}),
                      x, axes);
      },
      {.draws = 60, .kernel = "reduce_mean"});
}

TEST(CpuElementwise, AFewLongLinesAreReducedInBlocks) {
  differential(
      [](Draw& d) {
        const Value x = d.input({d.between(1, 2), d.between(66000, 90000)}, d.one_of({DType::float32, DType::int32}));
        return reduce(d.one_of({Reduction::mean, Reduction::sum, Reduction::min}), x, {1});
      },
      {.draws = 6});
}

TEST(CpuElementwise, RunningSums) {
  differential(
      [](Draw& d) {
        Shape shape = any_shape(d);
        shape.push_back(d.one_of({1, 5, 600}));
        const Value x = strided(d, shape, d.one_of({DType::float32, DType::float64, DType::int32, DType::int64}));
        const auto axis = static_cast<double>(d.between(-std::ssize(shape), std::ssize(shape) - 1));
        return emit(CumulativeSum{d.coin(), d.coin()}, {x, scalar(d.graph, DType::int64, axis)});
      },
      {.kernel = "cumulative_sum", .amplification = 0});
}

TEST(CpuElementwise, RankingOfEveryType) {
  differential(
      [](Draw& d) {
        const Shape shape{d.between(3, 200), d.between(3, 200)};
        const Value x = strided(d, shape, d.one_of({DType::uint8, DType::int32, DType::int64, DType::float64}));
        const auto axis = static_cast<int>(d.between(0, 1));
        d.graph.add_output("extreme", emit(ArgExtreme{d.one_of({Reduction::max, Reduction::min}), axis}, {x}));
        const Ranking best = top_k(x, integers(d.graph, {d.between(1, 3)}), axis,
                                   d.one_of({Direction::ascending, Direction::descending}));
        d.graph.add_output("values", best.values);
        return best.positions;
      },
      {.kernel = "top_k", .amplification = 0});
}

TEST(CpuMovement, GatherElements) {
  differential(
      [](Draw& d) {
        const Shape shape = d.shape(d.between(1, 3), 40);
        const auto axis = static_cast<int>(d.between(0, std::ssize(shape) - 1));
        Shape picked = shape;
        for (int64_t& size : picked) size = d.between(1, size);
        picked[axis] = d.between(1, 60);
        Shape picks(element_count(picked));
        for (int64_t& pick : picks) pick = d.between(-shape[axis], shape[axis] - 1);
        const Value x = strided(d, shape, any_dtype(d));
        return gather_elements(x, d.input(make_tensor(d.one_of({DType::int32, DType::int64}), picked, picks)), axis);
      },
      {.kernel = "gather"});
}

/// Small whole numbers, which every order of updates combines exactly.
Value small_numbers(Draw& d, const Shape& shape, DType dtype) {
  Shape numbers(element_count(shape));
  for (int64_t& number : numbers) number = d.between(-1, 1);
  return d.input(make_tensor(dtype, shape, numbers));
}

TEST(CpuMovement, Scatter) {
  differential(
      [](Draw& d) {
        Shape shape = d.shape(d.between(0, 2), 12);
        shape.push_back(d.one_of({1, 7, 600}));
        const Update update = d.one_of({Update::replace, Update::add, Update::multiply, Update::max, Update::min});
        const DType dtype = update == Update::replace
                                ? any_dtype(d)
                                : d.one_of({DType::float32, DType::float64, DType::int32, DType::int64});
        const Value x = update == Update::replace ? strided(d, shape, dtype) : small_numbers(d, shape, dtype);
        const auto axis = static_cast<int>(d.between(0, std::ssize(shape) - 1));
        const bool is_by_element = d.coin();
        Shape picked = {d.between(1, 20), axis + 1};
        Shape updated(shape.begin() + axis, shape.end());
        updated[0] = picked[0];
        if (is_by_element) {
          picked = shape;
          for (int64_t& size : picked) size = d.between(1, size);
          picked[axis] = d.between(1, 30);
          updated = picked;
        }
        Shape picks(element_count(picked));
        for (size_t i = 0; i < picks.size(); ++i) {
          const int64_t length = shape[is_by_element ? axis : i % (axis + 1)];
          picks[i] = d.between(-length, length - 1);
        }
        const Value indices = d.input(make_tensor(d.one_of({DType::int32, DType::int64}), picked, picks));
        const Value updates = small_numbers(d, updated, dtype);
        return is_by_element ? scatter_elements(x, indices, updates, axis, update)
                             : scatter_nd(x, indices, updates, update);
      },
      {.kernel = "scatter", .amplification = 0});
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

TEST(CpuMovement, TransposesOfEveryWidth) {
  differential(
      [](Draw& d) {
        const Shape shape{d.one_of({2, 3, 16, 37, 150}), d.one_of({2, 3, 16, 37, 150})};
        return transpose(d.input(d.data(shape, any_dtype(d))), {1, 0});
      },
      {.draws = 100, .kernel = "copy"});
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
