// The operator for convolution.
#include "devices/cpu/lowering/exact_sums.h"
#include "devices/cpu/operators/bfloat16.h"
#include "devices/cpu/operators/convolver.h"
#include "devices/cpu/operators/layout.h"

namespace sampan::cpu {
namespace {

/// One along a single axis is lowered to this too.
bool accepts_conv(const ir::Node& node) {
  return Fused::of(node).head.as<ir::Conv>() != nullptr && has_stored_weights(node) && node.result().rank() <= 4;
}

Operator make_conv(const ir::Node& node, const Target& target) {
  const Fused steps = steps_with_bias(node);
  const auto convolver = make_convolver({*steps.head.as<ir::Conv>(), node.operand(1).tensor(), steps,
                                         bfloat16_tile(node, target), needs_exact_sums(node)},
                                        target);
  if (auto unpack = convolver->unpacker()) hand_over(node.operand(1), std::move(unpack));
  return [convolver, has_residual = steps.residual != Fused::Residual::none](Binder& binder) {
    ConvViews views{binder.operand(0), binder.result(channels_last()), std::nullopt};
    if (has_residual) views.residual = as_image(binder, binder.operand(binder.node().operands().size() - 1));
    convolver->bind(binder, views);
  };
}

}  // namespace

std::vector<OperatorKind> convolution_operators() { return {{accepts_conv, make_conv}}; }

}  // namespace sampan::cpu
