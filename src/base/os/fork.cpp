#include "base/os/fork.h"

#include <array>
#include <cstdint>

#include "base/os/memory.h"
#include "base/os/system.h"

namespace sampan {
namespace {

struct alignas(cache_line) Stripe {
  std::mutex mutex;
};

/// A prime, so that aligned addresses spread over all of them.
std::array<Stripe, 17> stripes;

void lock_stripes() {
  for (Stripe& stripe : stripes) stripe.mutex.lock();
}

void unlock_stripes() {
  for (Stripe& stripe : stripes) stripe.mutex.unlock();
}

constinit int forks = 0;

[[maybe_unused]] const bool has_fork_handlers = [] {
  os::on_fork(lock_stripes, unlock_stripes, [] {
    ++forks;
    unlock_stripes();
  });
  return true;
}();

}  // namespace

std::unique_lock<std::mutex> fork_safe_lock(const void* owner) {
  return std::unique_lock(stripes[reinterpret_cast<std::uintptr_t>(owner) % stripes.size()].mutex);
}

int fork_count() { return forks; }

}  // namespace sampan
