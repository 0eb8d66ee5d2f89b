// From ONNX's stored tensors and element types to ours.
#pragma once

#include <filesystem>

#include "formats/onnx/proto.h"

namespace sampan::formats::onnx {

/// Throws UnsupportedError, naming the type, if we have no such dtype.
DType to_dtype(std::int64_t element_type);

/// Checks a stored tensor, and reads its external data from beside `model_path`, which is empty for a model in memory.
Tensor to_tensor(const TensorProto& stored, const std::filesystem::path& model_path);

}  // namespace sampan::formats::onnx
