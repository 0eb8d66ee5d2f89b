// From ONNX's stored tensors and element types to ours.
#pragma once

#include <filesystem>

#include "formats/onnx/held.h"
#include "formats/onnx/proto.h"

namespace sampan::formats::onnx {

/// Throws UnsupportedError, naming the type, if we have no such dtype.
DType to_dtype(std::int64_t element_type);

/// Checks a stored tensor, and reads its external data from beside `model_path`, which is empty for a model in memory.
Tensor to_tensor(const TensorProto& stored, const std::filesystem::path& model_path);

/// Null for any element type but uint16, uint4 and int4.
const Levels* find_levels(std::int64_t element_type);
Tensor to_tensor(const TensorProto& stored, const Levels& levels, const std::filesystem::path& model_path);

/// Entry `index` of those that are packed in `bytes`, `bits` each, from the lowest bits up. `bits` divides 8.
inline std::int64_t unpacked(std::span<const std::uint8_t> bytes, std::int64_t index, std::int64_t bits) {
  return bytes[index * bits / 8] >> (index * bits % 8) & ((1 << bits) - 1);
}

}  // namespace sampan::formats::onnx
