// Every rule, against the reference: it fires, it keeps the answer, and it leaves observed intermediates alone.
#include <numbers>

#include <gmock/gmock.h>

#include "api/model_impl.h"
#include "devices/cpu/lowering/integer_rules.h"
#include "devices/cpu/lowering/lowering.h"
#include "ops/cast.h"
#include "ops/composites.h"
#include "ops/concat.h"
#include "ops/layer_norm.h"
#include "ops/matmul.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/sizes.h"
#include "ops/slice.h"
#include "ops/softmax.h"
#include "ops/transpose.h"
#include "passes/optimize.h"
#include "passes/precision/qdq.h"
#include "support/differential.h"
#include "support/quantized_layers.h"

namespace sampan::test {
namespace {

using namespace ir;
using testing::ElementsAre;

struct RuleCase {
  std::string_view rule;
  Case build;
};

Value wide(Draw& d) { return d.input(d.data({3, 17}, DType::float32, 5)); }
Value some_conv(Draw& d) { return conv(d, d.image({2, 4, 5, 6}), 6, d.one_of({1, 3}), 1, d.one_of({1, 2})); }
Value some_transposed(Draw& d) {
  return emit(ConvTranspose{{{{2}, {2}}}, 2, {0, 0}}, {d.image({1, 4, 3, 3}), d.weight({4, 3, 2, 2})});
}
Value any_conv(Draw& d) { return d.coin() ? some_conv(d) : some_transposed(d); }
Value by_channel(Draw& d) { return d.weight(d.one_of<Shape>({{}, {1}, {6, 1, 1}, {1, 6, 1, 1}})); }
Value product_of_inputs(Draw& d) { return matmul(d.input({2, 5, 7}), d.input({7, 6})); }
Value heads(Draw& d) { return transpose(reshape(d.input({2, 5, 12}), {0, 0, 3, -1}, Zero::copies_size), {0, 2, 1, 3}); }
Value integer_sums(Draw& d) {
  return integer_matmul(d.input({5, 7}, byte_type(d)), d.weight({7, 6}, byte_type(d)), {}, {});
}
Value scaled_sums(Draw& d) {
  std::vector<Value> operands = integer_sums(d).node().operands();
  operands.push_back(powers_of_two(d, {6}, -13));
  return emit(IntegerProduct{MatMul{}}, std::move(operands));
}

const std::vector<RuleCase>& rule_cases() {
  using F = UnaryFunction;
  const auto of_wide = [](Value (*formula)(Value)) { return [formula](Draw& d) { return formula(wide(d)); }; };
  static const std::vector<RuleCase> cases{
      {"fold_constants",
       [](Draw& d) {
         const Value x = wide(d);
         const Value stored = d.weight({3, 17});
         const Value pending = relu(x);
         const Value y = x + exp(pending);
         d.graph.replace(pending, stored);
         return y;
       }},
      {"fold_shapes",
       [](Draw& d) {
         const Value x = some_conv(d);
         const Value sizes = shape_of(x);
         return reshape(relu(x), concat({slice(sizes, 0, 0, 2), slice(sizes, 0, 2, 3) * slice(sizes, 0, 3, 4)}, 0));
       }},
      {"remove_identity", of_wide([](Value x) { return relu(x * 1 + 0); })},
      {"remove_identity", of_wide([](Value x) { return relu(transpose(reshape(x, {3, -1}), {0, 1})); })},
      {"remove_identity", of_wide([](Value x) { return relu(slice(slice(x, 1, 0, 17), 0, -1, -Slice::beyond, -1)); })},
      {"merge_reshapes", of_wide([](Value x) { return reshape(reshape(x, Shape{-1}), {17, 3}); })},
      {"merge_transposes",
       [](Draw& d) { return relu(transpose(transpose(d.input({2, 3, 4, 5}), d.permutation(4)), d.permutation(4))); }},
      {"subtract_to_add", [](Draw& d) { return wide(d) - d.weight({17}); }},
      {"square", of_wide([](Value x) { return binary(BinaryFunction::power, x, scalar_like(x, 2)); })},
      {"silu", of_wide([](Value x) { return sigmoid(x) * x; })},
      {"hard_swish", of_wide([](Value x) { return x * hard_sigmoid(x, 0.2, 0.4); })},
      {"hard_swish", of_wide([](Value x) { return clip(x + 3, 0, 6) * x / 6; })},
      {"hard_swish", of_wide([](Value x) { return x * (clip(x + 3, 0, 6) * (1.0 / 6)); })},
      {"gelu", of_wide([](Value x) { return x * 0.5 * (unary(F::erf, x / std::numbers::sqrt2) + 1); })},
      {"gelu", of_wide([](Value x) { return (unary(F::erf, x * std::sqrt(0.5)) + 1) * x * 0.5; })},
      {"gelu", of_wide([](Value x) {
         return x * 0.5 * (tanh((x + x * x * x * 0.044715) * std::sqrt(2 / std::numbers::pi)) + 1);
       })},
      {"gelu", of_wide([](Value x) {
         return (tanh(x * std::sqrt(2 / std::numbers::pi) * (x * 0.044715 * x + 1)) + 1) * x * 0.5;
       })},
      {"cube", of_wide([](Value x) { return binary(BinaryFunction::power, x, scalar_like(x, 3)); })},
      {"fuse_elementwise", of_wide([](Value x) { return tanh(x) * exp(x); })},
      {"residual_gate",
       [](Draw& d) {
         const Value x = some_conv(d);
         return x + sigmoid(mean(x, {2, 3})) * x;
       }},
      {"scale_into_conv", [](Draw& d) { return any_conv(d) * by_channel(d); }},
      {"scale_into_conv", [](Draw& d) { return any_conv(d) / (by_channel(d) + 2); }},
      {"mean_before_conv", [](Draw& d) { return mean(conv(d, d.image({2, 4, 5, 6}), 6), {2, 3}); }},
      {"merge_convs_in_series",
       [](Draw& d) { return conv(d, conv(d, d.image({2, 4, 5, 6}), 9, d.one_of({1, 3}), d.between(1, 2)), 2); }},
      {"merge_parallel_convs",
       [](Draw& d) {
         const Value x = d.image({2, 4, 7, 6});
         const int64_t stride = d.between(1, 2);
         const int64_t groups = d.one_of({1, 2, 4});
         const Value square = conv(d, x, 4, 5, stride, groups);
         const Value line = conv(d, x, 4, {3, 1}, {{{stride, 1, 1, 1}, {stride}}}, groups);
         return d.coin() ? square + line : line + square;
       }},
      {"fuse_log_softmax",
       [](Draw& d) { return log_softmax(d.input({3, d.between(1, 70)}) * d.one_of({1.0, 300.0})); }},
      {"fuse_rms_norm",
       [](Draw& d) {
         const int64_t length = d.between(32, 70);
         const Value x = d.input({3, 2, length});
         const Value power = mean(x * x, {-1}) + 1e-3;
         const Value y = d.coin()   ? x / sqrt(power)
                         : d.coin() ? x * unary(UnaryFunction::rsqrt, power)
                                    : x * (1 / sqrt(power));
         return d.coin() ? y : y * d.weight({1, length});
       }},
      {"fuse_attention",
       [](Draw& d) {
         const Value scores = matmul(d.input({2, 5, 7}), d.input({2, 7, 6}));
         return matmul(softmax(d.coin() ? scores : d.input({6}) + scores), d.input({2, 6, 3}));
       }},
      {"bias_into_conv", [](Draw& d) { return by_channel(d) + any_conv(d); }},
      {"matmul_v2_scale_fuse_pass", [](Draw& d) { return matmul(d.input({5, 7}), d.weight({7, 6})) * 1.7; }},
      {"matmul_scale_fuse_pass",
       [](Draw& d) { return d.coin() ? product_of_inputs(d) * -0.3 : product_of_inputs(d) / 8; }},
      {"reshape_transpose_matmul_mkldnn_fuse_pass",
       [](Draw& d) { return matmul(heads(d), heads(d), {.transpose_y = true}); }},
      {"matmul_transpose_reshape_mkldnn_fuse_pass",
       [](Draw& d) {
         return reshape(transpose(matmul(d.input({2, 3, 5, 4}), d.input({2, 3, 4, 6})), {0, 2, 1, 3}), {0, 0, 18},
                        Zero::copies_size);
       }},
      {"transpose_into_matmul",
       [](Draw& d) {
         return matmul(swap_axes(d.input({2, 7, 5}), 1, 2), swap_axes(d.input({7, 6}), 0, 1), {.transpose_y = true});
       }},
      {"layer_norm", of_wide([](Value x) {
         const Value centred = x - mean(x, {-1});
         return centred / sqrt(mean(centred * centred, {-1}) + 1e-5);
       })},
      {"affine_into_layer_norm", [](Draw& d) { return layer_norm(wide(d), {}, {}) * d.weight({17}) + d.weight({17}); }},
      {"log_softmax", of_wide([](Value x) {
         const Value shifted = x - reduce(Reduction::max, x, {1});
         return shifted - unary(F::log, sum(exp(shifted), {1}));
       })},
      {"fuse_bias", [](Draw& d) { return product_of_inputs(d) + d.weight({6}) + d.weight({1}); }},
      {"fuse_activation", [](Draw& d) { return gelu(d.coin() ? any_conv(d) : product_of_inputs(d)); }},
      {"fuse_affine", [](Draw& d) { return (relu(any_conv(d)) * by_channel(d) + by_channel(d)) * by_channel(d); }},
      {"fuse_residual",
       [](Draw& d) {
         const Value x = some_conv(d);
         return relu(x + (d.coin() ? relu(conv(d, x, 6, 3)) : conv(d, x, 6)));
       }},
      {"move_integers",
       [](Draw& d) { return slice(transpose(reshape(dequantized_input(d, {6, 4}), {4, 6}), {1, 0}), 0, 1, 5); }},
      {"move_integers",
       [](Draw& d) { return reshape(transpose(dequantized_weights(d, {6, 4}, 1), {1, 0}), {4, 2, 3}); }},
      {"move_integers", [](Draw& d) { return reshape(dequantized_weights(d, {2, 3, 4}, 2), {6, 4}); }},
      {"integer_conv", [](Draw& d) { return quantized_conv(d, dequantized_input(d, {2, 4, 5, 6}), 6, 3); }},
      {"integer_matmul",
       [](Draw& d) { return matmul(dequantized_input(d, {2, 5, 7}), dequantized_weights(d, {7, 6}, 1)); }},
      {"integer_matmul",
       [](Draw& d) {
         return matmul(dequantized_input(d, {2, 3, 7, 5}), dequantized_input(d, {2, 3, 7, 4}),
                       {.transpose_x = true, .batching = Batching::paired, .out_view = {{0, 0, -1}, {0, 2, 1, 3}}});
       }},
      {"scale_into_integer_product",
       [](Draw& d) { return cast(integer_sums(d), DType::float32) * (d.input(Shape{}) * d.weight({6})); }},
      {"scale_into_integer_product",
       [](Draw& d) {
         return cast(integer_sums(d) + cast(d.input({6}, DType::int8), DType::int32), DType::float32) *
                d.input(Shape{});
       }},
      {"fuse_affine", [](Draw& d) { return relu(scaled_sums(d)) / 2 + 0.5; }},
      {"fuse_quantize", [](Draw& d) { return any_quantized(d, snapped(d, scaled_sums(d))); }},
      {"look_up", [](Draw& d) { return any_quantized(d, gelu(dequantized_input(d, {3, 17}))); }},
      {"add_bytes", [](Draw& d) { return dequantized_input(d, {3, 17}) + dequantized_input(d, {3, 17}); }},
      {"pool_bytes",
       [](Draw& d) { return emit(Pool{Pooling::max, {2, 2}, {{{2}, {2}}}}, {dequantized_input(d, {1, 3, 5, 6})}); }},
      {"quantize_early", [](Draw& d) { return any_quantized(d, concat({dequantized_input(d, {2, 17}), wide(d)}, 0)); }},
      {"quantize_early", [](Draw& d) { return any_quantized(d, transpose(scaled_sums(d), {1, 0})); }},
  };
  return cases;
}

std::array<const Rules*, 5> all_rules() {
  return {&quantizing_rules(), &simplifying_rules(), &fusing_rules(), &cpu::integer::lowering_rules(),
          &cpu::lowering_rules()};
}

size_t apply_only(Graph& graph, std::string_view rule) {
  size_t count = 0;
  for (const Rules* rules : all_rules()) {
    // These two also follow an activation that is fused already.
    if (rule == "fuse_affine" || rule == "fuse_residual")
      rewrite(graph, *rules, [](std::string_view name) { return name == "fuse_activation"; });
    count += rewrite(graph, *rules, [&](std::string_view name) { return name == rule; });
  }
  return count;
}

std::vector<Tensor> on_reference(const Graph& graph, const Draw& d) {
  return compile_model(graph.clone(), {.device = "reference", .optimize = false}).run(d.inputs);
}

class EachRule : public testing::TestWithParam<size_t> {
 protected:
  static const RuleCase& current() { return rule_cases()[GetParam()]; }

