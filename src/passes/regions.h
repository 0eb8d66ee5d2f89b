// Passes over the regions of branches and loops.
#pragma once

#include <functional>

#include "graph/graph.h"

namespace sampan::ir {

constexpr std::string_view hoisting_pass_name = "hoist_invariants";

/// Replaces each region directly in `graph` with an edited copy. The edit must keep the inputs and outputs.
void edit_regions(Graph& graph, const std::function<void(Graph&)>& edit);

/// Removes the results, carried values and captures that nothing needs, at any depth.
void prune_regions(Graph& graph);

/// Moves what is the same in every iteration ahead of its loop. It still only runs if the loop does.
void hoist_invariants(Graph& graph);

}  // namespace sampan::ir
