// Normalisation by stored and by measured statistics.

#include "formats/onnx/call.h"
#include "formats/onnx/ops/helpers.h"
#include "ops/cast.h"
#include "ops/composites.h"
#include "ops/layer_norm.h"
#include "ops/reduce.h"
#include "ops/unary.h"

namespace sampan::formats::onnx {
namespace {

using namespace ir;
using F = UnaryFunction;

Value variance(Value centred, const Axes& axes) { return mean(centred * centred, axes); }

/// Statistics of 16-bit floats are taken in float32, or in the "stash_type".
Value widened(const Call& op) {
  require_float(op.x().type());
  const DType stash = op.dtype("stash_type", DType::float32);
  return size_of(stash) > size_of(op.x().dtype()) && is_float(stash) ? cast(op.x(), stash) : op.x();
}

Results lower_batch_normalization(const Call& op) {
  const Value x = op.x();
  require_float(x.type());
  require<UnsupportedError>(op.flag("spatial", true), "statistics for each position are not supported");
  require<UnsupportedError>(!op.flag("training_mode") && !op.has_output(1), "training mode is not supported");
  const DType wide = size_of(x.dtype()) < 4 ? DType::float32 : x.dtype();
  const auto stored = [&](std::string_view name) { return cast(along_channels(op.input(name), x), wide); };
  const Value gain = stored("scale") / sqrt(stored("var") + op.real("epsilon", 1e-5F));
  const Value shift = stored("B") - stored("mean") * gain;
  return cast(cast(x, wide) * gain + shift, x.dtype());
}

Results lower_layer_normalization(const Call& op) {
  const Value x = op.x();
  const int axis = op.axis(x.rank(), -1);
  const double epsilon = op.real("epsilon", 1e-5F);
  const Value gain = op.input("Scale");
  const Value bias = op.optional_input("B");
  // The primitive takes an entry for each normalised element; what must be broadcast is applied after it.
  const auto fits = [&](Value given) {
    const auto same = [](const Size& a, const Size& b) { return a == b || (!b.is_number() && a != 1); };
    return std::ranges::equal(given.shape(), std::span(x.shape()).subspan(axis), same);
  };
  const bool is_whole = fits(gain) && (!bias || fits(bias));
  Value y = is_whole ? layer_norm(x, gain, bias, axis, epsilon) : layer_norm(x, {}, {}, axis, epsilon) * gain;
  if (!is_whole && bias) y = y + bias;
  if (!op.has_output(1) && !op.has_output(2)) return y;
  const Axes axes = axis_range(axis, x.rank());
  const Value wide = cast(x, op.dtype("stash_type", DType::float32));
  const Value centre = mean(wide, axes);
  return {y, centre, unary(F::rsqrt, variance(wide - centre, axes) + epsilon)};
}

Value lower_rms_normalization(const Call& op) {
  const Value x = widened(op);
  const Value scale = op.input("scale");
  const Value square = variance(x, axis_range(op.axis(x.rank(), -1), x.rank()));
  return cast(x * unary(F::rsqrt, square + op.real("epsilon", 1e-5F)), scale.dtype()) * scale;
}

Value lower_group_normalization(const Call& op) {
  require<UnsupportedError>(op.opset() >= 21, "the form before opset 21, which ONNX has withdrawn, is not supported");
  return group_norm(op.x(), op.integer("num_groups"), op.input("scale"), op.input("bias"), op.real("epsilon", 1e-5F));
}

Value lower_mean_variance_normalization(const Call& op) {
  const Value x = widened(op);
  const Axes axes = op.has("axes") ? op.axes(x.rank()) : Axes{0, 2, 3};
  const Value centred = x - mean(x, axes);
  return cast(centred / (sqrt(variance(centred, axes)) + op.real("epsilon", 1e-9F)), op.x().dtype());
}

/// A slice that is all zeros stays so.
Value lower_lp_normalization(const Call& op) {
  const Value x = op.x();
  const int64_t order = op.integer("p", 2);
  require<UnsupportedError>(order == 1 || order == 2, "p must be 1 or 2, not ", order);
  const Axes axes{op.axis(x.rank(), -1)};
  const Value norm = order == 1 ? sum(unary(F::abs, x), axes) : sqrt(sum(x * x, axes));
  return x / (norm + cast(equal(norm, scalar_like(x, 0)), x.dtype()));
}

Value lower_lrn(const Call& op) {
  const Value y = local_response_norm(widened(op), op.integer("size"), op.real("alpha", 1e-4F), op.real("beta", 0.75),
                                      op.real("bias", 1));
  return cast(y, op.x().dtype());
}

}  // namespace

OpMappings normalization_ops() {
  return {
      {"BatchNormalization", "X scale B mean var : epsilon momentum spatial training_mode", lower_batch_normalization},
      {"GroupNormalization", "X scale bias : epsilon num_groups stash_type", lower_group_normalization},
      {"InstanceNormalization", "input scale B : epsilon",
       [](const Call& op) {
         return instance_norm(op.x(), op.input("scale"), op.input("B"), op.real("epsilon", 1e-5F));
       }},
      {"LayerNormalization", "X Scale B : axis epsilon stash_type", lower_layer_normalization},
      {"LpNormalization", "input : axis p", lower_lp_normalization},
      {"LRN", "X : alpha beta bias size", lower_lrn},
      {"MeanVarianceNormalization", "X : axes epsilon", lower_mean_variance_normalization},
      {"RMSNormalization", "X scale : axis epsilon stash_type", lower_rms_normalization},
  };
}

}  // namespace sampan::formats::onnx