  /// Applies the rule alone, and returns how often it fired.
  static size_t check(Draw& d) {
    d.graph.remove_unused();
    Graph rewritten = d.graph.clone();
    const size_t count = apply_only(rewritten, current().rule);
    const std::vector<Tensor> want = on_reference(d.graph, d);
    const std::vector<Tensor> got = on_reference(rewritten, d);
    for (size_t i = 0; i < want.size(); ++i)
      EXPECT_EQ(difference(got[i], want[i], tolerance_for(d.graph)), "") << to_string(rewritten);
    return count;
  }
};

TEST_P(EachRule, FiresAndKeepsTheAnswer) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    Draw d(seed);
    d.graph.add_output("y", current().build(d));
    EXPECT_GT(check(d), 0) << "seed " << seed << "\n" << to_string(d.graph);
  }
}

TEST_P(EachRule, KeepsIntermediatesThatAreOutputsOrHaveOtherReaders) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    Draw d(seed);
    d.graph.add_output("y", current().build(d));
    std::vector<Value> inner;
    for (const Node& node : d.graph.nodes()) {
      if (!node.is_leaf() && d.coin()) inner.push_back(node.result());
    }
    for (const Value value : inner) d.graph.add_output(text(d.graph.outputs().size()), d.coin() ? value : -value);
    check(d);
  }
}

