// The operator for convolution.
#include "devices/cpu/lowering/exact_sums.h"
#include "devices/cpu/operators/bfloat16.h"
#include "devices/cpu/operators/convolver.h"
#include "devices/cpu/operators/integer/product.h"
#include "devices/cpu/operators/layout.h"

namespace sampan::cpu {
namespace {

/// One along a single axis is lowered to this too.
bool accepts_conv(const ir::Node& node) {
  const Fused fused = Fused::of(node);
  if (fused.product<ir::Conv>() == nullptr || node.result().rank() > 4) return false;
  if (!fused.is_integer()) return has_stored_weights(node);
  const ir::Value w = node.operand(1);
  const auto rank = static_cast<int>(w.rank());
  return w.is_constant() && w.type().count() != 0 && node.operand(integer::y_zero_operand).is_constant() &&
         integer::has_channel_grids(node, -rank, 1 - rank);
}

Operator make_conv(const ir::Node& node, const Target& target) {
  const Fused fused = Fused::of(node);
  const ir::Conv& conv = *fused.product<ir::Conv>();
  const Tensor weights = node.operand(1).tensor();
  const auto convolver = make_convolver(
      fused.is_integer()
          ? ConvSpec{.conv = conv, .weights = weights, .fused = fused, .quantized = &node}
          : ConvSpec{conv, weights, fused_with_bias(node), bfloat16_tile(node, target), needs_exact_sums(node)},
      target);
  if (auto unpack = convolver->unpacker()) hand_over(node.operand(1), std::move(unpack));
  return [convolver, has_residual = fused.has_residual()](Binder& binder) {
    ConvViews views{binder.operand(0), binder.result(channels_last()), std::nullopt};
    if (has_residual) views.residual = as_image(binder, binder.operand(binder.node().operands().size() - 1));
    convolver->bind(binder, views);
  };
}

}  // namespace

std::vector<OperatorKind> convolution_operators() { return {{accepts_conv, make_conv}}; }

}  // namespace sampan::cpu
