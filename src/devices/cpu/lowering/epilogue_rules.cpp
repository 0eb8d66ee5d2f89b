#include "devices/cpu/lowering/epilogue_rules.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "devices/cpu/lowering/fused.h"
#include "devices/cpu/lowering/integer_ops.h"
#include "devices/cpu/operators/operators.h"
#include "ops/binary.h"
#include "passes/channels.h"

namespace sampan::cpu {
namespace {

using namespace ir;
using namespace ir::patterns;
using Step = Fused::Step;

/// Of an integer kernel, which runs any list. Each new step copies those before it.
constexpr size_t most_steps = 64;

/// A float kernel has a place for each of these in turn, and in float64 only for the first two.
bool fits_float_kernel(const std::vector<Step>& steps, DType dtype) {
  constexpr std::array places{&Step::is_bias, &Step::is_residual, &Step::is_activation, &Step::is_affine,
                              &Step::is_residual};
  size_t placed = 0;
  for (const auto takes : std::span(places).first(dtype == DType::float32 ? places.size() : 2)) {
    if (placed < steps.size() && std::invoke(takes, steps[placed])) ++placed;
  }
  return placed == steps.size();
}

/// An op that is getting another step.
struct Draft {
  explicit Draft(Value head) : result(head), fused(Fused::of(head.node())), operands(head.node().operands()) {
    if (head.producer<Dequantize>() == nullptr) return;
    const Node& inner = operands[0].node();
    fused = Fused::of(inner);
    fused.steps.push_back({{.kind = Action::Kind::snap,
                            .levels = fused.levels,
                            .coding = integer::stored_coding(head.node()),
                            .scale = integer::stored_scale(head.node())}});
    fused.bytes.reset();
    operands = inner.operands();
  }

  /// None unless the constant has a number for each channel.
  std::vector<double> by_channel(Value constant, bool inverts = false) const {
    if (fused.head.as<Dequantize>() != nullptr) return {};
    Value vector = per_channel(constant, result, fused.channel_axis());
    if (vector && inverts) vector = per_channel(1 / vector, vector, 0);
    return vector ? elements<double>(vector.tensor()) : std::vector<double>();
  }
  /// A float32 kernel's constants are rounded at each step, as folding them would.
  double rounded(double x) const {
    return fused.is_integer() || result.dtype() != DType::float32 ? x : static_cast<float>(x);
  }
  Value build() {
    const bool fits =
        fused.is_integer() ? fused.steps.size() <= most_steps : fits_float_kernel(fused.steps, result.dtype());
    return fits ? emit(std::move(fused), std::move(operands)) : Value();
  }

