// The one set of worker threads. Workers start when they are first needed, spin briefly between jobs, and then sleep.
// A forked child starts its own.
#pragma once

#include <cstdint>

#include "base/function_ref.h"
#include "sampan/executor.h"

namespace sampan {

/// `wanted`, or `otherwise` if that is 0. Throws InputError for a number that is no thread count.
int thread_count(int wanted, FunctionRef<int()> otherwise);

/// Whether this thread is inside a job of `run_jobs`.
bool is_in_job();

/// `run_jobs`, where the caller calls `while_waiting` every 50 ms once no job is left for it. That must not throw.
void run_jobs(std::size_t count, FunctionRef<void(std::size_t)> job, int threads, FunctionRef<void()> while_waiting);

/// Calls `task` for each number in [0, count), on the caller and on as many as `threads - 1` workers that are idle.
/// `thread` is below `threads`, differs between calls that overlap, and is 0 on the caller. Each thread starts on its
/// own even share, so that consecutive calls find their data in its cache, and then helps the others. If a task throws,
/// those that have not started are dropped, and the first exception is rethrown. It allocates only to start a worker.
void run_tasks(std::int64_t count, int threads, FunctionRef<void(std::int64_t task, int thread)> task);

}  // namespace sampan
