// Facts about the machine, and the floating-point mode.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>

namespace sampan {

/// The CPUs that this process may use, by its affinity and its cgroup's quota.
int usable_cpus();

/// The tightest CPU quota, rounded up, of the cgroup `group` and its parents under the mount `root` (v1 or v2).
std::optional<int> cgroup_cpu_quota(const std::filesystem::path& root, std::filesystem::path group);

/// The size of one core's level-2 cache.
std::size_t l2_cache_bytes();

/// While one exists, this thread treats denormal numbers as zero; they are many times slower on some CPUs.
class FlushDenormals {
 public:
  FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals();

 private:
  std::uint64_t previous_;
};

/// Tells the core that this is a spin loop.
void relax();

}  // namespace sampan
