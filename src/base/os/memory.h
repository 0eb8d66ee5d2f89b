#pragma once

#include <cstddef>
#include <memory>

namespace sampan {

constexpr std::size_t cache_line = 64;

/// Uninitialised memory that starts on a cache line. Throws DeviceError if there is not enough. It counts
/// against the thread's LoadAllowance.
std::shared_ptr<std::byte> allocate(std::size_t bytes);

/// Like `allocate`, for large blocks that live long: they get pages of their own, huge ones where the system has them,
/// and go back to the system when freed.
std::shared_ptr<std::byte> allocate_pages(std::size_t bytes);

/// Hands the heap's free memory back to the system.
void release_free_memory();

/// The bytes of this process that are resident, now and at their peak.
struct MemoryUse {
  std::size_t resident = 0;
  std::size_t peak = 0;
};
MemoryUse memory_use();

}  // namespace sampan
