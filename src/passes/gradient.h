// Reverse-mode differentiation, from one graph to another.
#pragma once

#include "graph/graph.h"

namespace sampan::ir {

/// A graph that takes the inputs of `forward` and then one cotangent for each of its outputs, and gives the gradients
/// of the float inputs at the positions `chosen`, under their names. It may rely on inputs that `forward` accepts and
/// cotangents of the outputs' types. Throws UnsupportedError, naming the op, if one between a chosen input and an
/// output has no gradient.
Graph gradient_graph(const Graph& forward, std::span<const size_t> chosen);

}  // namespace sampan::ir
