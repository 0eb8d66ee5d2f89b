#pragma once

#include <span>
#include <vector>

#include "devices/device.h"

namespace sampan {

struct MemoryPlan {
  std::vector<size_t> offsets;  ///< one for each buffer, on a cache line
  size_t bytes = 0;
};

/// Lays buffers out in one arena so that no two overlap while both are needed.
MemoryPlan plan_memory(std::span<const Lifetime> buffers);

}  // namespace sampan
