#include "devices/cpu/schedule/strips.h"

#include <cmath>
#include <numeric>

#include "devices/cpu/schedule/costs.h"

namespace sampan::cpu {
namespace {

/// Bounds the time of binding, which comes before any check of memory.
constexpr int64_t most_strips = 4096;

double largest_share(int64_t units, int64_t parts) {
  return static_cast<double>(ceil_div(units, parts)) / static_cast<double>(units);
}

}  // namespace

void Load::add(const Task& task, double halo_rows, bool keeps_channels) {
  cycles_ += task.cycles;
  halo_cycles_ += halo_rows * task.cycles / static_cast<double>(task.images * task.rows);
  if (task.channels > 0 && !task.keeps_slices)
    reread_cycles_ += task.cycles * costs::channels_per_reread / static_cast<double>(task.channels);
  if (tail_->images == 1 && task.rows == tail_->rows) alignment_ = std::max(alignment_, task.alignment);
  if (length_++ == 0 || slice_unit_ == 0) return;
  const bool is_in_step = keeps_channels && task.channels > 0 && task.channels == tail_->channels;
  const int64_t width = tail_->slice_channels;
  slice_unit_ = is_in_step ? std::lcm(slice_unit_ * width, task.slice_channels) / width : 0;
}

int64_t Load::sharers(int threads) const {
  return static_cast<int64_t>(std::clamp<double>(cycles_ / costs::least_per_strip, 1, threads));
}

int64_t Load::row_unit(int64_t parts) const {
  if (length_ > 1 && rows() > Chain::max_rows && parts <= tail_->images) return tail_->rows;
  const bool has_many = rows() >= costs::least_units_per_strip * parts * tail_->granule;
  return std::max(length_ == 1 && tail_->images == 1 && has_many ? tail_->granule : 1, alignment_);
}

double Load::slowest(Grid grid) const {
  const double of_rows = largest_share(ceil_div(rows(), alignment_), grid.rows);
  const auto cuts = static_cast<double>(tail_->images % grid.rows == 0 ? 0 : grid.rows - 1);
  const double halo = halo_cycles_ * cuts / static_cast<double>(grid.rows);
  const double of_slices = largest_share(slice_units(), grid.slices);
  return (cycles_ * of_rows + halo) * of_slices + reread_cycles_ * of_rows * (1 - of_slices);
}

Load::Grid Load::grid(int64_t sharers) const {
  if (length_ == 1 && tail_->prefers_slices && tail_->slices >= sharers) return {1, sharers};
  Grid best{sharers, 1};
  double to_beat = slowest(best) / costs::least_gain_of_grid;
  for (int64_t slices = 2; slices <= std::min(sharers, slice_units()); ++slices) {
    const Grid grid{sharers / slices, slices};
    if (const double time = slowest(grid); time < to_beat) {
      best = grid;
      to_beat = time;
    }
  }
  return best;
}

Load::Grid Load::with_spares(Grid grid) const {
  const int64_t sharers = grid.rows * grid.slices;
  if (sharers == 1) return grid;
  if (length_ == 1) {
    const bool by_slices = grid.rows == 1;
    const int64_t most =
        (by_slices ? tail_->slices : rows() * grid.slices / tail_->granule) / costs::least_units_per_strip;
    const auto affordable =
        static_cast<int64_t>(std::min(cycles_ / costs::least_per_spare_strip, static_cast<double>(most)));
    (by_slices ? grid.slices : grid.rows) *=
        std::clamp<int64_t>(affordable / sharers, 1, costs::most_strips_per_thread);
  } else if (tail_->images % grid.rows == 0) {
    // A chain's cuts are free only between images, and each thread should get as many strips as the others.
    int64_t each = costs::most_strips_per_thread;
    while (tail_->images / grid.rows % each != 0) --each;
    grid.rows *= each;
  }
  return grid;
}

Load::Grid Load::stoppable(Grid grid) const {
  const auto needed = static_cast<int64_t>(std::min<double>(std::ceil(cycles_ / costs::most_per_strip), most_strips));
  const auto multiply = [&](int64_t& parts, int64_t units) {
    parts *= std::clamp<int64_t>(ceil_div(needed, grid.rows * grid.slices), 1, ceil_div(units, parts));
    parts = std::min(parts, units);
  };
  if (tail_->prefers_slices) multiply(grid.slices, slice_units());
  multiply(grid.rows, ceil_div(rows(), alignment_));
  multiply(grid.slices, slice_units());
  return grid;
}

double Load::overhead(int threads) const {
  const int64_t count = sharers(threads);
  return count == 1 ? 0 : elapsed(threads) * static_cast<double>(count) - cycles_;
}

double Load::elapsed(int threads) const {
  const int64_t count = sharers(threads);
  return count == 1 ? cycles_ : slowest(grid(count)) + costs::barrier;
}

bool Load::is_long() const { return cycles_ > costs::most_per_strip; }

std::vector<Strip> Load::strips(int threads) const {
  const Grid shared = grid(sharers(threads));
  Grid parts = stoppable(with_spares(shared));
  const int64_t unit = row_unit(is_long() ? parts.rows : shared.rows);
  const int64_t units = ceil_div(rows(), unit);
  parts.rows = std::min(parts.rows, units);
  const auto part = [](int64_t total, int64_t unit, int64_t count, int64_t i) {
    const Range own = share(ceil_div(total, unit), count, i);
    return Range{own.begin * unit, std::min(own.end * unit, total)};
  };
  std::vector<Strip> strips;
  strips.reserve(parts.rows * parts.slices);
  for (int64_t s = 0; s < parts.slices; ++s) {
    const Range slices = part(tail_->slices, slice_unit_ > 0 ? slice_unit_ : tail_->slices, parts.slices, s);
    for (int64_t r = 0; r < parts.rows; ++r) strips.push_back({part(rows(), unit, parts.rows, r), slices});
  }
  return strips;
}

}  // namespace sampan::cpu
