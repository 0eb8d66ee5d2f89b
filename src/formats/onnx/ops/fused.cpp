// What ONNX Runtime's optimisers write. Each is spelled out, and our own rules fuse it again.
#include "formats/onnx/call.h"
#include "formats/onnx/ops/helpers.h"
#include "ops/arange.h"
#include "ops/cast.h"
#include "ops/composites.h"
#include "ops/layer_norm.h"
#include "ops/matmul.h"
#include "ops/reduce.h"
#include "ops/transpose.h"
#include "ops/unary.h"

namespace sampan::formats::onnx {
namespace {

using namespace ir;
using F = UnaryFunction;

Value plus_optional(Value x, const Call& op, std::string_view name) {
  const Value term = op.optional_input(name);
  return term ? x + term : x;
}

Value fused_activation(const Call& op, Value x, const std::vector<double>& settings) {
  const std::string_view name =
      op.choice("activation", {"", "Relu", "Tanh", "Sigmoid", "LeakyRelu", "Clip", "HardSigmoid"});
  const auto setting = [&](size_t i) {
    require(i < settings.size(), "the activation ", quote(name), " lacks a parameter");
    return settings[i];
  };
  if (name.empty()) return x;
  if (name == "LeakyRelu") return unary(F::leaky_relu, x, setting(0));
  if (name == "Clip") return clip(x, setting(0), setting(1));
  if (name == "HardSigmoid") return hard_sigmoid(x, setting(0), setting(1));
  return name == "Relu" ? relu(x) : name == "Tanh" ? tanh(x) : sigmoid(x);
}

Value lower_fused_conv(const Call& op) {
  const Value sums = op.as("Conv", {op.x(), op.input("W"), op.optional_input("B")}).values[0];
  return fused_activation(op, plus_optional(sums, op, "Z"), op.reals("activation_params"));
}

Value lower_fused_gemm(const Call& op) {
  const Value sums = op.as("Gemm", {op.x(), op.input("B"), op.optional_input("C")}).values[0];
  std::vector<double> settings = op.reals("activation_alpha");
  if (op.has("activation_beta")) settings.push_back(op.real("activation_beta"));
  return fused_activation(op, sums, settings);
}

Value lower_fused_matmul(const Call& op) {
  // A transposed batch has its rows first, ahead of the batch axes.
  const auto operand = [&](std::string_view name) {
    const Value x = op.input(name);
    if (!op.flag(text("transBatch", name)) || x.rank() < 3) return x;
    Axes order = axis_range(0, x.rank());
    std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    return transpose(x, std::move(order));
  };
  const Value a = operand("A");
  return matmul(a, operand("B"), {op.flag("transA"), op.flag("transB"), op.real("alpha", 1)});
}

/// The outputs between the first and the last serve only training.
Lowering after_skip(Value (*normalize)(const Call&, Value x, double epsilon)) {
  return [normalize](const Call& op) -> Results {
    const Value total = plus_optional(op.x(), op, "bias") + op.input("skip");
    return {normalize(op, total, op.real("epsilon", 1e-12F)), {}, {}, total};
  };
}

Value with_layer_norm(const Call& op, Value x, double epsilon) {
  return layer_norm(x, op.input("gamma"), op.optional_input("beta"), -1, epsilon);
}

Value with_rms_norm(const Call& op, Value x, double epsilon) {
  return x * inverse_rms(x, -1, epsilon) * op.input("gamma");
}

Results lower_embed_layer_norm(const Call& op) {
  const Value ids = op.x();
  require(ids.rank() == 2, "the tokens must be a matrix, not ", ids.shape());
  const auto looked_up = [&](std::string_view table, Value rows) {
    return gather(op.input(table), rows, 0, Negative::refused);
  };
  const Value positions = op.optional_input("position_ids");
  Value total = looked_up("word_embedding", ids) +
                looked_up("position_embedding", positions ? positions : positions_along(ids, 1));
  if (const Value segments = op.optional_input("segment_ids")) total = total + looked_up("segment_embedding", segments);
  const Value mask = op.optional_input("mask");
  const Value seen = mask ? equal(mask, scalar_like(mask, 1)) : filled_like(ids, 0);
  const Value lengths = reduce(Reduction::sum, cast(seen, DType::int32), {1}, ReducedAxes::dropped);
  return {with_layer_norm(op, total, op.real("epsilon", 1e-12F)), lengths, total};
}

}  // namespace

OpMappings fused_ops() {
  constexpr std::string_view product = "A B : alpha transA transB transBatchA transBatchB";
  return {
      {"SimplifiedLayerNormalization", "X scale : axis epsilon stash_type",
       [](const Call& op) { return op.as("RMSNormalization", {op.x(), op.input("scale")}); }},
      {"com.microsoft.BiasGelu", "A B", [](const Call& op) { return gelu(op.x() + op.input("B")); }},
      {"com.microsoft.EmbedLayerNormalization",
       "input_ids segment_ids word_embedding position_embedding segment_embedding gamma beta mask position_ids : "
       "epsilon mask_index_type",
       lower_embed_layer_norm},
      {"com.microsoft.FastGelu", "X bias",
       [](const Call& op) { return unary(F::gelu_tanh, plus_optional(op.x(), op, "bias")); }},
      {"com.microsoft.FusedConv",
       "X W B Z : activation activation_params auto_pad dilations group kernel_shape pads strides", lower_fused_conv},
      {"com.microsoft.FusedGemm", "A B C : activation activation_alpha activation_beta alpha beta transA transB",
       lower_fused_gemm},
      {"com.microsoft.FusedMatMul", product, lower_fused_matmul},
      {"com.microsoft.Gelu", "X", [](const Call& op) { return gelu(op.x()); }},
      {"com.microsoft.QuickGelu", "X : alpha",
       [](const Call& op) { return op.x() * sigmoid(op.x() * op.real("alpha", 1.702F)); }},
      {"com.microsoft.SkipLayerNormalization", "input skip gamma beta bias : epsilon", after_skip(with_layer_norm)},
      {"com.microsoft.SkipSimplifiedLayerNormalization", "input skip gamma bias : epsilon", after_skip(with_rms_norm)},
      {"com.microsoft.TransposeMatMul", product, lower_fused_matmul},
  };
}

}  // namespace sampan::formats::onnx
