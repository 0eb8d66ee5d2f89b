// Grouping tasks into stages, and sharing each stage out among threads. A barrier follows each stage.
#pragma once

#include "devices/cpu/schedule/strips.h"

namespace sampan::cpu {

/// A buffer that exists only as a few rows in each thread's scratch.
struct Ring {
  size_t buffer;
  int64_t offset;
  int64_t rows;
};

struct Stage {
  Chain chain;  ///< often of one task
  std::vector<Strip> strips;
  double elapsed_cycles;  ///< by the cost model
  bool is_long;           ///< a run may be stopped between its strips
  std::vector<Ring> rings = {};
  int64_t thread_bytes = 0;  ///< of scratch: first the tasks' own, then the rings
};

/// The stages in running order. They point into `work`.
std::vector<Stage> schedule(const Work& work, int threads, bool may_chain);

}  // namespace sampan::cpu
