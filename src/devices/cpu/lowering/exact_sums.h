// Where an algorithm must not add rounding errors of its own, however small.
#pragma once

#include "graph/graph.h"

namespace sampan::cpu {

/// Whether a convolution with stored float32 weights should give exact sums wherever direct ones are exact, as on masks
/// and counts. It should if its weights are whole numbers, or if its result reaches a function with a step or a pole,
/// such as a comparison, a rounding, a divisor, a logarithm or a root, through ops that keep exact numbers exact.
bool needs_exact_sums(const ir::Node& conv);

}  // namespace sampan::cpu
