// Facts about the machine, and the floating-point mode.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <optional>
#include <span>
#include <string>

namespace sampan {

/// The physical cores that this process may use, by its affinity and its cgroup's quota.
int usable_cores();

/// How many physical cores these CPUs have, by the topology under `root`. A CPU that it lacks counts as one.
int core_count(const std::filesystem::path& root, std::span<const int> cpus);

/// The tightest CPU quota, rounded up, of the cgroups (v1 or v2) that `groups` lists, as /proc/self/cgroup does, and of
/// their parents. They are mounted at or under `root`.
std::optional<int> cgroup_cpu_quota(const std::filesystem::path& root, std::istream& groups);

bool has_neon_dot_product();

/// In UTF-8; empty if it is not set.
std::string environment_variable(const char* name);

/// The size of one core's level-2 cache.
std::size_t l2_cache_bytes();

/// Chooses whether this thread treats denormal numbers as zero; they are many times slower on some CPUs. The thread's
/// own mode returns with the destructor.
class DenormalMode {
 public:
  DenormalMode();
  DenormalMode(const DenormalMode&) = delete;
  DenormalMode& operator=(const DenormalMode&) = delete;
  ~DenormalMode();

  void set(bool flushes);

 private:
  std::uint64_t own_;
  std::uint64_t current_;
};

/// Tells the core that this is a spin loop.
void relax();

}  // namespace sampan
