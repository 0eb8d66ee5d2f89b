#include "base/os/machine.h"

#include <sched.h>
#include <unistd.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>

#include "base/arithmetic.h"

namespace sampan {
namespace {

namespace fs = std::filesystem;

#ifdef __x86_64__
constexpr std::uint64_t flush_bits = 0x8040;
std::uint64_t float_mode() { return _mm_getcsr(); }
void set_float_mode(std::uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#else
constexpr std::uint64_t flush_bits = 1 << 24;
std::uint64_t float_mode() {
  std::uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#endif

std::optional<int> own_quota(const fs::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>(ceil_div(quota, period), 1 << 20));
}

int affinity_cpus() {
#ifdef __linux__
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) == 0) return CPU_COUNT(&set);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

}  // namespace

std::optional<int> cgroup_cpu_quota(const fs::path& root, fs::path group) {
  std::optional<int> tightest;
  for (group = group.relative_path();; group = group.parent_path()) {
    if (const auto quota = own_quota(root / group)) tightest = std::min(*quota, tightest.value_or(*quota));
    if (group.empty()) return tightest;
  }
}

int usable_cpus() {
  int cpus = affinity_cpus();
  std::ifstream groups("/proc/self/cgroup");
  // Each line is "id:controllers:path", with no controllers for v2.
  for (std::string id, controllers, path;
       getline(groups, id, ':') && getline(groups, controllers, ':') && getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    cpus = std::min(cpus, cgroup_cpu_quota(fs::path("/sys/fs/cgroup") / controllers, path).value_or(cpus));
  }
  return std::max(cpus, 1);
}

std::size_t l2_cache_bytes() {
  static const std::size_t bytes = [] {
    long reported = 0;
#ifdef _SC_LEVEL2_CACHE_SIZE
    reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
    return reported > 0 ? std::clamp(reported, 256L << 10, 2048L << 10) : 512L << 10;
  }();
  return bytes;
}

FlushDenormals::FlushDenormals() : previous_(float_mode()) { set_float_mode(previous_ | flush_bits); }

FlushDenormals::~FlushDenormals() { set_float_mode(previous_); }

void relax() {
#ifdef __x86_64__
  _mm_pause();
#else
  asm volatile("yield");
#endif
}

}  // namespace sampan
