// Rounded products against the reference, which rounds where the graph says.
#include "passes/precision/bfloat16.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "api/model_impl.h"
#include "devices/cpu/isa.h"
#include "ops/cast.h"
#include "ops/matmul.h"
#include "support/differential.h"
#include "support/layers.h"

namespace sampan::test {
namespace {

using namespace ir;

/// Rounds the factors of the product that gives `y`, and returns its new result.
Value with_rounded_factors(Draw& d, Value y, bool rounds_data) {
  d.graph.add_output("y", y);
  round_products(d.graph, {}, [&](const Node&) { return rounds_data; });
  return d.graph.take_outputs()[0].value;
}

TEST(CpuBFloat16, Products) {
  differential(
      [](Draw& d) {
        const int64_t depth = d.one_of({2, 16, 17, 18, 32, 46, 130});
        const int64_t columns = d.coin() ? d.near_tile_edge() : d.between(128, 270);
        const bool transpose = d.coin();
        const Value y = matmul(d.input({d.between(1, 2), d.one_of({1, 1, 2, 3, 7, 9, 13}), depth}),
                               d.weight(transpose ? Shape{columns, depth} : Shape{depth, columns}),
                               {.transpose_y = transpose, .alpha = d.one_of({1.0, 0.3})});
        return any_epilogue(d, with_rounded_factors(d, y, true), -1);
      },
      {.draws = 40});
}

TEST(CpuBFloat16, Convolutions) {
  differential(
      [](Draw& d) {
        const int64_t groups = d.one_of({1, 1, 2});
        const Value x =
            d.input({d.between(1, 2), groups * d.one_of({3, 16, 18, 34}), d.between(5, 7), d.between(5, 9)});
        const WindowAxis axis{d.between(1, 2), d.between(1, 2), d.between(0, 2), d.between(0, 2)};
        const Value y = conv(d, x, groups * d.near_tile_edge(), d.shape(2, 3), {{axis, axis}}, groups);
        return any_epilogue(d, with_rounded_factors(d, y, true), 1);
      },
      {.draws = 24, .amplification = 4});
}

TEST(CpuBFloat16, LargeWeightsAlone) {
  differential(
      [](Draw& d) {
        const int64_t columns = d.between(380, 400);
        const Value y = d.coin() ? matmul(d.input({d.between(1, 8), 351}), d.weight({351, columns}))
                                 : conv(d, d.input({1, 39, 4, 5}), columns, 3, 2);
        return any_epilogue(d, with_rounded_factors(d, y, false), 1);
      },
      {.draws = 4});
}

TEST(CpuBFloat16, ConvolutionsOfBFloat16Tensors) {
  differential(
      [](Draw& d) { return conv(d, d.input({1, d.between(1, 20), 6, 7}, DType::bfloat16), 9, d.one_of({1, 3})); },
      {.draws = 6, .kernel = "conv"});
}

TEST(CpuBFloat16, DataIsRoundedOnlyByTilesThatGainFromIt) {
  Draw d(0);
  d.graph.add_output("y", conv(d, relu(conv(d, d.input({1, 3, 6, 7}), 32)), 48));
  for (const cpu::Isa& isa : cpu::runnable_isas()) {
    const ScopedVariable cap("SAMPAN_MAX_ISA", std::string(isa.name));
    const Model model = compile_model(d.graph.clone(), {.precision = "bf16"});
    EXPECT_EQ(has_bfloat16_arithmetic(), isa.name == "avx512_bf16");
    EXPECT_EQ(std::ranges::count(model.op_types(), "cast"), has_bfloat16_arithmetic() ? 1 : 0);
    std::vector<ProfileEntry> profile;
    model.run(d.inputs, {.profile = &profile});
    for (const ProfileEntry& entry : profile) EXPECT_NE(entry.kernel, "convert");
  }
}

/// The gradient's graph reads the weights that the forward one has packed and dropped.
TEST(CpuBFloat16, PackedWeightsComeBackExactly) {
  constexpr int64_t size = 370;
  Draw d(0);
  const Value weights = d.weight({size, size});
  const Tensor rounded = converted(converted(weights.tensor(), DType::bfloat16), DType::float32);
  d.graph.add_output("y", matmul(d.input({size, size}), weights, {.transpose_y = true}));
  std::vector<float> identity(size * size);
  for (int64_t i = 0; i < size; ++i) identity[i * size + i] = 1;
  for (const cpu::Isa& isa : cpu::runnable_isas()) {
    const ScopedVariable cap("SAMPAN_MAX_ISA", std::string(isa.name));
    const Model model = compile_model(d.graph.clone(), {.precision = "bf16"});
    EXPECT_EQ(difference(model.vjp(d.inputs, {Tensor::from({size, size}, identity)}).at("x0"), rounded, 0), "");
  }
}

}  // namespace
}  // namespace sampan::test
