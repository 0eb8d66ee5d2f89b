// Normalisation by statistics, and the losses that exported models keep.

#include "formats/paddle/call.h"
#include "formats/paddle/ops/channels.h"
#include "ops/arange.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/composites.h"
#include "ops/layer_norm.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/scatter.h"
#include "ops/select.h"
#include "ops/softmax.h"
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
    return along_axis(values, x, axis);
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

Value lower_group_norm(const Call& op, Value x) {
  op.refuse({"activation"});
  return group_norm(x, op.integer("groups"), op.optional_input("Scale"), op.optional_input("Bias"),
                    op.real("epsilon", 1e-5F));
}

Value lower_instance_norm(const Call& op) {
  return instance_norm(op.x(), op.optional_input("Scale"), op.optional_input("Bias"), op.real("epsilon", 1e-5F));
}

Value lower_affine_channel(const Call& op) {
  const Value x = op.x();
  require(x.rank() >= 2, "the input needs batch and channel axes, but has shape ", x.shape());
  const int axis = has_channels_last(op) ? -1 : 1;
  return x * along_axis(op.input("Scale"), x, axis) + along_axis(op.input("Bias"), x, axis);
}

/// Paddle's alpha multiplies the sum of the squares, not their mean.
Value lower_local_response_norm(const Call& op, Value x) {
  const int64_t size = op.integer("n", 5);
  return local_response_norm(x, size, op.real("alpha", 1e-4F) * static_cast<double>(size), op.real("beta", 0.75),
                             op.real("k", 2));
}

Results lower_cross_entropy(const Call& op) {
  const Value x = op.x();
  const int axis = normalize_axis(op.integer("axis", -1), x.rank());
  const bool takes_logits = op.flag("use_softmax", true);
  const Value probabilities = takes_logits ? softmax(x, axis) : x;
  const Value logarithms = takes_logits ? log_softmax(x, axis) : unary(UnaryFunction::log, x);
  Value label = op.input("Label");
  if (op.flag("soft_label")) return {probabilities, -sum(label * logarithms, {axis})};
  label = cast(label.rank() < x.rank() ? unsqueeze(label, axis) : label, DType::int64);
  const Value is_ignored = equal(label, op.scalar("ignore_index", DType::int64, -100));
  const Value classes = reshape(positions_along(x, axis), Shape{-1});
  label = gather(classes, select(is_ignored, scalar_like(label, 0), label), 0, Negative::refused);
  const Value picked = gather_elements(logarithms, label, axis);
  return {probabilities, select(is_ignored, scalar_like(x, 0), -picked)};
}

}  // namespace

OpMappings normalization_ops() {
  return {
      {"batch_norm sync_batch_norm", "batch_norm sync_batch_norm", "X Mean Variance Scale Bias MomentumTensor -> Y",
       lower_batch_norm, "data_format|data_layout"},
      {"layer_norm", "layer_norm", "X Scale Bias -> Y", lower_layer_norm},
      {"group_norm", "group_norm", "X Scale Bias -> Y",
       [](const Call& op) {
         return op.x().rank() == 2 ? lower_group_norm(op, op.x()) : in_any_layout(lower_group_norm)(op);
       },
       "data_format|data_layout"},
      {"instance_norm", "instance_norm", "X Scale Bias -> Y", lower_instance_norm},
      {"affine_channel", "affine_channel", "X Scale Bias -> Out", lower_affine_channel, "data_format|data_layout"},
      {"lrn", "lrn", "X -> Out", in_any_layout(lower_local_response_norm)},
      {"softmax_with_cross_entropy", "cross_entropy_with_softmax", "Logits Label -> Softmax Loss", lower_cross_entropy},
  };
}

}  // namespace sampan::formats::paddle