TEST_P(EachRule, HoldsOnTheCpuBesideAllOthers) { differential(current().build, {.draws = 3, .may_fall_back = true}); }

INSTANTIATE_TEST_SUITE_P(Rules, EachRule, testing::Range<size_t>(0, rule_cases().size()),
                         [](const auto& test) { return text(rule_cases()[test.param].rule, "_", test.param); });

TEST(Rules, ALayerNormIsFoundAfterItsPowerBecomesAProduct) {
  Draw d(0);
  const Value x = wide(d);
  const Value centred = x - mean(x, {-1});
  const Value y = centred / sqrt(mean(binary(BinaryFunction::power, centred, scalar_like(x, 2)), {-1}) + 1e-5);
  d.graph.add_output("y", y);
  rewrite(d.graph, simplifying_rules(), [](std::string_view) { return true; });
  EXPECT_EQ(d.graph.outputs()[0].value.node().op().name(), "layer_norm");
}

TEST(Rules, EveryRuleHasACase) {
  for (const Rules* rules : all_rules()) {
    for (const Rule& rule : *rules)
      EXPECT_GT(std::ranges::count(rule_cases(), rule.name, &RuleCase::rule), 0) << rule.name;
  }
}

std::vector<std::string> ops_left(Draw& d, Value y, std::vector<std::string> disable = {}) {
  d.graph.add_output("y", y);
  return compile_model(d.graph.clone(), {.disable = std::move(disable)}).op_types();
}

