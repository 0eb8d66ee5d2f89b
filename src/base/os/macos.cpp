#ifdef __APPLE__
#include <dlfcn.h>
#include <mach/mach.h>
#include <malloc/malloc.h>
#include <sys/sysctl.h>

#include <algorithm>

#include "base/os/library.h"
#include "base/os/machine.h"
#include "base/os/memory.h"
#include "base/os/system.h"

namespace sampan {
namespace {

/// 0 if the system lacks it. Some have 32 bits, which fill the low half.
std::int64_t system_number(const char* name) {
  std::int64_t number = 0;
  std::size_t size = sizeof number;
  return sysctlbyname(name, &number, &size, nullptr, 0) == 0 ? number : 0;
}

}  // namespace

void os::prefer_huge_pages(void*, std::size_t) {}

std::size_t os::reported_l2_bytes() { return system_number("hw.l2cachesize"); }

/// The efficiency cores are left out, since every stage would wait for them.
int usable_cores() {
  const std::int64_t fast = system_number("hw.perflevel0.physicalcpu");
  return static_cast<int>(std::max<std::int64_t>(fast > 0 ? fast : system_number("hw.physicalcpu"), 1));
}

#ifdef __aarch64__
bool has_neon_dot_product() { return system_number("hw.optional.arm.FEAT_DotProd") != 0; }
#endif

void release_free_memory() { malloc_zone_pressure_relief(nullptr, 0); }

MemoryUse memory_use() {
  mach_task_basic_info info{};
  mach_msg_type_number_t count = MACH_TASK_BASIC_INFO_COUNT;
  task_info(mach_task_self(), MACH_TASK_BASIC_INFO, reinterpret_cast<task_info_t>(&info), &count);
  return {info.resident_size, info.resident_size_max};
}

std::filesystem::path own_binary() {
  Dl_info info{};
  if (dladdr(reinterpret_cast<void*>(&own_binary), &info) == 0) return {};
  std::error_code ignored;
  return std::filesystem::canonical(info.dli_fname, ignored);
}

}  // namespace sampan
#endif
