// Putting the nodes of an ONNX file in an order in which they can run.
#pragma once

#include <string_view>
#include <vector>

#include "formats/onnx/proto.h"

namespace sampan::formats::onnx {

/// Drops the nodes that no output needs, and puts each of the others after those that it reads, in the main graph, in
/// functions and at any depth. Nodes that are in order stay so.
void order_nodes(ModelProto& model);

/// The names that a node reads, among them those that its branches and bodies take from outside.
std::vector<std::string_view> names_read_by(const NodeProto& node);

}  // namespace sampan::formats::onnx
