#include "base/os/memory.h"

#include <cstdlib>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#include "base/check.h"
#include "base/load_allowance.h"
#include "base/os/system.h"

namespace sampan {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20;
/// AddressSanitizer knows the bounds of blocks on the heap, but not of mapped pages.
#ifdef __SANITIZE_ADDRESS__
constexpr bool watches_heap = true;
#else
constexpr bool watches_heap = false;
#endif

[[noreturn]] void out_of_memory(std::size_t bytes) {
  fail<DeviceError>("out of memory: cannot allocate ", bytes, " bytes");
}

std::byte* aligned(void* start, std::size_t alignment) {
  return static_cast<std::byte*>(start) + (alignment - reinterpret_cast<std::uintptr_t>(start) % alignment) % alignment;
}

/// Asks for huge pages wherever whole ones lie within the block.
void prefer_huge_pages(void* start, std::size_t bytes) {
  std::byte* first = aligned(start, huge_page);
  os::prefer_huge_pages(first, (static_cast<std::byte*>(start) + bytes - first) / huge_page * huge_page);
}

}  // namespace

std::shared_ptr<std::byte> allocate(std::size_t bytes) {
  // The heap would map such a block afresh too, but with small pages at its start.
  if (bytes >= 16 * huge_page && !watches_heap) return allocate_pages(bytes);
  LoadAllowance::spend(static_cast<double>(bytes));
  // Aligning by hand keeps freed blocks reusable; aligned_alloc splits them and fragments the heap.
  void* start = std::malloc(bytes + cache_line);
  if (start == nullptr) out_of_memory(bytes);
#ifdef __SANITIZE_ADDRESS__
  ASAN_POISON_MEMORY_REGION(start, bytes + cache_line);
  ASAN_UNPOISON_MEMORY_REGION(aligned(start, cache_line), bytes);
#endif
  // A large output is often fresh from the system, and faults on small pages cost more than computing it.
  if (bytes >= 2 * huge_page) prefer_huge_pages(start, bytes);
  return {aligned(start, cache_line), [start](std::byte*) { std::free(start); }};
}

std::shared_ptr<std::byte> allocate_pages(std::size_t bytes) {
  if (bytes < huge_page || watches_heap) return allocate(bytes);
  LoadAllowance::spend(static_cast<double>(bytes));
  const std::size_t mapped = bytes + huge_page;
  void* start = os::map_pages(mapped);
  if (start == nullptr) out_of_memory(bytes);
  std::byte* data = aligned(start, huge_page);
  prefer_huge_pages(data, bytes);
  return {data, [start, mapped](std::byte*) { os::unmap_pages(start, mapped); }};
}

}  // namespace sampan
