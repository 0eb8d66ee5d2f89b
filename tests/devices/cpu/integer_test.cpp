// The integer kernels, and the lowering that keeps bytes between them.
#include <gmock/gmock.h>

#include "api/model_impl.h"
#include "ops/concat.h"
#include "ops/pool.h"
#include "ops/reshape.h"
#include "ops/transpose.h"
#include "support/differential.h"
#include "support/quantized_layers.h"

namespace sampan::test {
namespace {

using namespace ir;
using testing::ElementsAre;

Value zero_point_or_none(Draw& d, const Shape& shape, DType dtype) {
  const int64_t choice = d.between(0, 3);
  return choice == 0 ? Value() : choice == 1 ? d.input({}, dtype) : d.weight(choice == 2 ? Shape{} : shape, dtype);
}

/// Runs of the dtype's two ends, among runs of one other value: every pair of products that could saturate does.
Tensor extremes(Draw& d, const Shape& shape, DType dtype) {
  const int64_t lowest = dtype == DType::int8 ? -128 : 0;
  const int64_t usual = lowest + d.between(0, 255);
  std::vector<int64_t> numbers(element_count(shape));
  for (size_t i = 0; i < numbers.size(); ++i)
    numbers[i] = i > 0 && d.between(0, 3) > 0 ? numbers[i - 1] : d.one_of({lowest, lowest + 255, usual, usual});
  return make_tensor(dtype, shape, numbers);
}

Window any_window(Draw& d, size_t rank) {
  Window window;
  for (size_t a = 0; a < rank; ++a)
    window.axes.push_back({d.between(1, 3), d.between(1, 2), d.between(0, 3), d.between(0, 3)});
  if (d.between(0, 4) == 0) window.padding = Padding::same;
  return window;
}

Value max_pooled(Draw& d, Value x) {
  const WindowAxis axis{d.between(1, 2), 1, d.between(0, 1), d.between(0, 1)};
  return emit(Pool{Pooling::max, {3, 3}, {{axis, axis}, d.one_of({Padding::given, Padding::given_ceil})}}, {x});
}

/// The kernels that run, without their epilogues.
std::vector<std::string> kernels_of(Draw& d, Value y) {
  d.graph.add_output("y", y);
  std::vector<ProfileEntry> profile;
  compile_model(d.graph.clone(), {.threads = 1}).run(d.inputs, {.profile = &profile});
  std::vector<std::string> kernels;
  for (const ProfileEntry& entry : profile) {
    if (!entry.kernel.starts_with("copy")) kernels.push_back(entry.kernel.substr(0, entry.kernel.find_first_of("+(")));
    if (!kernels.empty() && kernels.back().ends_with(' ')) kernels.back().pop_back();
  }
  return kernels;
}

TEST(CpuInteger, SumsAreExactAtTheEdgesOfTiles) {
  differential(
      [](Draw& d) {
        const int64_t depth = d.near_tile_edge();
        const int64_t columns = d.near_tile_edge();
        const Value x = d.input({d.near_tile_edge(), depth}, byte_type(d));
        const Value y = d.coin() ? d.weight({depth, columns}, byte_type(d)) : d.input({depth, columns}, byte_type(d));
        return integer_matmul(x, y, zero_point_or_none(d, {}, x.dtype()), zero_point_or_none(d, {columns}, y.dtype()));
      },
      {.kernel = "int8 matmul"});
}

TEST(CpuInteger, ExtremeValuesNeverSaturate) {
  differential([](Draw& d) {
    const int64_t depth = d.between(1, 700);
    const Value x = d.input(extremes(d, {d.between(1, 40), depth}, byte_type(d)));
    const Value y = d.graph.constant(extremes(d, {depth, 19}, byte_type(d)));
    return integer_matmul(x, y, zero_point_or_none(d, {}, x.dtype()), zero_point_or_none(d, {19}, y.dtype()));
  });
}

/// Whatever centre staging picks, some of these pairs lie just inside what it leaves alone and some just outside.
TEST(CpuInteger, EveryPairOfBytesMeetsTheLargestWeights) {
  differential(
      [](Draw& d) {
        std::vector<int64_t> bytes;
        const int64_t usual = d.between(0, 255);
        for (int64_t first = d.between(0, 4); first < 256; first += 5) {
          for (int64_t second = 0; second < 256; ++second) {
            bytes.insert(bytes.end(), {first, second});
            bytes.insert(bytes.end(), 14, usual);
          }
        }
        const Value x = d.input(make_tensor(DType::uint8, {std::ssize(bytes) / 16, 16}, bytes));
        const Tensor y = make_tensor(DType::int8, {16, 1}, std::vector<int64_t>(16, 127));
        return integer_matmul(x, d.graph.constant(y), {}, {});
      },
      {.draws = 4});
}

TEST(CpuInteger, LargeProductsAreCutIntoBlocksAndSlices) {
  differential(
      [](Draw& d) {
        const auto [rows, depth, columns] = d.one_of<std::array<int64_t, 3>>({{301, 40, 70}, {9, 700, 300}});
        const Value x = d.input({rows, depth}, DType::uint8);
        return integer_matmul(x, d.weight({depth, columns}, DType::int8), d.weight({}, DType::uint8), {});
      },
      {.draws = 4});
}

TEST(CpuInteger, ProductsWithEpilogues) {
  differential(
      [](Draw& d) {
        const int64_t depth = d.between(1, 40);
        const int64_t columns = d.near_tile_edge();
        const bool transposes = d.coin();
        const Value x = dequantized_input(d, {d.between(1, 3), d.between(1, 14), depth});
        const Value w =
            dequantized_weights(d, transposes ? Shape{columns, depth} : Shape{depth, columns}, transposes ? 0 : 1);
        return any_exact_epilogue(d, matmul(x, w, {.transpose_y = transposes, .alpha = d.one_of({1.0, 0.5})}), -1);
      },
      {.draws = 40, .kernel = "+round+residual"});
}

TEST(CpuInteger, AttentionMultipliesTwoComputedOperands) {
  differential(
      [](Draw& d) {
        const int64_t batch = d.between(1, 2);
        const int64_t tokens = d.near_tile_edge();
        const int64_t width = d.between(1, 20);
        const auto heads = [&](int64_t count, const Axes& order) {
          const Value x = d.input(d.data({count, tokens, 3 * width}, byte_type(d)), {1});
          return transpose(reshape(any_dequantized(d, x), {count, -1, 3, width}), order);
        };
        const Value scores = matmul(heads(batch, {0, 2, 1, 3}), heads(d.coin() ? batch : 1, {0, 2, 3, 1}));
        return transpose(matmul(snapped(d, scores), heads(batch, {0, 2, 1, 3})), {0, 2, 1, 3});
      },
      {.draws = 10, .kernel = "int8 pack"});
}

TEST(CpuInteger, LongActivations) {
  differential(
      [](Draw& d) {
        using F = UnaryFunction;
        // Signed weights spread the sums about zero. Were all far below it, no result would set the scale of the
        // errors.
        const Value x = dequantized_input(d, {7, 20});
        const Value levels = d.weight({20, d.near_tile_edge()}, DType::int8);
        const Value y = matmul(x, dequantize(levels, {powers_of_two(d, {}, -9)}));
        return unary(d.one_of({F::gelu, F::silu, F::hard_swish, F::leaky_relu}), y, 0.25, 0.75);
      },
      {.draws = 10, .kernel = "int8 matmul+gelu"});
}

TEST(CpuInteger, StepsBeyondTheLongestEpilogueRunByThemselves) {
  differential(
      [](Draw& d) {
        Value y = matmul(dequantized_input(d, {3, 9}), dequantized_weights(d, {9, 20}, 1));
        for (int i = 0; i < 71; ++i) y = unary(i % 2 == 0 ? UnaryFunction::negative : UnaryFunction::abs, y);
        return y;
      },
      {.draws = 1, .kernel = "int8 matmul"});
}

TEST(CpuInteger, DynamicQuantization) {
  differential(
      [](Draw& d) {
        const int64_t columns = d.near_tile_edge();
        const Value x = d.input({2, d.between(1, 9), 33});
        const Grid grid = choose_grid(x);
        const Value sums =
            integer_matmul(quantize(x, grid, DType::uint8), d.weight({33, columns}, DType::int8), grid.zero_point, {});
        const Value scale = grid.scale * d.weight(d.coin() ? Shape{} : Shape{columns}, DType::float32, 0.01);
        return cast(sums, DType::float32) * scale + d.weight({columns});
      },
      {.draws = 10, .kernel = "int8 matmul+affine"});
}

TEST(CpuInteger, PaddingCountsAsTheZeroPoint) {
  differential(
      [](Draw& d) {
        const int64_t groups = d.between(1, 3);
        const int64_t inputs = d.one_of({1, 1, 3, 4, 9});
        const int64_t outputs = groups * (d.coin() ? inputs : d.between(1, 20));
        Shape image{d.between(1, 2), groups * inputs, d.between(7, 12), d.between(7, 12)};
        Shape filters{outputs, inputs, d.between(1, 4), d.between(1, 4)};
        if (d.between(0, 4) == 0) {
          image.pop_back();
          filters.pop_back();
        }
        const Value x = d.input(extremes(d, image, byte_type(d)));
        const Value w = d.graph.constant(extremes(d, filters, byte_type(d)));
        return integer_conv(x, w, zero_point_or_none(d, {}, x.dtype()),
                            d.weight(d.coin() ? Shape{} : Shape{outputs}, w.dtype()),
                            {any_window(d, image.size() - 2), groups});
      },
      {.draws = 40, .kernel = "int8 depthwise"});
}

TEST(CpuInteger, ConvolutionsWithEpilogues) {
  differential(
      [](Draw& d) {
        const int64_t groups = d.between(1, 2);
        const Value x =
            dequantized_input(d, {d.between(1, 2), groups * d.between(2, 8), d.between(1, 9), d.between(1, 9)});
        const Value y = quantized_conv(d, x, groups * d.between(1, 35), d.one_of({1, 3}), d.between(1, 2), groups);
        return any_exact_epilogue(d, y, 1);
      },
      {.kernel = "int8 conv 3x3+affine"});
}

TEST(CpuInteger, WinogradIsExact) {
  differential(
      [](Draw& d) {
        const int64_t inputs = d.one_of({32, 64});
        const Value x =
            d.input(extremes(d, {d.between(1, 2), inputs, d.between(3, 13), d.between(3, 13)}, byte_type(d)));
        const Value w = d.graph.constant(extremes(d, {d.between(32, 50), inputs, 3, 3}, byte_type(d)));
        const auto axis = [&] { return WindowAxis{1, 1, d.between(0, 2), d.between(0, 2)}; };
        return integer_conv(x, w, d.weight({}, x.dtype()), d.weight({}, w.dtype()), {{{axis(), axis()}}});
      },
      {.draws = 8, .kernel = "int8 winograd"});
}

TEST(CpuInteger, WinogradWithEpiloguesRunsInBands) {
  differential(
      [](Draw& d) {
        const Value x = snapped(d, quantized_conv(d, dequantized_input(d, {1, 2, d.between(30, 41), 25}), 32));
        const Value y = snapped(d, quantized_conv(d, x, 32, 3)) + x;
        return quantized_conv(d, snapped(d, y), 2, 3, 2);
      },
      {.draws = 2, .kernel = "int8 winograd"});
}

TEST(CpuInteger, DepthwiseWithEpilogues) {
  differential(
      [](Draw& d) {
        const int64_t channels = d.near_tile_edge();
        const Value x = dequantized_input(d, {1, channels, d.between(9, 12), d.one_of({9, 10, 11, 53})});
        const Shape kernel{d.one_of({1, 3, 5}), d.one_of({2, 3, 5})};
        return any_exact_epilogue(d, quantized_conv(d, x, channels, kernel, any_window(d, 2), channels), 1);
      },
      {.draws = 16, .kernel = "int8 depthwise"});
}

TEST(CpuInteger, QuantizingRoundsAsTheReferenceDoes) {
  differential(
      [](Draw& d) {
        Tensor data = d.coin() ? sixteenths(d, {d.between(1, 3), d.near_tile_edge()}) : d.data({2, 5, 3, 17});
        const std::span<float> numbers = data.values<float>();
        for (const float special : {NAN, INFINITY, -INFINITY, 3e38F, -0.0F, std::nextafter(0.0625F, 0.0F)})
          numbers[d.between(0, std::ssize(numbers) - 1)] = special;
        const Value scale = d.input(Tensor::from<float>({}, {d.one_of({0.125F, 0.0071F})}));
        const Grid grid{scale, d.input({}, byte_type(d))};
        const Value bytes = any_quantized(d, d.input(data), grid);
        d.graph.add_output("bytes", bytes);
        return dequantize(bytes, grid);
      },
      {.kernel = "dequantize"});
}

TEST(CpuInteger, ElementwiseOpsOnOneArrayBecomeATable) {
  differential(
      [](Draw& d) {
        const Value x = snapped(d, dequantized_input(d, {d.between(1, 9), d.near_tile_edge()}) * 0.5);
        return any_quantized(d, x * snapped(d, clip(x + 1, 0, 2)));
      },
      {.draws = 12, .kernel = "look_up"});
}

TEST(CpuInteger, SumsOfBytes) {
  differential(
      [](Draw& d) {
        const Shape shape{d.between(1, 2), d.near_tile_edge(), 3, d.between(1, 9)};
        const Value other = transpose(dequantized_input(d, permuted(shape, {0, 2, 3, 1})), {0, 3, 1, 2});
        const Value sum = relu(dequantized_input(d, shape) + other);
        return d.coin() ? any_quantized(d, sum) : sum;
      },
      {.draws = 10, .kernel = "dequantize+residual+relu+quantize"});
}

/// Tall enough to run in bands, with a quantize and a dequantize after each op.
Value small_network(Draw& d) {
  Value x = snapped(d, d.input(sixteenths(d, {1, 3, 90, 36})));
  x = snapped(d, max_pooled(d, snapped(d, relu(quantized_conv(d, x, 16, 3)))));
  const Value mixed = snapped(d, quantized_conv(d, x, 16, 3, 1, 16));
  x = snapped(d, relu(snapped(d, quantized_conv(d, mixed, 16)) + x));
  return quantized_conv(d, snapped(d, concat({x, snapped(d, quantized_conv(d, x, 4))}, 1)), 5, 3, 2);
}

TEST(CpuInteger, NetworksRunInBands) { differential(small_network, {.draws = 3, .kernel = "+quantize (banded)"}); }

TEST(CpuInteger, BytesStayBytesThroughPoolsSumsAndReshapes) {
  Draw d(0);
  const Grid grid = any_grid(d, DType::uint8);
  const auto pair = [&](Value x) { return dequantize(quantize(x, grid, DType::uint8), grid); };
  const Value stem = pair(relu(quantized_conv(d, pair(d.input({1, 3, 9, 9})), 8, 3)));
  const Value x = pair(max_pooled(d, stem));
  const Value block = pair(relu(pair(quantized_conv(d, x, 8)) + x));
  const Value y = matmul(pair(reshape(block, {8, -1})), dequantized_weights(d, {x.type().count().number() / 8, 4}, 1));
  EXPECT_THAT(kernels_of(d, y),
              ElementsAre("quantize", "int8 conv 3x3", "max_pool_int8", "int8 conv 1x1", "int8 matmul"));
}

TEST(CpuInteger, AValueThatEachReaderQuantizesIsQuantizedOnceInItsProducer) {
  Draw d(0);
  const auto pair = [&](Value x) {
    const Grid grid{scalar_like(x, 0.125)};
    return dequantize(quantize(x, grid, DType::int8), grid);
  };
  const Value x = max_pooled(d, relu(quantized_conv(d, dequantized_input(d, {1, 3, 9, 9}), 8, 3)));
  const Value y = quantized_conv(d, pair(x), 8) + quantized_conv(d, pair(x), 8);
  EXPECT_THAT(kernels_of(d, y), ElementsAre("int8 conv 3x3", "max_pool_int8", "int8 conv 1x1", "int8 conv 1x1"));
}

TEST(CpuInteger, WeightsThatNoIntegerProductTakesRunAsFloats) {
  Draw d(0);
  const Value y = quantized_conv(d, d.input({1, 3, 9, 9}), 8, 3) * d.weight({8, 1, 1});
  EXPECT_THAT(kernels_of(d, y), ElementsAre("conv 3x3"));
}

TEST(CpuInteger, ASumThatCouldOverflowStaysInFloats) {
  Draw d(0);
  const Value y = matmul(dequantized_input(d, {2, 40000}), dequantized_weights(d, {40000, 2}, 1));
  EXPECT_THAT(kernels_of(d, y), ElementsAre("dequantize", "matmul"));
}

TEST(CpuInteger, ANaNReachesTheResultOfDynamicQuantization) {
  differential(
      [](Draw& d) {
        Tensor data = d.data({50});
        data.values<float>()[d.between(0, 49)] = NAN;
        const Value scale = choose_grid(d.input(data)).scale;
        EXPECT_TRUE(std::isnan(scale.node().op().evaluate(d.inputs)[0].values<float>()[0]));
        return scale;
      },
      {.draws = 3});
}

TEST(CpuInteger, AZeroPointForEachRowRunsOnTheReference) {
  differential(
      [](Draw& d) {
        return integer_matmul(d.input({3, 5}, DType::uint8), d.weight({5, 4}, DType::int8), d.weight({3}, DType::uint8),
                              {});
      },
      {.draws = 1, .kernel = "reference"});
}

}  // namespace
}  // namespace sampan::test
