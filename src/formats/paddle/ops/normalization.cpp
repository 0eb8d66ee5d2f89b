// Batch and layer normalisation.

#include "formats/paddle/call.h"
#include "formats/paddle/ops/channels.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/layer_norm.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/unary.h"

namespace sampan::formats::paddle {
namespace {

using namespace ir;

Value lower_batch_norm(const Call& op) {
  op.refuse({"fuse_with_relu"});
  const Value x = op.x();
  require_float(x.type());
  require(x.rank() >= 2, "the input needs batch and channel axes, but has shape ", x.shape());
  const int axis = has_channels_last(op) ? static_cast<int>(x.rank()) - 1 : 1;
  const auto per_channel = [&](std::string_view slot) {
    const Value values = op.input(slot);
    require(!differ(values.type().count(), x.dim(axis)), "input ", x.shape(), " has ", x.dim(axis), " channels, but ",
            slot, " has shape ", values.shape());
    Shape shape(x.rank() - axis, 1);
    shape[0] = -1;
    return reshape(values, shape);
  };
  Value centre = per_channel("Mean");
  Value variance = per_channel("Variance");
  if (op.flag("trainable_statistics") && !op.flag("use_global_stats")) {
    Axes others = axis_range(0, x.rank());
    std::erase(others, axis);
    const Value wide = cast(x, centre.dtype());
    centre = mean(wide, others);
    const Value distance = wide - centre;
    variance = mean(distance * distance, others);
  }
  const Value deviation = sqrt(variance + op.real("epsilon", 1e-5F));
  const Value gain = op.has("Scale") ? per_channel("Scale") / deviation : 1 / deviation;
  const Value shift = op.has("Bias") ? per_channel("Bias") - centre * gain : -(centre * gain);
  return x * cast(gain, x.dtype()) + cast(shift, x.dtype());
}

Value lower_layer_norm(const Call& op) {
  return layer_norm(op.x(), op.optional_input("Scale"), op.optional_input("Bias"), op.integer("begin_norm_axis", 1),
                    op.real("epsilon", 1e-5F));
}

}  // namespace

OpMappings normalization_ops() {
  return {
      {"batch_norm sync_batch_norm", "batch_norm sync_batch_norm", "X Mean Variance Scale Bias MomentumTensor -> Y",
       lower_batch_norm, "data_format|data_layout"},
      {"layer_norm", "layer_norm", "X Scale Bias -> Y", lower_layer_norm},
  };
}

}  // namespace sampan::formats::paddle
