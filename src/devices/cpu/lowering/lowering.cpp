#include "devices/cpu/lowering/lowering.h"

#include "devices/cpu/lowering/epilogue_rules.h"
#include "devices/cpu/lowering/fused.h"
#include "devices/cpu/lowering/integer_rules.h"
#include "devices/cpu/lowering/ports.h"
#include "devices/cpu/operators/attention.h"
#include "devices/cpu/operators/bfloat16.h"
#include "ops/constants.h"
#include "ops/conv.h"
#include "ops/matmul.h"
#include "ops/reshape.h"

namespace sampan::cpu {
namespace {

using namespace ir;
using namespace ir::patterns;

Rules make_epilogue_rules() {
  Rules rules;
  add_epilogue_rules(rules, Pattern::node(has_float_epilogue, {}));
  return rules;
}

bool is_conv_along_one_axis(Value value) {
  return value.rank() == 3 && Fused::of(value.node()).product<Conv>() != nullptr;
}

/// It is one over images of a single row.
Value as_two_dimensional(const Match& m) {
  std::vector<Value> operands = m.root().node().operands();
  for (Value& operand : operands) {
    if (operand.rank() >= 2) operand = unsqueeze(operand, -2);
  }
  const Fused given = Fused::of(m.root().node());
  Conv conv = *given.product<Conv>();
  conv.window.axes.insert(conv.window.axes.begin(), WindowAxis{});
  return squeeze(emit(given.is_integer() ? Op(IntegerProduct{conv}) : Op(conv), std::move(operands)), {2});
}

/// Paddle's product of bytes is a quantized one with no zero points.
Value as_integer_product(const Match& m) {
  const MatMul& op = *m.root().producer<MatMul>();
  const DType dtype = m.root().dtype();
  std::vector<Value> operands = m.root().node().operands();
  operands.insert(operands.end(), {scalar_like(operands[0], 0), scalar_like(operands[1], 0)});
  if (dtype != DType::int32) operands.push_back(scalar(m.root().graph(), DType::float32, op.alpha));
  const Value sums = emit(IntegerProduct{MatMul{op.transpose_x, op.transpose_y, 1, op.batching}}, std::move(operands));
  return dtype == DType::int8 ? quantize(sums, {scalar_like(sums, 1)}, dtype) : sums;
}

Rules make_expansions() {
  const Pattern x = any();
  const Pattern y = any();
  const Pattern viewing = op<MatMul>({x, y}).where([](Value v) { return v.producer<MatMul>()->has_views(); });
  return {
      {"expand_views", viewing, [=](const Match& m) { return m.op<MatMul>(viewing).expand_views(m[x], m[y]); }},
      {"widen_conv", Pattern::node(is_bfloat16_conv, {}), [](const Match& m) { return widened_conv(m.root()); }},
      {"conv_1d_as_2d", op<Conv>().where(is_conv_along_one_axis), as_two_dimensional},
      {"conv_1d_as_2d", op<IntegerProduct>().where(is_conv_along_one_axis), as_two_dimensional},
      {"bytes_as_quantized", op<MatMul>().where([](Value v) { return is_byte_integer(v.node().operand(0).dtype()); }),
       as_integer_product},
  };
}

}  // namespace

const Rules& lowering_rules() {
  static const Rules rules = [] {
    Rules all = attention_rules();
    std::ranges::copy(make_epilogue_rules(), std::back_inserter(all));
    return all;
  }();
  return rules;
}

void lower(Graph& graph, const RuleFilter& is_allowed) {
  static const Rules expansions = make_expansions();
  rewrite(graph, expansions, [](std::string_view) { return true; });
  integer::lower(graph, is_allowed);
  // Attention goes first, or its mask would become the residual of its first product.
  static const Rules attention = attention_rules();
  rewrite(graph, attention, is_allowed);
  static const Rules epilogues = make_epilogue_rules();
  rewrite(graph, epilogues, is_allowed);
  if (is_allowed(fuse_pixels_name)) fuse_pixels(graph);
  if (is_allowed(fuse_argmax_name)) fuse_argmax(graph);
}

}  // namespace sampan::cpu
