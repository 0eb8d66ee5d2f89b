#include "ops/attention.h"

#include <cmath>

#include <gtest/gtest.h>

#include "ops/arange.h"
#include "ops/binary.h"
#include "ops/gather.h"
#include "ops/matmul.h"
#include "ops/reduce.h"
#include "ops/select.h"
#include "ops/sizes.h"
#include "ops/softmax.h"
#include "ops/transpose.h"
#include "ops/unary.h"
#include "passes/rules/rules.h"
#include "support/differential.h"

namespace sampan::test {
namespace {

using namespace ir;

/// [batch, heads, rows, columns], which may lie as [batch, rows, heads, columns] and may share its heads.
Value stack_of_heads(Draw& d, int64_t rows, int64_t columns) {
  const int64_t heads = d.one_of({3, 3, 1});
  return d.coin() ? d.input({2, heads, rows, columns}) : transpose(d.input({2, rows, heads, columns}), {0, 2, 1, 3});
}

Value any_attention(Draw& d, int64_t queries, int64_t keys) {
  const int64_t depth = d.between(1, 20);
  const int64_t width = d.coin() ? 16 : d.near_tile_edge();
  const MatMul scoring{.transpose_y = d.coin(), .alpha = d.one_of({1.0, 0.3})};
  const MatMul mixing{.transpose_y = d.between(0, 3) == 0};
  Value scores = matmul(stack_of_heads(d, queries, depth),
                        scoring.transpose_y ? stack_of_heads(d, keys, depth) : stack_of_heads(d, depth, keys), scoring);
  if (d.coin()) scores = scores + d.input(d.one_of<Shape>({{2, 1, 1, keys}, {queries, keys}, {3, queries, 1}}));
  const Value y = matmul(softmax(scores),
                         mixing.transpose_y ? stack_of_heads(d, width, keys) : stack_of_heads(d, keys, width), mixing);
  return d.coin() ? y : transpose(y, {0, 2, 1, 3});
}

TEST(CpuAttention, AnyLayoutAndMask) {
  differential([](Draw& d) { return any_attention(d, d.between(2, 30), d.near_tile_edge()); },
               {.draws = 40, .kernel = "attention"});
}

TEST(CpuAttention, OneQuery) {
  differential([](Draw& d) { return any_attention(d, 1, d.near_tile_edge()); }, {.draws = 60, .kernel = "attention"});
}

TEST(CpuAttention, SeveralBands) {
  differential([](Draw& d) { return any_attention(d, d.between(100, 130), 700); }, {.draws = 2, .kernel = "attention"});
}

/// Hides the keys after a position that grows with the query. The first queries may see none.
Value causally(Draw& d, Value scores, Value q, Value v) {
  const Value last = positions_along(q, 2) + static_cast<double>(d.between(-2, 5));
  const Value key = arange(gather(shape_of(v), scalar(d.graph, DType::int64, 2), 0));
  const Value hidden = scalar_like(scores, -HUGE_VAL);
  const BinaryFunction comparison = d.one_of({BinaryFunction::less, BinaryFunction::less_equal});
  return d.coin() ? select(binary(comparison, key, last), scores, hidden)
                  : select(binary(comparison, last, key), hidden, scores);
}

Value masked_attention(Draw& d, int64_t queries, int64_t keys) {
  const Axes open = d.coin() ? Axes{2} : Axes{};
  const Value q = d.input(d.data({2, 3, queries, 8}), open);
  const Value v = d.input(d.data({2, 3, keys, 16}), open);
  Value scores = matmul(q, d.input({2, 3, keys, 8}), {.transpose_y = true});
  for (int64_t masks = d.between(0, 2); masks > 0; --masks) {
    const Value noise = d.input(d.one_of<Shape>({{2, 1, 1, keys}, {queries, keys}, {3, queries, 1}, {}}));
    const Value filler = scalar_like(scores, d.one_of({-HUGE_VAL, -1e4, 0.5}));
    const Value is_low = less(noise, scalar_like(noise, -0.6));
    scores = d.coin() ? select(is_low, filler, scores) : d.coin() ? select(is_low, scores, filler) : noise + scores;
  }
  if (d.coin()) scores = causally(d, scores, q, v);
  const Value weights = softmax(scores);
  const int64_t guard = d.between(0, 2);
  if (guard == 0) return matmul(weights, v);
  const Value is_cleared = guard == 1 ? unary(UnaryFunction::is_nan, weights)
                                      : equal(reduce(Reduction::max, scores, {-1}), scalar_like(scores, -HUGE_VAL));
  return matmul(select(is_cleared, scalar_like(weights, 0), weights), v);
}

TEST(CpuAttention, SelectedKeysAndGuardsAgainstNaN) {
  differential(
      [](Draw& d) {
        const Value y = masked_attention(d, d.one_of({1, 7, 30}), d.near_tile_edge());
        Graph fused = d.graph.clone();
        fused.add_output("y", fused.nodes().back().result());
        rewrite(fused, transformer_rules(), [](std::string_view) { return true; });
        EXPECT_NE(fused.outputs()[0].value.producer<Attention>(), nullptr) << to_string(fused);
        return y;
      },
      {.draws = 60, .kernel = "attention", .may_fall_back = true});  // in making the masks
}

TEST(CpuAttention, CausalBandsSkipLaterKeys) {
  differential(
      [](Draw& d) {
        const Value q = d.input(d.data({1, 1, 230, 8}), d.coin() ? Axes{2} : Axes{});
        const Value v = d.input({1, 1, 250, 16});
        return matmul(softmax(causally(d, matmul(q, d.input({1, 1, 8, 250})), q, v)), v);
      },
      {.draws = 4, .kernel = "attention", .may_fall_back = true});
}

TEST(CpuAttention, AMaskMayAddQueriesAndKeys) {
  differential(
      [](Draw& d) {
        const Value scores = matmul(d.input({1, 4}), d.input({4, 1})) + d.input({2, 5, 9});
        return matmul(softmax(scores), d.input({9, 6}));
      },
      {.draws = 1, .kernel = "attention"});
}

}  // namespace
}  // namespace sampan::test
