#include "runtime/memory_planner.h"

#include <algorithm>
#include <numeric>

#include "base/os/memory.h"

namespace sampan {

MemoryPlan plan_memory(std::span<const Lifetime> buffers) {
  struct Placed {
    size_t begin, end, first, last;
  };
  // Largest first, each at the lowest free place: small buffers then fill the gaps that large ones leave.
  std::vector<size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) { return buffers[a].bytes > buffers[b].bytes; });

  MemoryPlan plan{std::vector<size_t>(buffers.size())};
  std::vector<Placed> placed;  // by offset
  placed.reserve(buffers.size());
  for (const size_t index : order) {
    const Lifetime& buffer = buffers[index];
    const size_t bytes = round_up(static_cast<int64_t>(buffer.bytes), cache_line);
    if (bytes == 0) break;
    size_t offset = 0;
    for (const Placed& other : placed) {
      if (other.begin >= offset + bytes) break;
      if (other.first <= buffer.last && buffer.first <= other.last) offset = std::max(offset, other.end);
    }
    const auto after =
        std::partition_point(placed.begin(), placed.end(), [&](const Placed& p) { return p.begin <= offset; });
    placed.insert(after, {offset, offset + bytes, buffer.first, buffer.last});
    plan.offsets[index] = offset;
    plan.bytes = std::max(plan.bytes, offset + bytes);
  }
  return plan;
}

}  // namespace sampan
