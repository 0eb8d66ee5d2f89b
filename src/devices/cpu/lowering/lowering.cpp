#include "devices/cpu/lowering/lowering.h"

#include "devices/cpu/lowering/fused.h"
#include "devices/cpu/lowering/ports.h"
#include "devices/cpu/operators/attention.h"
#include "devices/cpu/operators/bfloat16.h"
#include "devices/cpu/operators/operators.h"
#include "ops/binary.h"
#include "ops/conv.h"
#include "ops/matmul.h"
#include "ops/reshape.h"
#include "passes/channels.h"

namespace sampan::cpu {
namespace {

using namespace ir;
using namespace ir::patterns;
using Residual = Fused::Residual;

/// Whether the value comes from a kernel that has an epilogue.
bool has_epilogue(Value value) {
  if (value.producer<Fused>() != nullptr) return true;
  const Node& node = value.node();
  if (value.producer<MatMul>() != nullptr) {
    const bool is_plain =
        is_float(value.dtype()) && size_of(value.dtype()) >= 4 && value.dtype() == node.operand(0).dtype();
    return is_plain && node.operand(1).rank() >= 2;
  }
  return (value.producer<Conv>() != nullptr || value.producer<ConvTranspose>() != nullptr) && has_operator(node);
}

bool is_float32(Value value) { return value.dtype() == DType::float32; }

Value with_steps(Value head, Fused fused) { return emit(std::move(fused), head.node().operands()); }

Value with_bias(Value head, Value constant) {
  Fused fused = Fused::of(head.node());
  const Value bias = per_channel(constant, head, fused.channel_axis());
  if (!bias || fused.head.as<MatMul>() == nullptr || fused.activation || fused.scale) return {};
  fused.bias = (fused.bias ? bias + head.graph().constant(*fused.bias) : bias).tensor();
  return with_steps(head, std::move(fused));
}

Value with_residual(Value head, Value other) {
  Fused fused = Fused::of(head.node());
  if (fused.residual != Residual::none || other.shape() != head.shape() || fused.head.as<ConvTranspose>() != nullptr)
    return {};
  fused.residual = fused.activation || fused.scale ? Residual::last : Residual::before_activation;
  std::vector<Value> operands = head.node().operands();
  operands.push_back(other);
  return emit(std::move(fused), std::move(operands));
}

Value with_activation(Value head, const Unary& activation) {
  Fused fused = Fused::of(head.node());
  if (fused.activation || fused.scale || !has_kernel(activation.function)) return {};
  // With very few channels an epilogue works on mostly empty vectors, where a pass of its own would fill them.
  const Size& channels = head.dim(fused.channel_axis());
  if (channels.is_number() && channels.number() < 4 && activation.function != UnaryFunction::relu) return {};
  fused.activation = activation;
  return with_steps(head, std::move(fused));
}

Value with_affine(Value head, Value constant, BinaryFunction function) {
  Fused fused = Fused::of(head.node());
  const Value numbers = per_channel(constant, head, fused.channel_axis());
  if (!numbers || fused.residual == Residual::last) return {};
  const Value scale = fused.scale ? head.graph().constant(*fused.scale) : numbers * 0 + 1;
  const Value shift = fused.shift ? head.graph().constant(*fused.shift) : numbers * 0;
  fused.scale = (function == BinaryFunction::multiply ? scale * numbers : scale).tensor();
  fused.shift = binary(function, shift, numbers).tensor();
  return with_steps(head, std::move(fused));
}

Rules make_epilogue_rules() {
  const Pattern head = Pattern::node(has_epilogue, {});
  const Pattern head32 = head.where(is_float32);
  const Pattern c = constant();
  const Pattern other = any();
  return {
      {"fuse_bias", head + c, [=](const Match& m) { return with_bias(m[head], m[c]); }},
      {"fuse_affine", head32 + c, [=](const Match& m) { return with_affine(m[head32], m[c], BinaryFunction::add); }},
      {"fuse_affine", head32 * c,
       [=](const Match& m) { return with_affine(m[head32], m[c], BinaryFunction::multiply); }},
      {"fuse_residual", head + other, [=](const Match& m) { return with_residual(m[head], m[other]); }},
      {"fuse_activation", op<Unary>({head32}),
       [=](const Match& m) { return with_activation(m[head32], *m.root().producer<Unary>()); }},
  };
}

/// A convolution along one axis is one over images of a single row.
Value as_two_dimensional(const Match& m) {
  std::vector<Value> operands = m.root().node().operands();
  for (const size_t i : {0, 1}) operands[i] = unsqueeze(operands[i], 2);
  Conv conv = *m.root().producer<Conv>();
  conv.window.axes.insert(conv.window.axes.begin(), WindowAxis{});
  return squeeze(emit(std::move(conv), std::move(operands)), {2});
}

Rules make_expansions() {
  const Pattern x = any();
  const Pattern y = any();
  const Pattern viewing = op<MatMul>({x, y}).where([](Value v) { return v.producer<MatMul>()->has_views(); });
  return {
      {"expand_views", viewing, [=](const Match& m) { return m.op<MatMul>(viewing).expand_views(m[x], m[y]); }},
      {"widen_conv", Pattern::node(is_bfloat16_conv, {}), [](const Match& m) { return widened_conv(m.root()); }},
      {"conv_1d_as_2d", op<Conv>().where([](Value v) { return v.rank() == 3; }), as_two_dimensional},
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
  // Attention goes first, or its mask would become the residual of its first product.
  static const Rules attention = attention_rules();
  rewrite(graph, attention, is_allowed);
  static const Rules epilogues = make_epilogue_rules();
  rewrite(graph, epilogues, is_allowed);
  if (is_allowed(fuse_pixels_name)) fuse_pixels(graph);
  if (is_allowed(fuse_argmax_name)) fuse_argmax(graph);
}

}  // namespace sampan::cpu
