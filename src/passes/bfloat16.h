// Choosing the ops of a model file that compute in bfloat16, and converting at the borders of their regions.
#pragma once

#include "graph/graph.h"

namespace sampan::ir {

constexpr std::string_view bfloat16_pass_name = "cpu_bfloat16_placement_pass";

/// Moves the float32 ops of the `enabled` Paddle types (if there are none, of Paddle's 2020 default set) to bfloat16,
/// except each orphan: one that both reads from and is read by an op that stays in float32. The nodes that share an
/// Origin are one op, so this must come before rules merge them. The inputs and outputs keep their dtypes. Returns the
/// number of ops moved.
size_t place_bfloat16(Graph& graph, const std::vector<std::string>& enabled);

/// The default set of Paddle 2.6.
std::vector<std::string> wide_bfloat16_op_types();

}  // namespace sampan::ir
