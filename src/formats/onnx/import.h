// From an ONNX model to the IR.
#pragma once

#include <filesystem>

#include "formats/onnx/proto.h"
#include "graph/graph.h"

namespace sampan::formats::onnx {

/// `path` is where the model lies, for its external data; it is empty for a model in memory. Errors name the op. One
/// UnsupportedError lists every op type that the table lacks.
ir::Graph import_model(const ModelProto& model, const std::filesystem::path& path);

}  // namespace sampan::formats::onnx
