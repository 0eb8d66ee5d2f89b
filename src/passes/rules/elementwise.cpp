// Idle arithmetic, and activations that exporters spell out.
#include <algorithm>
#include <numbers>

#include "ops/binary.h"
#include "ops/unary.h"
#include "passes/rules/rules.h"

namespace sampan::ir {
namespace {

using namespace patterns;
using F = UnaryFunction;

bool is_real(Value value) { return is_float(value.dtype()); }

/// Whether `gate` provably has fewer elements than `x`, which it does not enlarge.
bool is_broadcast_over(Value gate, Value x) {
  return broadcast(gate.shape(), x.shape()) == x.shape() && gate.type().count() != x.type().count();
}

}  // namespace

void add_elementwise_rules(Rules& rules) {
  const Pattern x = any();
  for (const Pattern& idle : {x * 1, x / 1, x + 0, x - patterns::scalar(0)}) {
    rules.push_back({"remove_identity", idle, [=](const Match& m) { return m[x]; }});
  }

  const Pattern c = constant().where(is_real);
  rules.push_back({"subtract_to_add", x - c, [=](const Match& m) { return m[x] + -m[c]; }});
  rules.push_back({"square", Pattern::binary(BinaryFunction::power, x, patterns::scalar(2)).where(is_real),
                   [=](const Match& m) { return m[x] * m[x]; }});
  rules.push_back({"cube", Pattern::binary(BinaryFunction::power, x, patterns::scalar(3)).where(is_real),
                   [=](const Match& m) { return m[x] * m[x] * m[x]; }});

  rules.push_back({"silu", x * unary(F::sigmoid, x), [=](const Match& m) { return silu(m[x]); }});

  const Pattern ramp = unary(F::hard_sigmoid, x);
  rules.push_back({"hard_swish", x * ramp,
                   [=](const Match& m) { return hard_swish(m[x], m.op<Unary>(ramp).a, m.op<Unary>(ramp).b); }});
  const Pattern relu6 = unary(F::clip, x + 3).where([](Value v) {
    return is_real(v) && v.producer<Unary>()->a == 0 && v.producer<Unary>()->b == 6;
  });
  for (const Pattern& spelled : {x * relu6 / 6, x * relu6 * (1.0 / 6), x * (relu6 / 6)}) {
    rules.push_back({"hard_swish", spelled, [=](const Match& m) { return hard_swish(m[x]); }});
  }

  for (const Pattern& scaled : {x / std::numbers::sqrt2, x * (1 / std::numbers::sqrt2)}) {
    rules.push_back({"gelu", x * (unary(F::erf, scaled) + 1) * 0.5, [=](const Match& m) { return gelu(m[x]); }});
  }

  const double root = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  for (const Pattern& cubic : {(x + x * x * x * 0.044715) * root, x * (x * x * 0.044715 + 1) * root}) {
    rules.push_back(
        {"gelu", x * (unary(F::tanh, cubic) + 1) * 0.5, [=](const Match& m) { return ir::unary(F::gelu_tanh, m[x]); }});
  }

  const Pattern gate = any().where(is_real);
  rules.push_back({"residual_gate", x * gate + x,
                   [=](const Match& m) { return is_broadcast_over(m[gate], m[x]) ? m[x] * (m[gate] + 1) : Value(); }});
}

}  // namespace sampan::ir
