#include "passes/precision/qdq.h"

#include <algorithm>

#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/control_flow.h"
#include "ops/gather.h"
#include "ops/quantize.h"
#include "ops/reshape.h"
#include "ops/slice.h"
#include "ops/transpose.h"

namespace sampan::ir {
namespace {

/// A longer sum of products of bytes could leave the range of int32.
constexpr int64_t most_exact_depth = INT32_MAX / (255 * 255);
/// Keeps the search for equal quantizations of one value linear.
constexpr size_t most_compared_grids = 8;

bool has_one_entry(Value part) { return part.type().count() == 1; }

bool is_dequantized(Value value) { return value.producer<Dequantize>() != nullptr; }
bool is_on_one_grid(Value value) { return is_dequantized(value) && has_one_byte_grid(value.node()); }

/// Whether it is dequantized from bytes, on a grid for each position along `axis` at most.
bool is_on_grids_along(Value value, int axis) {
  if (!is_dequantized(value) || value.dtype() != DType::float32) return false;
  const Node& node = value.node();
  return is_byte_integer(node.operand(0).dtype()) && varies_only_along(node.operand(1), axis) &&
         varies_only_along(node.operand(2), axis);
}

/// The entries of `part` along the first of `rank` axes.
Value along_first_of(size_t rank, Value part) {
  Shape shape(has_one_entry(part) ? 0 : rank, 1);
  if (!shape.empty()) shape[0] = -1;
  return part.rank() == shape.size() && shape.size() <= 1 ? part : reshape(part, shape);
}

/// A scale or zero point as it applies after `move`, or none.
Value moved_part(Value part, const Node& move) {
  if (has_one_entry(part)) return along_first_of(0, part);
  const Value before = move.operand(0);
  const Value after = move.result();
  if (const auto* transposing = move.op().as<Transpose>()) {
    while (part.rank() < before.rank()) part = unsqueeze(part, 0);
    return transpose(part, transposing->order);
  }
  if (move.op().as<Reshape>() == nullptr || after.rank() == 0) return {};
  if (varies_only_along(part, -1) && before.dim(-1) == after.dim(-1)) return along_first_of(1, part);
  const bool keeps_first = varies_only_along(part, -static_cast<int>(before.rank())) && before.dim(0) == after.dim(0);
  return keeps_first ? along_first_of(after.rank(), part) : Value();
}

bool moves_dequantized(Value value) {
  const Op& op = value.node().op();
  return (op.as<Reshape>() != nullptr || op.as<Transpose>() != nullptr || op.as<Slice>() != nullptr ||
          op.as<Gather>() != nullptr) &&
         is_dequantized(value.node().operand(0));
}

Value moved_as_integers(const Match& m) {
  const Node& move = m.root().node();
  const Node& source = move.operand(0).node();
  const Value scale = moved_part(source.operand(1), move);
  const Value zero_point = moved_part(source.operand(2), move);
  if (!scale || !zero_point) return {};
  std::vector<Value> operands = move.operands();
  operands[0] = source.operand(0);
  return emit(Dequantize{}, {emit(move.op(), std::move(operands)), scale, zero_point});
}

/// `channel_rank` is how many of the result's axes its channels come first in.
Value scaled_product(Op head, Value x, Value y, size_t channel_rank, double alpha = 1) {
  const Node& left = x.node();
  const Node& right = y.node();
  const Value scale = along_first_of(0, left.operand(1)) * along_first_of(channel_rank, right.operand(1));
  return emit(IntegerProduct{std::move(head)}, {left.operand(0), right.operand(0), left.operand(2), right.operand(2),
                                                alpha == 1 ? scale : scale * alpha});
}

Value as_integer_conv(const Match& m) {
  const Node& conv = m.root().node();
  const Value w = conv.operand(1);
  if (w.rank() > 4 || !is_on_one_grid(conv.operand(0)) || !is_on_grids_along(w, -static_cast<int>(w.rank())) ||
      !w.node().operand(0).is_constant() || !w.node().operand(2).is_constant() ||
      product(std::span(w.shape()).subspan(1)).number() > most_exact_depth)
    return {};
  const Value sums = scaled_product(conv.op(), conv.operand(0), w, w.rank() - 1);
  return conv.operands().size() > 2 ? sums + along_first_of(w.rank() - 1, conv.operand(2)) : sums;
}

Value as_integer_matmul(const Match& m) {
  const MatMul& op = *m.root().producer<MatMul>();
  const Value x = m.root().node().operand(0);
  const Value y = m.root().node().operand(1);
  if (!is_on_one_grid(x) || !is_dequantized(y)) return {};
  if (op.has_views()) return op.expand_views(x, y);
  if (x.rank() < 2 || y.rank() < 2 || !is_on_grids_along(y, op.transpose_y ? -2 : -1)) return {};
  const Size& depth = y.dim(op.transpose_y ? -1 : -2);
  const bool broadcasts = op.batching == Batching::broadcast || std::min(x.rank(), y.rank()) == 2 ||
                          std::equal(x.shape().begin(), x.shape().end() - 2, y.shape().begin(), y.shape().end() - 2);
  if (!broadcasts || (depth.is_number() && depth.number() > most_exact_depth)) return {};
  return scaled_product(MatMul{op.transpose_x, op.transpose_y}, x, y, 1, op.alpha);
}

Value with_integer_scale(Value sums, Value scale) {
  const bool is_conv = sums.producer<IntegerProduct>()->head.as<Conv>() != nullptr;
  if (scale.dtype() != DType::float32 || scale.rank() > sums.rank() || sums.dtype() != DType::int32 ||
      !varies_only_along(scale, is_conv ? 1 - static_cast<int>(sums.rank()) : -1) ||
      broadcast(scale.shape(), sums.shape()) != sums.shape())
    return {};
  std::vector<Value> operands = sums.node().operands();
  operands.push_back(scale);
  return emit(sums.node().op(), std::move(operands));
}

/// Older quantizers add the bias to the sums as integers, which would keep the scale out of the product.
Value with_scaled_bias(Value sums, Value bias, Value scale) {
  const Value scaled = with_integer_scale(sums, scale);
  return scaled && bias.producer<IntegerProduct>() == nullptr ? scaled + cast(bias, DType::float32) * scale : Value();
}

Rules make_quantizing_rules() {
  using namespace patterns;
  const Pattern sums = op<IntegerProduct>();
  const Pattern scale = any();
  const Pattern bias = any();
  return {
      {"move_integers", Pattern::node(moves_dequantized, {}), moved_as_integers},
      {"integer_conv", op<Conv>(), as_integer_conv},
      {"integer_matmul", op<MatMul>(), as_integer_matmul},
      {"scale_into_integer_product", op<Cast>({sums}) * scale,
       [=](const Match& m) { return with_integer_scale(m[sums], m[scale]); }},
      {"scale_into_integer_product", op<Cast>({sums + bias}) * scale,
       [=](const Match& m) { return with_scaled_bias(m[sums], m[bias], m[scale]); }},
  };
}

Value folded_to_floats(const Match& m) {
  const Node& node = m.root().node();
  if (!std::ranges::all_of(node.operands(), &Value::is_constant)) return {};
  const std::array tensors{node.operand(0).tensor(), node.operand(1).tensor(), node.operand(2).tensor()};
  return m.root().graph().constant(node.op().evaluate(tensors)[0]);
}

/// Paddle quantizes a value again for each op that reads it.
void merge_equal_quantizes(Graph& graph) {
  const auto is_same = [](Value a, Value b) {
    return a == b ||
           (a.type().value && a.dtype() == b.dtype() && scalar_value(a) && scalar_value(a) == scalar_value(b));
  };
  ValueMap<std::vector<const Node*>> earlier;
  for (const Node& node : graph.nodes()) {
    if (node.op().as<Quantize>() == nullptr) continue;
    std::vector<const Node*>& others = earlier[node.operand(0)];
    const auto twin = std::ranges::find_if(others, [&](const Node* other) {
      return other->op().attributes() == node.op().attributes() &&
             std::ranges::equal(other->operands(), node.operands(), is_same);
    });
    if (twin != others.end()) {
      graph.replace(node.result(), (*twin)->result());
    } else if (others.size() < most_compared_grids) {
      others.push_back(&node);
    }
  }
}

}  // namespace

bool varies_only_along(Value part, int axis) {
  return has_one_entry(part) || (std::ssize(part.shape()) >= -axis && part.type().count() == part.dim(axis));
}

bool has_one_byte_grid(const Node& node) {
  return node.operand(1).dtype() == DType::float32 && is_byte_integer(node.operand(2).dtype()) &&
         has_one_entry(node.operand(1)) && has_one_entry(node.operand(2));
}

const Rules& quantizing_rules() {
  static const Rules rules = make_quantizing_rules();
  return rules;
}

void use_integers(Graph& graph, const RuleFilter& is_allowed) {
  bool has_integers = false;
  for_each_node(graph, [&](const Node& node) {
    has_integers = has_integers || node.op().as<Dequantize>() != nullptr || node.op().as<IntegerProduct>() != nullptr;
  });
  if (!has_integers) return;
  merge_equal_quantizes(graph);
  rewrite(graph, quantizing_rules(), is_allowed);
  static const Rules folding{{"fold_dequantize", patterns::op<Dequantize>(), folded_to_floats}};
  rewrite(graph, folding, [](std::string_view) { return true; });
}

}  // namespace sampan::ir