TEST(Rules, ABatchNormFoldsIntoItsConvolutionUnlessDisabled) {
  Draw d(0);
  const Value y = some_conv(d) * d.weight({6, 1, 1}) + d.weight({6, 1, 1});
  EXPECT_THAT(ops_left(d, y), ElementsAre("conv"));
  EXPECT_THAT(ops_left(d, y, {"bias_into_conv"}), ElementsAre("conv", "add"));
}

TEST(Rules, AConstantThatVariesInSpaceStaysOutOfTheConvolution) {
  Draw d(0);
  EXPECT_THAT(ops_left(d, conv(d, d.input({1, 3, 6, 6}), 6) * d.weight({6})), ElementsAre("conv", "multiply"));
}

TEST(Rules, ConvolutionsStayApartIfMergingCostsMoreOrMovesAWindow) {
  Draw bottleneck(0);
  EXPECT_THAT(ops_left(bottleneck, conv(bottleneck, conv(bottleneck, bottleneck.input({1, 16, 4, 4}), 2), 16)),
              ElementsAre("conv", "conv"));
  Draw d(0);
  const Value x = d.input({1, 3, 6, 6});
  const Value shifted = conv(d, x, 4, {3, 3}, {{{1, 1, 2, 0}, {1, 1, 1, 1}}});
  EXPECT_THAT(ops_left(d, conv(d, x, 4, 3) + shifted), ElementsAre("conv", "conv", "add"));
}

TEST(Rules, AScalarThatRaisesTheRankIsNotRemoved) {
  Draw d(0);
  EXPECT_THAT(ops_left(d, wide(d) * d.graph.constant(Tensor::from<float>({1, 1, 1}, {1}))), ElementsAre("multiply"));
}

TEST(Rules, ShapeArithmeticBlocksNoFusion) {
  Draw d(0);
  const Value x = some_conv(d);
  const Value batch = cast(slice(shape_of(x), 0, 0, 1), DType::float32);
  EXPECT_THAT(ops_left(d, flatten(x * 2, 2, 4) + batch), ElementsAre("cast", "conv", "reshape", "add"));
}

TEST(Rules, RulesThatUndoEachOtherStop) {
  Draw d(0);
  d.graph.add_output("y", relu(wide(d)));
  const Pattern x = patterns::any();
  const Rules endless{{"again", patterns::unary(UnaryFunction::relu, x), [=](const Match& m) { return relu(m[x]); }}};
  EXPECT_GT(rewrite(d.graph, endless, [](std::string_view) { return true; }), 1);
  EXPECT_THAT(op_types(d.graph), ElementsAre("relu"));
}

}  // namespace
}  // namespace sampan::test
