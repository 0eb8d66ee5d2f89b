// The scheduler's constants. They steer speed alone: no result depends on them.
//
// Costs are in cycles. They were set by hand while timing the speed suite at one and two threads on a Zen 3. Those
// marked "estimate" matter only with more threads than that, and have not been timed.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/os/machine.h"

namespace sampan::cpu::costs {

/// What each thread loses at the end of a shared stage: a few cache lines cross between cores, and back.
constexpr double barrier = 1500;
/// Less work than this is done sooner than another thread can take it over.
constexpr double least_per_strip = 8000;
/// A stage without halos is cut finer than its threads need, so that a slow one holds up the others less.
constexpr std::int64_t most_strips_per_thread = 4;
constexpr double least_per_spare_strip = 100000;
/// A spare strip covers at least this many granules or slices, or its ragged ends would cost more than it saves.
constexpr std::int64_t least_units_per_strip = 4;
/// About 50 ms. A run can be stopped between strips.
constexpr double most_per_strip = 1.5e8;
/// Estimate: a task that is shared by channels reads its input once for each share, which costs as much as computing
/// this many more channels.
constexpr double channels_per_reread = 16;
/// Estimate: sharing by rows and by channels at once must promise this much to be worth its ragged tiles.
constexpr double least_gain_of_grid = 1.1;

/// Writing a byte and reading it back, when a thread touches `footprint` bytes in between.
inline double per_byte(std::int64_t footprint) {
  constexpr double from_l2 = 0.02, from_l3 = 0.1, from_memory = 0.5;
  constexpr std::int64_t l3_share = 8;  // what a thread can count on of the last-level cache, in level-2 caches
  const auto missing = [&](std::int64_t caches) {
    return std::max(1 - static_cast<double>(caches * l2_cache_bytes()) / static_cast<double>(footprint + 1), 0.0);
  };
  return from_l2 + from_l3 * missing(1) + from_memory * missing(l3_share);
}

}  // namespace sampan::cpu::costs
