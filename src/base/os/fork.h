// What a forked child can rely on. An ordinary mutex that another thread held at the fork stays locked for ever.
#pragma once

#include <mutex>

namespace sampan {

/// Locks the mutex that guards `owner`. `fork` waits until none of these is held. Owners share a few mutexes, so hold
/// one only briefly, and never two at once.
[[nodiscard]] std::unique_lock<std::mutex> fork_safe_lock(const void* owner);

/// Rises in each forked child, where the parent's threads do not exist.
int fork_count();

}  // namespace sampan
