// Choosing the ops of a model file that compute in bfloat16, and converting at the borders of their regions.
#pragma once

#include <functional>

#include "graph/graph.h"

namespace sampan::ir {

constexpr std::string_view bfloat16_pass_name = "cpu_bfloat16_placement_pass";

/// Moves the float32 ops of the `enabled` Paddle types (if there are none, of Paddle's 2020 default set) to bfloat16,
/// except each orphan: one that both reads from and is read by an op that stays in float32. The nodes that share an
/// Origin are one op, so this must come before rules merge them. The inputs and outputs keep their dtypes. Returns the
/// number of ops moved.
size_t place_bfloat16(Graph& graph, const std::vector<std::string>& enabled);

using NodeFilter = std::function<bool(const Node&)>;

/// The placement that pays where converts and activations fuse into products: only the two factors of products and
/// dense convolutions are rounded, and every value stays float32. It takes the `enabled` types, or if there are none
/// all that have stored weights. Constants are always rounded, and other operands where `rounds_data` says so. It comes
/// after the rules, so that a batch norm is folded first and the weights are rounded once.
void round_products(Graph& graph, const std::vector<std::string>& enabled, const NodeFilter& rounds_data);

/// Whether the value is a float32 constant of bfloat16 numbers, which a device can hold in half the bytes.
bool is_rounded_constant(Value value);

/// The default set of Paddle 2.6.
std::vector<std::string> wide_bfloat16_op_types();

}  // namespace sampan::ir
