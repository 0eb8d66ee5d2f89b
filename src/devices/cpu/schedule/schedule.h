// Grouping tasks into stages, and sharing each stage out among threads. A barrier follows each stage.
#pragma once

#include <algorithm>

#include "devices/cpu/schedule/chain.h"

namespace sampan::cpu {

/// One thread's share of a stage. `rows` counts on through all the images.
struct Strip {
  Range rows;
  Range slices;
};

/// Calls `visit(image, rows)` for each image of this height that the strip touches.
template <class Visit>
void for_each_image(const Strip& strip, int64_t height, Visit visit) {
  for (int64_t image = strip.rows.begin / height; image * height < strip.rows.end; ++image) {
    visit(image, Range{std::max<int64_t>(strip.rows.begin - image * height, 0),
                       std::min(strip.rows.end - image * height, height)});
  }
}

/// A buffer that exists only as a few rows in each thread's scratch.
struct Ring {
  size_t buffer;
  int64_t offset;
  int64_t rows;
};

struct Stage {
  Chain chain;  ///< often of one task
  std::vector<Strip> strips;
  std::vector<Ring> rings;
  int64_t thread_bytes = 0;  ///< of scratch: first the tasks' own, then the rings
};

/// The stages in running order. They point into `work`.
std::vector<Stage> schedule(const Work& work, int threads, bool may_chain);

}  // namespace sampan::cpu
