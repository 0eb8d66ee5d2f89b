#include "devices/cpu/lowering/ports.h"

#include <algorithm>

#include "graph/insertion.h"
#include "ops/arg_extreme.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/matmul.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/softmax.h"
#include "passes/channels.h"

namespace sampan::cpu {
namespace {

const ir::Node* only_reader_of(ir::Value value) {
  return value.readers().size() == 1 && !value.is_output() ? value.readers()[0] : nullptr;
}

/// Calls `fuse` on each node that `is_start`. What it adds goes ahead of that node; what it replaces is removed.
template <class IsStart, class Fuse>
void fuse_each(ir::Graph& graph, IsStart is_start, Fuse fuse) {
  for (const ir::Node& node : graph.nodes()) {
    if (!is_start(node)) continue;
    const ir::Insertion insertion(graph, node);
    fuse(node);
  }
  graph.remove_unused();
}

bool casts_pixels(const ir::Node& node) {
  if (node.op().as<ir::Cast>() == nullptr) return false;
  const ir::Value x = node.operand(0);
  return x.dtype() == DType::uint8 && node.result().dtype() == DType::float32 && x.rank() == 4 &&
         x.dim(1).is_number() && x.dim(1) != 0 && x.dim(1).number() <= Pixels::most_channels;
}

bool takes_argmax(const ir::Node* node, int axis) {
  const auto* op = node->op().as<ir::ArgExtreme>();
  return op != nullptr && op->extreme == ir::Reduction::max && op->axis == axis;
}

bool takes_max(const ir::Node* node, int axis) {
  const auto* op = node->op().as<ir::Reduce>();
  return op != nullptr && op->reduction == ir::Reduction::max && op->axes == Axes{axis};
}

bool is_softmax_for_its_peak(const ir::Node& node) {
  const auto* op = node.op().as<ir::Softmax>();
  if (op == nullptr || node.result().dtype() != DType::float32 || node.result().is_output()) return false;
  const std::vector<ir::Node*>& readers = node.result().readers();
  const auto is_argmax = [&](const ir::Node* reader) { return takes_argmax(reader, op->axis); };
  const auto is_either = [&](const ir::Node* reader) { return is_argmax(reader) || takes_max(reader, op->axis); };
  return std::ranges::any_of(readers, is_argmax) && std::ranges::all_of(readers, is_either);
}

/// Whether `logits` are rows times a stored float32 matrix, and nothing else needs them.
bool is_private_projection(ir::Value logits) {
  const ir::Node& node = logits.node();
  if (Fused::of(node).head.as<ir::MatMul>() == nullptr || node.operands().size() != 2) return false;
  const ir::Value weights = node.operand(1);
  return only_reader_of(logits) != nullptr && weights.is_constant() && weights.dtype() == DType::float32 &&
         weights.rank() == 2 && weights.type().count() != 0;
}

}  // namespace

void Pixels::reference(ir::Tensors operands, Tensor& out) const {
  const std::span<const std::uint8_t> bytes = operands[0].values<std::uint8_t>();
  const Around around(out.shape(), 1);
  for (int64_t i = 0; i < out.size(); ++i)
    out.values<float>()[i] = table.values<float>()[i / around.inner % around.length * levels + bytes[i]];
}

std::vector<ir::Type> SoftmaxPeak::infer(ir::Types operands) const {
  const ir::Type logits = product ? product->infer(operands) : operands[0];
  const std::array types{&logits};
  const ir::Type positions = ir::ArgExtreme{ir::Reduction::max, axis}.infer(ir::Types(types));
  return {positions, {logits.dtype, positions.shape}};
}

void SoftmaxPeak::reference(ir::Tensors operands, std::span<Tensor> results) const {
  const std::vector<Tensor> logits = product ? ir::Op(*product).evaluate(operands) : std::vector{operands[0]};
  const std::vector<Tensor> scores = ir::Op(ir::Softmax{axis}).evaluate(logits);
  ir::Op(ir::ArgExtreme{ir::Reduction::max, axis}).reference(scores, results.first(1));
  ir::Op(ir::Reduce{ir::Reduction::max, {axis}}).reference(scores, results.last(1));
}

void fuse_pixels(ir::Graph& graph) {
  fuse_each(graph, casts_pixels, [&](const ir::Node& node) {
    ir::Value last = node.result();
    const int64_t channels = last.dim(1).number();
    std::vector<float> identity(channels * Pixels::levels);
    for (size_t i = 0; i < identity.size(); ++i) identity[i] = static_cast<float>(i % Pixels::levels);
    // The table goes through the same ops as the picture would, so every element keeps its bits.
    ir::Value table = graph.constant(Tensor::from({channels, Pixels::levels}, identity));
    while (const ir::Node* step = only_reader_of(last)) {
      if (step->op().as<ir::Binary>() == nullptr || step->result().dtype() != DType::float32) break;
      const ir::Value numbers = per_channel(step->operand(1), last, 1);
      if (!numbers) break;
      table = emit(step->op(), {table, reshape(numbers, Shape{channels, 1})});
      last = step->result();
    }
    graph.replace(last, ir::emit(Pixels{table.tensor()}, {node.operand(0)}));
  });
}

void fuse_argmax(ir::Graph& graph) {
  fuse_each(graph, is_softmax_for_its_peak, [&](const ir::Node& node) {
    const ir::Value logits = node.operand(0);
    SoftmaxPeak peak{node.op().as<ir::Softmax>()->axis, std::nullopt};
    std::vector<ir::Value> operands{logits};
    if (peak.axis + 1 == static_cast<int>(logits.rank()) && is_private_projection(logits)) {
      peak.product = Fused::of(logits.node());
      operands = logits.node().operands();
    }
    const ir::Insertion insertion(graph, (peak.product ? logits.node() : node).origin());
    const std::vector<ir::Value> results = graph.add(peak, std::move(operands));
    for (const ir::Node* reader : node.result().readers())
      graph.replace(reader->result(), results[takes_argmax(reader, peak.axis) ? 0 : 1]);
  });
}

}  // namespace sampan::cpu