  Value result;
  Fused fused;
  std::vector<Value> operands;
};

/// A convolution has its own operand for this, and an integer product an affine step at no cost.
Value with_bias(Draft draft, Value constant) {
  std::vector<Step>& steps = draft.fused.steps;
  const auto only_adds = [](const Step& step) { return step.is_bias() || step.is_residual(); };
  if (draft.fused.head.as<MatMul>() == nullptr || !std::ranges::all_of(steps, only_adds)) return {};
  const std::vector<double> numbers = draft.by_channel(constant);
  if (numbers.empty()) return {};
  if (steps.empty() || !steps[0].is_bias())
    steps.insert(steps.begin(), {{Action::Kind::affine}, {}, std::vector(numbers.size(), 0.0)});
  for (size_t i = 0; i < numbers.size(); ++i) steps[0].shifts[i] = draft.rounded(steps[0].shifts[i] + numbers[i]);
  return draft.build();
}

Value with_affine(Draft draft, Value constant, BinaryFunction function) {
  // Only beside the errors of bytes is a reciprocal as good as a division.
  const bool divides = function == BinaryFunction::divide;
  const std::vector<double> numbers = draft.by_channel(constant, divides);
  if (numbers.empty() || (divides && !draft.fused.is_integer())) return {};
  std::vector<Step>& steps = draft.fused.steps;
  if (steps.empty() || steps.back().gains.empty())
    steps.push_back({{Action::Kind::affine}, std::vector(numbers.size(), 1.0), std::vector(numbers.size(), 0.0)});
  Step& affine = steps.back();
  for (size_t i = 0; i < numbers.size(); ++i) {
    const double factor = function == BinaryFunction::add ? 1 : numbers[i];
    affine.gains[i] = draft.rounded(affine.gains[i] * factor);
    affine.shifts[i] = draft.rounded(affine.shifts[i] * factor + (function == BinaryFunction::add ? numbers[i] : 0));
  }
  return draft.build();
}

/// An integer kernel dequantizes its residual itself.
Value emit_with_residual(Fused fused, std::vector<Value> operands, Value other) {
  Action action{Action::Kind::add_floats};
  if (fused.is_integer() && integer::has_stored_grid<Dequantize>(other)) {
    action = {.kind = Action::Kind::add_bytes,
              .coding = integer::stored_coding(other.node()),
              .scale = integer::stored_scale(other.node())};
    other = other.node().operand(0);
  }
  fused.steps.push_back({action});
  operands.push_back(other);
  return emit(std::move(fused), std::move(operands));
}

/// Every kernel has a place for one, whatever its other steps.
Value with_residual(Draft draft, Value other) {
  if (draft.fused.has_residual() || other.shape() != draft.result.shape() ||
      draft.fused.product<ConvTranspose>() != nullptr)
    return {};
  return emit_with_residual(std::move(draft.fused), std::move(draft.operands), other);
}

Value with_activation(Draft draft, const Unary& activation) {
  if (!has_kernel(activation.function)) return {};
  // With very few channels an epilogue works on mostly empty vectors, where a pass of its own would fill them.
  if (!draft.fused.is_integer() && activation.function != UnaryFunction::relu) {
    const Size& channels = draft.result.dim(draft.fused.channel_axis());
    if (channels.is_number() && channels.number() < 4) return {};
  }
  draft.fused.steps.push_back({{.kind = Action::Kind::activation, .activation = to_activation(activation)}});
  return draft.build();
}

Value with_quantize(Draft draft, const Node& node) {
  if (!draft.fused.is_integer()) return {};
  integer::Levels& levels = draft.fused.levels =
      integer::levels_of(*node.op().as<Quantize>(), integer::stored_scale(node), integer::stored_coding(node));
  // What is rounded here has a rounding error of its own, so the reciprocal costs no accuracy.
  if (levels.divides && std::isnormal(1 / levels.factor)) {
    levels.factor = 1 / levels.factor;
    levels.divides = false;
  }
  draft.fused.bytes = node.result().dtype();
  return draft.build();
}

bool has_epilogue(Value value, bool is_integer) {
  const Node& node = value.node();
  if (value.dtype() != DType::float32 && value.dtype() != DType::float64) return false;
  if (const auto* fused = value.producer<Fused>()) return fused->is_integer() == is_integer;
  const bool is_head = is_integer ? value.producer<IntegerProduct>() != nullptr
                                  : (value.producer<MatMul>() != nullptr || value.producer<Conv>() != nullptr ||
                                     value.producer<ConvTranspose>() != nullptr) &&
                                        value.dtype() == node.operand(0).dtype();
  return is_head && node.operand(1).rank() >= 2 && has_operator(node);
}

}  // namespace

bool has_float_epilogue(Value value) { return has_epilogue(value, false); }
bool has_integer_epilogue(Value value) { return has_epilogue(value, true); }

void add_epilogue_rules(Rules& rules, const Pattern& head) {
  const Pattern c = constant();
  const Pattern other = any();
  rules.push_back({"fuse_bias", head + c, [=](const Match& m) { return with_bias(Draft(m[head]), m[c]); }});
  for (const auto function : {BinaryFunction::add, BinaryFunction::multiply, BinaryFunction::divide}) {
    rules.push_back({"fuse_affine", Pattern::binary(function, head, c),
                     [=](const Match& m) { return with_affine(Draft(m[head]), m[c], function); }});
  }
  rules.push_back(
      {"fuse_residual", head + other, [=](const Match& m) { return with_residual(Draft(m[head]), m[other]); }});
  rules.push_back({"fuse_activation", op<Unary>({head}),
                   [=](const Match& m) { return with_activation(Draft(m[head]), *m.root().producer<Unary>()); }});
  rules.push_back({"fuse_quantize", Pattern::node(integer::has_stored_grid<Quantize>, {head}),
                   [=](const Match& m) { return with_quantize(Draft(m[head]), m.root().node()); }});
}

Value sum_of_bytes(Value x, Value y) {
  return x.shape() == y.shape() ? emit_with_residual({x.node().op()}, x.node().operands(), y) : Value();
}

}  // namespace sampan::cpu
