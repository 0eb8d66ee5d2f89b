#include "passes/precision/bfloat16.h"

#include <algorithm>
#include <bit>
#include <map>
#include <unordered_set>

#include "graph/insertion.h"
#include "graph/specializer.h"
#include "ops/cast.h"
#include "ops/conv.h"
#include "ops/matmul.h"
#include "ops/round_to_bfloat16.h"
#include "passes/regions.h"

namespace sampan::ir {
namespace {

using NodeSet = std::unordered_set<const Node*>;

constexpr std::string_view narrowing_type = "quantize";

const std::vector<std::string>& default_op_types() {
  static const std::vector<std::string> types{"concat", "conv2d", "fusion_gru", "reshape2", "sum", "transpose2"};
  return types;
}

/// An ONNX op goes by its own type, and by that of the Paddle op that does the same.
bool is_enabled(const Origin& origin, const std::vector<std::string>& types) {
  static const std::map<std::string_view, std::string_view> paddle_types{
      {"Concat", "concat"},    {"Conv", "conv2d"},      {"Gemm", "fc"},
      {"MatMul", "matmul_v2"}, {"Reshape", "reshape2"}, {"Transpose", "transpose2"}};
  const auto is_listed = [&](std::string_view type) { return std::ranges::count(types, type) > 0; };
  if (!origin.legacy_type.empty()) return is_listed(origin.legacy_type);
  const auto twin = paddle_types.find(origin.op_type);
  return is_listed(origin.op_type) || (twin != paddle_types.end() && is_listed(twin->second));
}

/// What errors and profiles call a convert of `value`.
std::shared_ptr<const Origin> convert_origin(std::string_view type, Value value) {
  const Node& producer = value.node();
  std::string name = producer.op().as<Input>() != nullptr ? input_name(value) : "";
  if (producer.origin()) name = producer.origin()->name;
  return std::make_shared<const Origin>(Origin{std::string(type), name});
}

/// One op of the model file, and what its edges say of it.
struct FileOp {
  std::vector<const Node*> nodes;
  bool has_float32 = false;
  bool is_int8 = false;
  bool is_marked = false;
  bool reads_float32_op = false;
  bool feeds_float32_op = false;

  bool stays_float32() const { return has_float32 && !is_int8 && !is_marked; }
  bool is_placed() const { return is_marked && !(reads_float32_op && feeds_float32_op); }
};

using FileOps = std::unordered_map<const Origin*, FileOp>;

bool reads_float32(const Node& node, size_t operand) {
  return node.op().use(operand) == Use::data && node.operand(operand).dtype() == DType::float32;
}

FileOps collect_ops(const Graph& graph) {
  // Rounding the floats in shape arithmetic would change sizes.
  const NodeSet sizing = needed_at_binding(graph);
  FileOps ops;
  for (const Node& node : graph.nodes()) {
    if (node.is_leaf() || !node.origin() || sizing.contains(&node)) continue;
    FileOp& op = ops[node.origin().get()];
    if (!node.op().has_dynamic_results()) op.nodes.push_back(&node);  // a region keeps the types it was built with
    for (size_t i = 0; i < node.operands().size(); ++i) {
      op.has_float32 = op.has_float32 || reads_float32(node, i);
      op.is_int8 = op.is_int8 || is_byte_integer(node.operand(i).dtype());
    }
  }
  return ops;
}

void find_orphans(FileOps& ops) {
  for (auto& [origin, consumer] : ops) {
    for (const Node* node : consumer.nodes) {
      for (size_t i = 0; i < node->operands().size(); ++i) {
        const Node& source = node->operand(i).node();
        const auto producer = ops.find(source.origin().get());
        if (source.is_leaf() || producer == ops.end() || !reads_float32(*node, i)) continue;
        if (producer->second.stays_float32()) consumer.reads_float32_op = true;
        if (consumer.stays_float32()) producer->second.feeds_float32_op = true;
      }
    }
  }
}

/// Copies a graph, with the `narrowed` nodes in bfloat16. A value is converted once, where a reader first needs it.
class Converter {
 public:
  explicit Converter(NodeSet narrowed) : narrowed_(std::move(narrowed)) {}

  Graph convert(const Graph& source) && {
    for (const Value input : source.inputs()) twins_[input] = graph_.add_input(input_name(input), input.type());
    for (const Node& node : source.nodes()) {
      if (node.op().as<Constant>() != nullptr) twins_[node.result()] = graph_.copy(node, {})[0];
      if (!node.is_leaf()) add(node);
    }
    for (const Graph::Output& output : source.outputs())
      graph_.add_output(output.name, twin_as(output.value, output.value.dtype()));
    graph_.remove_unused();
    return std::move(graph_);
  }

 private:
  void add(const Node& node) {
    const bool is_narrowed = narrowed_.contains(&node);
    std::vector<Value> operands;
    for (size_t i = 0; i < node.operands().size(); ++i) {
      const Value operand = node.operand(i);
      const DType dtype = is_narrowed && reads_float32(node, i) ? DType::bfloat16 : operand.dtype();
      operands.push_back(node.op().use(i) == Use::shape ? twins_.at(operand) : twin_as(operand, dtype));
    }
    const Insertion insertion(graph_, node.origin());
    const std::vector<Value> results = graph_.add(is_narrowed ? narrowed_op(node) : node.op(), std::move(operands));
    for (size_t i = 0; i < results.size(); ++i) twins_[node.result(i)] = results[i];
  }

