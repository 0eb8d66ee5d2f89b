#include "devices/cpu/schedule/chain.h"

#include <algorithm>

namespace sampan::cpu {
namespace {

/// How far above its first row a walk may start. Links that reach further than this begin with one tall band.
constexpr int most_early_bands = 1024;

}  // namespace

double Chain::cycles() const {
  double sum = 0;
  for (const Link& link : links) sum += link.task->cycles;
  return sum;
}

Range Chain::slices_of(size_t link, Range slices) const {
  const Task& last = *links.front().task;
  const Task& own = *links[link].task;
  if (link == 0) return slices;
  if (slices.size() == last.slices) return {0, own.slices};
  return {slices.begin * last.slice_channels / own.slice_channels,
          std::min(ceil_div(slices.end * last.slice_channels, own.slice_channels), own.slices)};
}

int64_t Chain::level_with(size_t link, int64_t row) const {
  const int64_t own = links[link].task->rows;
  const int64_t last = links.front().task->rows;
  return own == last ? row : floor_div(row * own, last);
}

std::array<Range, Chain::max_length> Chain::totals(Range rows) const {
  std::array<Range, max_length> all{};
  for (size_t i = 0; i < links.size(); ++i) {
    Range hull = links[i].is_internal ? Range{INT64_MAX, 0} : Range{level_with(i, rows.begin), level_with(i, rows.end)};
    for (const auto& [reader, map] : links[i].readers) {
      if (all[reader].empty()) continue;
      hull = {std::min(hull.begin, map.first(all[reader].begin)), std::max(hull.end, map.end(all[reader].end))};
    }
    const int64_t height = links[i].task->rows;
    all[i] = {std::clamp<int64_t>(hull.begin, 0, height), std::min(hull.end, height)};
  }
  return all;
}

Chain::Bounds Chain::frontier(int64_t end) const {
  Bounds ends{};
  for (size_t i = 0; i < links.size(); ++i) {
    int64_t needed = links[i].is_internal ? INT64_MIN : level_with(i, end);
    for (const auto& [reader, map] : links[i].readers) needed = std::max(needed, map.end(ends[reader]));
    // Unclamped, rows outside the image would be multiplied by one stride after another.
    ends[i] = round_up(std::clamp(needed, -max_rows, links[i].task->rows), links[i].task->granule);
  }
  return ends;
}

void Chain::walk(Range rows, FunctionRef<void(size_t, Range)> run) const {
  std::array<Range, max_length> left = totals(rows);
  const int64_t band = links.front().task->granule;
  // Starting above the first row lets the early links fill their halos band by band, so rings need no extra room.
  int64_t end = rows.begin / band * band;
  const auto has_started = [&](const Bounds& ends) {
    for (size_t i = 0; i < links.size(); ++i) {
      if (ends[i] > left[i].begin) return true;
    }
    return false;
  };
  for (int early = 0; early < most_early_bands && has_started(frontier(end)); ++early) end -= band;
  while (end < rows.end) {
    end += band;
    const Bounds ends = frontier(end);
    for (size_t i = links.size(); i-- > 0;) {
      const Range next{left[i].begin, std::min(ends[i], left[i].end)};
      if (next.empty()) continue;
      run(i, next);
      left[i].begin = next.end;
    }
  }
}

void Chain::measure_rings(Range rows, std::span<int64_t> needed) const {
  std::array<Range, max_length> left = totals(rows);
  const std::array<Range, max_length> all = left;
  walk(rows, [&](size_t i, Range band) {
    int64_t oldest = band.begin;
    for (const auto& [reader, map] : links[i].readers) {
      if (!left[reader].empty()) oldest = std::min(oldest, map.first(left[reader].begin));
    }
    needed[i] = std::max(needed[i], band.end - std::max(oldest, all[i].begin));
    left[i].begin = band.end;
  });
}

}  // namespace sampan::cpu
