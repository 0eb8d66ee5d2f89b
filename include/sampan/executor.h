// The threads of the process. Every run, of any model, draws on one set of workers.
#pragma once

#include <cstddef>
#include <functional>

namespace sampan {

/// The physical cores that this process may use, by its affinity and its cgroup's quota.
int default_threads();

/// Calls `job(i)` for each i below `count`, starting them in that order, on the caller and up to `threads - 1` workers;
/// 0 means `default_threads()`. A run within a job has one thread unless its options ask for more, which is the fastest
/// way through many small inputs. If a job throws, those that have not started are dropped, and the first exception is
/// rethrown once the others have ended.
void run_jobs(std::size_t count, const std::function<void(std::size_t)>& job, int threads = 0);

}  // namespace sampan
