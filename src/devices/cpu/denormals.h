// Numbers below 2^-126 make some CPUs a hundred times slower, and the dead channels of trained models are full of them.
#pragma once

#include "graph/graph.h"

namespace sampan::cpu {

/// Ops other than products and convolutions always keep them.
enum class Denormals : std::uint8_t { flushed_in_products, kept };

/// Kept if the model stores one as an epsilon, which rules may fuse into a product. Call it before they do.
Denormals denormals_for(const ir::Graph& graph);

}  // namespace sampan::cpu
