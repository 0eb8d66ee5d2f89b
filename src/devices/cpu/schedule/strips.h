// Sharing a chain among threads: by rows, by slices, or by both.
#pragma once

#include <algorithm>

#include "devices/cpu/schedule/chain.h"

namespace sampan::cpu {

/// One thread's share of a chain, in terms of its last task. `rows` counts on through all the images.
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

/// What sharing a chain depends on. It grows as tasks are added in front.
class Load {
 public:
  explicit Load(const Task& tail) : tail_(&tail) {}

  /// `halo_rows` of the task are computed twice where two strips meet. `keeps_channels` says that its readers in the
  /// chain read each of its channels for that same channel of their own.
  void add(const Task& task, double halo_rows, bool keeps_channels);

  /// What sharing adds to the tasks' own cycles, over all the threads that take part.
  double overhead(int threads) const;
  /// How long the strips take.
  double elapsed(int threads) const;
  /// Whether a run should be able to stop between the strips.
  bool is_long() const;
  std::vector<Strip> strips(int threads) const;

 private:
  /// Into how many parts the rows and the slices are cut.
  struct Grid {
    int64_t rows = 1;
    int64_t slices = 1;
  };

  int64_t rows() const { return tail_->images * tail_->rows; }
  int64_t slice_units() const { return slice_unit_ > 0 ? ceil_div(tail_->slices, slice_unit_) : 1; }
  int64_t row_unit(int64_t parts) const;
  int64_t sharers(int threads) const;
  double slowest(Grid grid) const;
  Grid grid(int64_t sharers) const;
  Grid with_spares(Grid grid) const;
  Grid stoppable(Grid grid) const;

  const Task* tail_;
  int length_ = 0;
  double cycles_ = 0;
  double halo_cycles_ = 0;    ///< for each cut between rows of one image
  double reread_cycles_ = 0;  ///< for each further part of the slices
  int64_t alignment_ = 1;
  int64_t slice_unit_ = 1;  ///< how many of the tail's slices go together; 0 if all do
};

}  // namespace sampan::cpu
