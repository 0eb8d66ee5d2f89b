#ifdef __linux__
#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <thread>
#include <vector>

#include "base/os/library.h"
#include "base/os/machine.h"
#include "base/os/memory.h"
#include "base/os/system.h"

namespace sampan {
namespace {

std::vector<int> allowed_cpus() {
  std::vector<int> cpus;
  cpu_set_t set;
  const bool is_known = sched_getaffinity(0, sizeof set, &set) == 0;
  for (int cpu = 0; cpu < (is_known ? CPU_SETSIZE : static_cast<int>(std::thread::hardware_concurrency())); ++cpu) {
    if (!is_known || CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace

void os::prefer_huge_pages(void* start, std::size_t bytes) { madvise(start, bytes, MADV_HUGEPAGE); }

std::size_t os::reported_l2_bytes() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  return std::max(sysconf(_SC_LEVEL2_CACHE_SIZE), 0L);
#else
  return 0;
#endif
}

int usable_cores() {
  thread_local std::vector<int> counted;  // the topology takes a file for each CPU
  thread_local int cores = 0;
  if (std::vector<int> allowed = allowed_cpus(); allowed != counted) {
    cores = core_count("/sys/devices/system/cpu", allowed);
    counted = std::move(allowed);
  }
  std::ifstream groups("/proc/self/cgroup");
  return std::max(std::min(cores, cgroup_cpu_quota("/sys/fs/cgroup", groups).value_or(cores)), 1);
}

#ifdef __aarch64__
bool has_neon_dot_product() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
#endif

void release_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

MemoryUse memory_use() {
  MemoryUse kilobytes;
  std::ifstream status("/proc/self/status");
  for (std::string field; status >> field; status.ignore(std::numeric_limits<int>::max(), '\n')) {
    if (field == "VmRSS:") status >> kilobytes.resident;
    if (field == "VmHWM:") status >> kilobytes.peak;
  }
  return {kilobytes.resident << 10, kilobytes.peak << 10};
}

std::filesystem::path own_binary() {
  Dl_info info{};
  link_map* map = nullptr;
  if (dladdr1(reinterpret_cast<void*>(&own_binary), &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP) == 0)
    return {};
  std::error_code ignored;
  return std::filesystem::canonical(*map->l_name != '\0' ? map->l_name : "/proc/self/exe", ignored);
}

}  // namespace sampan
#endif
