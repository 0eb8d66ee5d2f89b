#include "base/os/machine.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <algorithm>
#include <fstream>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "base/os/system.h"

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

bool lists_cpu(const std::string& controllers) { return ("," + controllers + ",").find(",cpu,") != std::string::npos; }

/// Version 1 has a mount for each set of controllers, whose name need not list them in the kernel's order.
std::vector<fs::path> cpu_mounts(const fs::path& root, const std::string& controllers) {
  if (controllers.empty()) return {root};
  std::vector<fs::path> mounts;
  std::error_code error;
  for (fs::directory_iterator entry(root, error), end; lists_cpu(controllers) && entry != end; entry.increment(error)) {
    if (lists_cpu(entry->path().filename().string())) mounts.push_back(entry->path());
  }
  return mounts;
}

}  // namespace

std::optional<int> cgroup_cpu_quota(const fs::path& root, std::istream& groups) {
  std::optional<int> tightest;
  // Each line is "id:controllers:path", with no controllers for v2.
  for (std::string id, controllers, path;
       getline(groups, id, ':') && getline(groups, controllers, ':') && getline(groups, path);) {
    for (const fs::path& mount : cpu_mounts(root, controllers)) {
      for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
        if (const auto quota = own_quota(mount / group)) tightest = std::min(*quota, tightest.value_or(*quota));
        if (group.empty()) break;
      }
    }
  }
  return tightest;
}

int core_count(const fs::path& root, std::span<const int> cpus) {
  std::set<int> cores;  // each by the first of its CPUs
  for (const int cpu : cpus) {
    int first = 0;
    std::ifstream siblings(root / ("cpu" + std::to_string(cpu)) / "topology/thread_siblings_list");
    cores.insert(siblings >> first ? first : cpu);
  }
  return static_cast<int>(cores.size());
}

std::size_t l2_cache_bytes() {
  static const std::size_t reported = os::reported_l2_bytes();
  return reported > 0 ? std::clamp<std::size_t>(reported, 256 << 10, 2048 << 10) : 512 << 10;
}

DenormalMode::DenormalMode() : own_(float_mode()), current_(own_) {}

DenormalMode::~DenormalMode() {
  if (current_ != own_) set_float_mode(own_);
}

void DenormalMode::set(bool flushes) {
  const std::uint64_t wanted = flushes ? own_ | flush_bits : own_ & ~flush_bits;
  if (std::exchange(current_, wanted) != wanted) set_float_mode(wanted);
}

void relax() {
#ifdef __x86_64__
  _mm_pause();
#else
  asm volatile("yield");
#endif
}

}  // namespace sampan
