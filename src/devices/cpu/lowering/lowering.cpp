#include "devices/cpu/lowering/lowering.h"

#include "devices/cpu/lowering/epilogue_rules.h"
#include "devices/cpu/lowering/formula.h"
#include "devices/cpu/lowering/fused.h"
#include "devices/cpu/lowering/integer_rules.h"
#include "devices/cpu/lowering/ports.h"
#include "devices/cpu/lowering/windows.h"
#include "devices/cpu/operators/bfloat16.h"
#include "devices/cpu/operators/folder.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/constants.h"
#include "ops/conv.h"
#include "ops/matmul.h"
#include "ops/resample.h"
#include "ops/reshape.h"
#include "ops/softmax.h"
#include "passes/rules/rules.h"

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

Value widened_reduction(const Match& m) {
  const Reduce& op = *m.root().producer<Reduce>();
  const Value x = m.root().node().operand(0);
  const DType wide = reduced_as(op, x.dtype());
  return wide != x.dtype() ? stated_cast(emit(op, {stated_cast(x, wide)}), x.dtype()) : Value();
}

bool is_int32_product(Value value) {
  const Value x = value.node().operand(0);
  if (x.dtype() != DType::int32) return false;
  const Size& depth = x.dim(x.rank() > 1 && value.producer<MatMul>()->transpose_x ? -2 : -1);
  return depth.is_number() && depth.number() <= 1 << 20;
}

/// Sums of products of 16-bit halves are exact in float64, and the two high halves add nothing to the low 32 bits.
Value as_products_of_halves(const Match& m) {
  const MatMul& op = *m.root().producer<MatMul>();
  const auto halves = [&](size_t side) {
    const Value x = m.root().node().operand(side);
    return std::pair(stated_cast(binary(BinaryFunction::shift_right, x, scalar_like(x, 16)), DType::float64),
                     stated_cast(binary(BinaryFunction::bitwise_and, x, scalar_like(x, 0xFFFF)), DType::float64));
  };
  const auto times = [&](Value x, Value y) { return matmul(x, y, {op.transpose_x, op.transpose_y, 1, op.batching}); };
  const auto wrapped = [](Value sums) { return stated_cast(stated_cast(sums, DType::int64), DType::int32); };
  const auto [x_high, x_low] = halves(0);
  const auto [y_high, y_low] = halves(1);
  return wrapped(times(x_low, y_low)) + wrapped(times(x_high, y_low) + times(x_low, y_high)) * 0x10000;
}

bool picks_small_integers(Value value) {
  return size_of(value.dtype()) < sizeof(float) && value.producer<Resample>()->filter == Resample::Filter::nearest &&
         value.producer<Resample>()->grid != Resample::Grid::region;
}

Value picked_as_floats(const Match& m) {
  std::vector<Value> operands = m.root().node().operands();
  operands[0] = stated_cast(operands[0], DType::float32);
  return stated_cast(emit(m.root().node().op(), std::move(operands)), m.root().dtype());
}

Value spelled_out_softmax(const Match& m) {
  const Axes axes{m.root().producer<Softmax>()->axis};
  const Value x = m.root().node().operand(0);
  const Value terms = exp(x - reduce(Reduction::max, x, axes));
  return terms / sum(terms, axes);
}

Rules make_expansions() {
  return {
      {"widen_conv", Pattern::node(is_bfloat16_conv, {}), [](const Match& m) { return widened_conv(m.root()); }},
      {"conv_1d_as_2d", op<Conv>().where(is_conv_along_one_axis), as_two_dimensional},
      {"conv_1d_as_2d", op<IntegerProduct>().where(is_conv_along_one_axis), as_two_dimensional},
      {"bytes_as_quantized", op<MatMul>().where([](Value v) { return is_byte_integer(v.node().operand(0).dtype()); }),
       as_integer_product},
      {"widen_reduction", op<Reduce>(), widened_reduction},
      {"widen_product", op<MatMul>().where(is_int32_product), as_products_of_halves},
      {"widen_picking", op<Resample>().where(picks_small_integers), picked_as_floats},
      {"spell_out_softmax", op<Softmax>().where([](Value v) { return v.dtype() == DType::float64; }),
       spelled_out_softmax},
      window_expansion(),
  };
}

}  // namespace

const Rules& lowering_rules() {
  static const Rules rules = [] {
    Rules all = transformer_rules();
    std::ranges::copy(make_epilogue_rules(), std::back_inserter(all));
    std::ranges::copy(formula_rules(), std::back_inserter(all));
    return all;
  }();
  return rules;
}

void lower(Graph& graph, const RuleFilter& is_allowed) {
  static const Rules expansions = make_expansions();
  rewrite(graph, expansions, [](std::string_view) { return true; });
  integer::lower(graph, is_allowed);
  // Attention goes first, or its mask would become the residual of its first product.
  rewrite(graph, transformer_rules(), is_allowed);
  static const Rules epilogues = make_epilogue_rules();
  rewrite(graph, epilogues, is_allowed);
  if (is_allowed(fuse_pixels_name)) fuse_pixels(graph);
  if (is_allowed(fuse_argmax_name)) fuse_argmax(graph);
  rewrite(graph, formula_rules(), is_allowed);
}

}  // namespace sampan::cpu
