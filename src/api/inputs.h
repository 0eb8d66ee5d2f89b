// Checking what a caller feeds a model.
#pragma once

#include <map>
#include <string>

#include "graph/graph.h"

namespace sampan {

/// Throws InputError, saying what was expected, unless the tensors have the graph's input types.
void check_inputs(const ir::Graph& graph, ir::Tensors inputs);

/// Throws InputError unless there is a tensor for each of the graph's outputs, aligned and overlapping no other tensor.
void check_separate(const ir::Graph& graph, ir::Tensors inputs, ir::Tensors outputs);

/// The tensors in the order of the graph's inputs. Throws InputError for a missing or unknown name.
std::vector<Tensor> order_inputs(const ir::Graph& graph, const std::map<std::string, Tensor>& named);

}  // namespace sampan
