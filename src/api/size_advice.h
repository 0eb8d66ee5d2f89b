#pragma once

#include <string>

#include "graph/graph.h"

namespace sampan {

/// For the message of a run that failed. If the inputs' sizes alone are at fault, it names them, and the nearest that
/// work if there are any. Otherwise it is empty.
std::string size_advice(const ir::Graph& graph, ir::Tensors inputs);

}  // namespace sampan
