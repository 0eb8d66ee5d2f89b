#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/check.h"

namespace sampan {

/// What a float32 model computes in.
enum class Precision : std::uint8_t { fp32, bf16, fp16, int8, int8_dynamic };

constexpr std::array<std::string_view, 5> precision_names{"fp32", "bf16", "fp16", "int8", "int8-dynamic"};

/// Throws DeviceError for an unknown name.
inline Precision parse_precision(std::string_view name) {
  const auto* found = std::ranges::find(precision_names, name);
  require<DeviceError>(found != precision_names.end(), "precision ", quote(name),
                       " is not available; the precisions are ", join(precision_names, ", "));
  return static_cast<Precision>(found - precision_names.begin());
}

}  // namespace sampan
