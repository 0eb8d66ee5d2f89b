// The ops that the runtime runs itself, between the pieces of a device. They need no binding.
#pragma once

#include <unordered_set>

#include "graph/graph.h"
#include "runtime/tensor_pool.h"
#include "sampan/model.h"

namespace sampan {

/// The nodes that no device gets: those with dynamic results; and in a graph that a loop repeats, slices whose bounds
/// depend on data, which would have their piece bound anew each time, and writes to slices, which can be done in place.
std::unordered_set<const ir::Node*> host_nodes(const ir::Graph& graph, bool is_repeated);

/// Whether the runtime has something better for the op than its plain reference.
bool has_host_kernel(const ir::Op& op);

/// Runs a host node that has no regions. It may take over an operand that is exclusive.
void run_on_host(const ir::Node& node, std::span<SharedTensor> operands, std::span<SharedTensor> results,
                 TensorPool& pool, const RunOptions& options);

}  // namespace sampan
