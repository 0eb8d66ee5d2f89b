#include "devices/cpu/lowering/exact_sums.h"

#include <algorithm>
#include <cmath>

#include "devices/cpu/lowering/fused.h"
#include "devices/cpu/lowering/integer_ops.h"
#include "ops/binary.h"
#include "ops/constants.h"
#include "ops/conv.h"
#include "ops/layer_norm.h"
#include "ops/matmul.h"
#include "ops/quantize.h"
#include "ops/reduce.h"
#include "ops/softmax.h"

namespace sampan::cpu {
namespace {

/// Keeps the search from each of many layers short.
constexpr size_t most_followed_values = 256;

/// What an op makes of a tiny error in an operand, from the mildest on.
enum class Effect : std::uint8_t {
  hides,      ///< its own rounding errors are as large
  passes_on,  ///< it moves, selects, clips, scales or adds
  magnifies,
};

Effect effect_of(const ir::Unary& op) {
  using F = ir::UnaryFunction;
  const auto is_among = [&](std::initializer_list<F> list) { return std::ranges::count(list, op.function) > 0; };
  if (is_among({F::abs, F::clip, F::hard_sigmoid, F::leaky_relu, F::negative, F::relu})) return Effect::passes_on;
  return is_among({F::acos, F::acosh, F::asin, F::atanh, F::ceil, F::floor, F::log, F::log1p, F::logical_not,
                   F::reciprocal, F::round, F::round_away, F::rsqrt, F::sign, F::sqrt, F::trunc})
             ? Effect::magnifies
             : Effect::hides;
}

Effect effect_of(const ir::Binary& op, const ir::Node& node, size_t operand) {
  using F = ir::BinaryFunction;
  switch (op.function) {
    case F::add:
    case F::subtract:
    case F::multiply:
    case F::maximum:
    case F::minimum: return Effect::passes_on;
    case F::divide: return operand == 0 ? Effect::passes_on : Effect::magnifies;
    case F::power: return ir::scalar_value(node.operand(1)).value_or(0) >= 1 ? Effect::passes_on : Effect::magnifies;
    default: return Effect::magnifies;
  }
}

Effect effect_of_epilogue(const Fused& fused) {
  return fused.activation ? effect_of(*fused.activation) : Effect::passes_on;
}

Effect effect_of(const ir::Node& node, size_t operand) {
  const ir::Op& op = node.op();
  if (op.use(operand) == ir::Use::shape) return Effect::hides;
  if (const auto* unary = op.as<ir::Unary>()) return effect_of(*unary);
  if (const auto* binary = op.as<ir::Binary>()) return effect_of(*binary, node, operand);
  if (const auto* fused = op.as<Fused>()) {
    if (operand < fused->head_operands(node.operands().size())) return Effect::hides;
    return fused->residual == Fused::Residual::last ? Effect::passes_on : effect_of_epilogue(*fused);
  }
  // A norm's root and divisor follow a mean, and a quantized network expects its roundings to go either way.
  const auto* reduce = op.as<ir::Reduce>();
  if ((reduce != nullptr && reduce->reduction == ir::Reduction::mean) || op.as<ir::Conv>() != nullptr ||
      op.as<ir::ConvTranspose>() != nullptr || op.as<ir::MatMul>() != nullptr || op.as<ir::LayerNorm>() != nullptr ||
      op.as<ir::Softmax>() != nullptr || op.as<ir::Quantize>() != nullptr || op.as<ir::ChooseGrid>() != nullptr ||
      op.as<integer::Ended>() != nullptr)
    return Effect::hides;
  return node.result_count() == 1 && is_float(node.result().dtype()) ? Effect::passes_on : Effect::magnifies;
}

}  // namespace

bool needs_exact_sums(const ir::Node& conv) {
  const Tensor weights = conv.operand(1).tensor();
  if (std::ranges::all_of(weights.values<float>(), [](float weight) { return weight == std::trunc(weight); }))
    return true;
  if (const Effect own = effect_of_epilogue(Fused::of(conv)); own != Effect::passes_on) return own == Effect::magnifies;
  std::vector reached{conv.result()};
  for (size_t next = 0; next < reached.size(); ++next) {
    for (const ir::Node* reader : reached[next].readers()) {
      Effect effect = Effect::hides;
      for (size_t i = 0; i < reader->operands().size(); ++i) {
        if (reader->operand(i) == reached[next]) effect = std::max(effect, effect_of(*reader, i));
      }
      if (effect == Effect::magnifies) return true;
      if (effect == Effect::passes_on && reached.size() < most_followed_values &&
          std::ranges::count(reached, reader->result()) == 0)
        reached.push_back(reader->result());
    }
  }
  return false;
}

}  // namespace sampan::cpu