  /// A product that ends a region hands over its float32 sums, which saves a convert and a rounding.
  Op narrowed_op(const Node& node) const {
    const auto* product = node.op().as<MatMul>();
    if (product == nullptr || node.result().dtype() != DType::float32) return node.op();
    const auto is_narrowed = [&](const Node* reader) { return narrowed_.contains(reader); };
    MatMul op = *product;
    op.result =
        std::ranges::any_of(node.result().readers(), is_narrowed) ? std::nullopt : std::optional(DType::float32);
    return op;
  }

  Value twin_as(Value value, DType dtype) {
    const Value twin = twins_.at(value);
    if (twin.dtype() == dtype) return twin;
    Value& other = converted_[value];
    if (!other) {
      const Insertion insertion(graph_,
                                convert_origin(dtype == DType::bfloat16 ? narrowing_type : "dequantize", value));
      other = cast(twin, dtype);
    }
    return other;
  }

  NodeSet narrowed_;
  Graph graph_;
  ValueMap<Value> twins_;
  ValueMap<Value> converted_;  ///< the twin in the other of the two dtypes
};

/// A depthwise convolution has few weights and short sums: rounding would cost accuracy and save nothing.
bool is_float32_product(const Node& node) {
  const auto* conv = node.op().as<Conv>();
  const bool is_dense = conv != nullptr && (conv->groups == 1 || node.operand(1).dim(1) != 1);
  return (is_dense || node.op().as<MatMul>() != nullptr) && node.operand(0).dtype() == DType::float32;
}

}  // namespace

size_t place_bfloat16(Graph& graph, const std::vector<std::string>& enabled) {
  const std::vector<std::string>& types = enabled.empty() ? default_op_types() : enabled;
  graph.remove_unused();
  size_t count = 0;
  edit_regions(graph, [&](Graph& region) { count += place_bfloat16(region, types); });
  FileOps ops = collect_ops(graph);
  for (auto& [origin, op] : ops) {
    // Regions and tensor arrays keep the dtypes that they were built with.
    const auto is_dynamic = [](const Node* node) { return node->op().has_dynamic_results(); };
    if (std::ranges::any_of(op.nodes, is_dynamic)) continue;
    op.is_marked = op.stays_float32() && !op.nodes.empty() && is_enabled(*origin, types);
  }
  find_orphans(ops);

  NodeSet narrowed;
  for (const auto& [origin, op] : ops) {
    if (!op.is_placed()) continue;
    narrowed.insert(op.nodes.begin(), op.nodes.end());
    ++count;
  }
  if (!narrowed.empty()) graph = Converter(std::move(narrowed)).convert(graph);
  return count;
}

void round_products(Graph& graph, const std::vector<std::string>& enabled, const NodeFilter& rounds_data) {
  edit_regions(graph, [&](Graph& region) { round_products(region, enabled, rounds_data); });
  const NodeSet sizing = needed_at_binding(graph);
  std::vector<Node*> products;
  for (const Node& node : graph.nodes()) {
    if (!is_float32_product(node) || sizing.contains(&node)) continue;
    if (enabled.empty() ? node.operand(1).is_constant() : node.origin() && is_enabled(*node.origin(), enabled))
      products.push_back(&node.result().node());
  }
  ValueMap<Value> rounded;
  for (Node* node : products) {
    std::vector<Value> operands = node->operands();
    for (Value& operand : std::span(operands).first(2)) {
      if (!operand.is_constant() && !rounds_data(*node)) continue;
      Value& twin = rounded[operand];
      const Insertion insertion(graph, convert_origin(narrowing_type, operand), node);
      if (!twin) twin = emit(RoundToBFloat16{}, {operand});
      operand = twin;
    }
    const Insertion insertion(graph, *node);
    graph.replace(node->result(), graph.copy(*node, std::move(operands))[0]);
    // Each layer's exact weights go at once, so that the model is never held twice.
    graph.remove_if_unused(*node, [&](const Node& removed) { rounded.erase(removed.result()); });
  }
}

bool is_rounded_constant(Value value) {
  if (!value.is_constant() || value.dtype() != DType::float32) return false;
  const Tensor numbers = value.tensor();
  return std::ranges::all_of(numbers.values<float>(), [](float x) { return std::bit_cast<uint32_t>(x) << 16 == 0; });
}

std::vector<std::string> wide_bfloat16_op_types() {
  // clang-format off
  return {"bilinear_interp_v2", "cast", "clip", "concat", "conv2d", "conv2d_transpose", "elementwise_add",
          "elementwise_mul", "expand_v2", "fc", "fused_conv2d", "fused_matmul", "fusion_gru", "fusion_lstm", "gelu",
          "layer_norm", "matmul", "matmul_v2", "pool2d", "prelu", "relu", "reshape2", "scale", "sigmoid", "slice",
          "softmax", "split", "squeeze2", "sum", "transpose2"};
  // clang-format on
}

}  // namespace sampan::ir
