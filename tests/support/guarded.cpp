#include "support/guarded.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#include <unistd.h>
#endif

#include <cstdlib>
#include <cstring>

#include "base/shape.h"

namespace sampan::test {
namespace {

#ifdef _WIN32
int64_t page_bytes() { return 4096; }

std::shared_ptr<void> between_guards(int64_t bytes) {
  void* start = VirtualAlloc(nullptr, bytes + 2 * page_bytes(), MEM_RESERVE, PAGE_NOACCESS);
  require<DeviceError>(start != nullptr, "VirtualAlloc failed");
  if (bytes > 0) VirtualAlloc(static_cast<char*>(start) + page_bytes(), bytes, MEM_COMMIT, PAGE_READWRITE);
  return {start, [](void* pages) { VirtualFree(pages, 0, MEM_RELEASE); }};
}
#else
int64_t page_bytes() { return sysconf(_SC_PAGESIZE); }

std::shared_ptr<void> between_guards(int64_t bytes) {
  const auto mapped = static_cast<size_t>(bytes + 2 * page_bytes());
  // qemu 7 reads the lanes that a masked load leaves out, so there the guards can only stop writes.
  const int guard = std::getenv("SAMPAN_TEST_QEMU_ISA") != nullptr ? PROT_READ : PROT_NONE;
  void* start = mmap(nullptr, mapped, guard, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require<DeviceError>(start != MAP_FAILED, "mmap failed");
  mprotect(static_cast<char*>(start) + page_bytes(), bytes, PROT_READ | PROT_WRITE);
  return {start, [mapped](void* pages) { munmap(pages, mapped); }};
}
#endif

}  // namespace

Tensor guarded_tensor(DType dtype, Shape shape, bool at_start) {
  const int64_t bytes = element_count(shape) * static_cast<int64_t>(size_of(dtype));
  const int64_t inside = round_up(bytes, page_bytes());
  const std::shared_ptr<void> owner = between_guards(inside);
  char* first = static_cast<char*>(owner.get()) + page_bytes();
  std::memset(first, 0xFF, inside);
  return Tensor::borrow(dtype, std::move(shape), at_start ? first : first + inside - bytes, owner);
}

}  // namespace sampan::test
