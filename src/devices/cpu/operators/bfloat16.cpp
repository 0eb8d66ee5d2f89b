#include "devices/cpu/operators/bfloat16.h"

#include <algorithm>

#include "devices/cpu/operators/convolver.h"
#include "devices/cpu/operators/layout.h"
#include "ops/cast.h"
#include "ops/matmul.h"
#include "ops/round_to_bfloat16.h"
#include "passes/precision/bfloat16.h"

namespace sampan::cpu {
namespace {

/// Fewer weights than this stay in the level-2 cache as float32, where widening them would only cost time.
constexpr int64_t least_weights_to_halve = 1 << 17;
/// The least depth of a run, and the fewest columns, that repay rounding the rows.
constexpr int64_t least_paired_size = 16;

/// A node's weights as its tile meets them: each run of `depth` operands gives `columns` sums.
struct WeightSizes {
  int64_t depth = 0, columns = 0;
};

WeightSizes weight_sizes(const ir::Node& node) {
  const Fused fused = Fused::of(node);
  const auto* product = fused.head.as<ir::MatMul>();
  const auto* conv = fused.head.as<ir::Conv>();
  if ((product == nullptr && conv == nullptr) || !node.operand(1).is_constant()) return {};
  const Shape shape = to_shape(node.operand(1).shape());
  if (conv != nullptr && shape.size() == 4 && has_operator(node)) return {shape[1], shape[0] / conv->groups};
  if (product == nullptr || shape.size() != 2 || product->has_views()) return {};
  return {shape[product->transpose_y ? 1 : 0], shape[product->transpose_y ? 0 : 1]};
}

bool rounds_in_tile(const ir::Node& node, const Target& target) {
  return !target.bfloat16_tiles.empty() && suits_bfloat16_arithmetic(node) &&
         node.operand(0).producer<ir::RoundToBFloat16>() != nullptr && ir::is_rounded_constant(node.operand(1));
}

void bind_rounding(Binder& binder) {
  const View in = binder.operand(0);
  const View narrow = binder.temporary(DType::bfloat16, in.shape, in.order());
  add_conversion(binder, in, narrow);
  add_conversion(binder, narrow, binder.result(in.order()));
}

Operator make_rounding(const ir::Node& node, const Target& target) {
  const auto rounds_by_itself = [&](const ir::Node* reader) { return rounds_in_tile(*reader, target); };
  if (node.result().is_output() || !std::ranges::all_of(node.result().readers(), rounds_by_itself))
    return bind_rounding;
  return [](Binder& binder) { binder.alias(binder.operand(0)); };
}

}  // namespace

bool suits_bfloat16_arithmetic(const ir::Node& node) {
  const WeightSizes sizes = weight_sizes(node);
  if (std::min(sizes.depth, sizes.columns) < least_paired_size || sizes.depth % 2 != 0) return false;
  // Winograd's algorithm saves more, and its transformed operands need all their bits.
  const Fused fused = Fused::of(node);
  const auto* conv = fused.head.as<ir::Conv>();
  return conv == nullptr || !suits_winograd({*conv, node.operand(1).tensor(), fused});
}

const Tile* bfloat16_tile(const ir::Node& node, const Target& target) {
  const int64_t columns = weight_sizes(node).columns;
  if (rounds_in_tile(node, target)) {
    return &*std::ranges::min_element(target.bfloat16_tiles, {},
                                      [&](const Tile& tile) { return round_up(columns, tile.columns); });
  }
  const Tile& tile = choose_tile(target.kernels, DType::bfloat16, columns);
  const bool helps = columns >= tile.columns && node.operand(1).type().count().number() >= least_weights_to_halve;
  return helps && ir::is_rounded_constant(node.operand(1)) ? &tile : nullptr;
}

bool is_bfloat16_conv(ir::Value value) {
  const std::vector<ir::Value>& operands = value.node().operands();
  return value.producer<ir::Conv>() != nullptr && value.dtype() == DType::bfloat16 && value.rank() <= 4 &&
         std::all_of(operands.begin() + 1, operands.end(), std::mem_fn(&ir::Value::is_constant));
}

ir::Value widened_conv(ir::Value conv) {
  std::vector<ir::Value> operands = conv.node().operands();
  for (ir::Value& operand : operands) operand = ir::cast(operand, DType::float32);
  return ir::cast(emit(conv.node().op(), std::move(operands)), DType::bfloat16);
}

std::vector<OperatorKind> bfloat16_operators() { return {{is_a<ir::RoundToBFloat16>, make_rounding}}; }

}  // namespace sampan::cpu
