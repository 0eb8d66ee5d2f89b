#include "devices/cpu/schedule/schedule.h"

#include <algorithm>

#include "base/os/machine.h"
#include "base/os/memory.h"

namespace sampan::cpu {
namespace {

// The cost model, in cycles.
constexpr double barrier_cycles = 3000;
constexpr double least_cycles_per_strip = 8000;
/// What each thread can count on of the last-level cache, as a multiple of its level-2 cache.
constexpr int64_t shared_cache_factor = 8;
/// A lone task is cut finer than the threads need, so that a slow thread holds up the others less.
constexpr int64_t strips_per_thread = 4;
constexpr double least_cycles_per_spare_strip = 100000;

/// The cost of writing a byte and reading it back, when a thread touches `footprint` bytes in between.
double cycles_per_byte(int64_t footprint) {
  const auto missing = [&](int64_t caches) {
    return std::max(1 - static_cast<double>(caches * l2_cache_bytes()) / static_cast<double>(footprint + 1), 0.0);
  };
  return 0.02 + 0.1 * missing(1) + 0.5 * missing(shared_cache_factor);
}

struct Usage {
  size_t first = SIZE_MAX;
  size_t last = 0;
  bool by_rows = true;
};

std::vector<Usage> find_usage(const Work& work) {
  std::vector<Usage> usage(work.buffers.size());
  for (size_t t = 0; t < work.tasks.size(); ++t) {
    for (const auto* accesses : {&work.tasks[t].reads, &work.tasks[t].writes}) {
      for (const Access& access : *accesses) {
        Usage& used = usage[access.buffer];
        used = {std::min(used.first, t), t, used.by_rows && access.rows.has_value()};
      }
    }
  }
  return usage;
}

bool can_chain(const Task& task) {
  return task.writes.size() == 1 && task.writes[0].rows.has_value() && task.rows <= Chain::max_rows;
}

int64_t strip_count(double cycles, int threads) {
  return static_cast<int64_t>(std::clamp<double>(cycles / least_cycles_per_strip, 1, threads));
}

/// Grows a chain backwards from its last task, keeping track of what it would cost.
class ChainBuilder {
 public:
  ChainBuilder(const Work& work, const std::vector<Usage>& usage, int threads)
      : work_(work), usage_(usage), threads_(threads) {}

  void restart(size_t last) {
    last_ = must_reach_ = last;
    length_ = 0;
    footprint_ = scratch_ = ring_traffic_ = 0;
    cycles_ = traffic_ = weight_traffic_ = halo_cycles_ = 0;
  }

  size_t length() const { return length_; }
  /// Whether every task that writes into a ring is in the chain.
  bool is_complete() const { return last_ + 1 - length_ <= must_reach_; }
  Chain chain() const { return {{links_.begin(), links_.begin() + static_cast<std::ptrdiff_t>(length_)}}; }

  /// Adds the task before the first one. After a failure the builder needs a restart.
  bool extend() {
    if (length_ > last_ || length_ == Chain::max_length) return false;
    const Task& task = work_.tasks[last_ - length_];
    const Task& tail = work_.tasks[last_];
    if (length_ > 0 && (!can_chain(task) || !can_chain(tail) || task.images != tail.images)) return false;
    Chain::Link& link = links_[length_];
    link.task = &task;
    if (!find_readers(link)) return false;

    const Estimate estimate = estimates_[length_] = estimate_for(link);
    const Buffer& buffer = work_.buffers[task.writes[0].buffer];
    const Usage& used = usage_[task.writes[0].buffer];
    link.is_internal = !link.readers.empty() && buffer.kind == Buffer::Kind::scratch && used.by_rows &&
                       used.last <= last_ && last_ - used.first < Chain::max_length;
    if (link.is_internal) {
      must_reach_ = std::min(must_reach_, used.first);
      if (used.first == last_ - length_) {
        footprint_ += std::min(estimate.ring_rows, buffer.rows) * buffer.row_bytes;
        ring_traffic_ += buffer.bytes;
      }
    } else if (!estimate.is_aligned && !link.readers.empty()) {
      return false;  // two threads would write the same rows
    } else {
      // A whole map shares the cache with the one that it is made from.
      traffic_ +=
          static_cast<double>(buffer.bytes) * (cycles_per_byte(2 * buffer.bytes / threads_) + cycles_per_byte(0));
    }
    footprint_ += task.weight_bytes;
    scratch_ = std::max(scratch_, task.scratch_bytes);
    cycles_ += task.cycles;
    halo_cycles_ += estimate.halo_rows * task.cycles / static_cast<double>(task.images * task.rows);
    weight_traffic_ +=
        static_cast<double>(task.weight_bytes) * static_cast<double>(task.images * ceil_div(task.rows, task.granule));
    ++length_;
    return true;
  }

  /// What running the chain adds to its tasks' own cycles.
  double overhead() const {
    const int64_t strips = strip_count(cycles_, threads_);
    double total = traffic_ + (strips > 1 ? barrier_cycles : 0);
    if (length_ == 1) return total;
    const double rate = cycles_per_byte(footprint_ + scratch_);
    // Weights are only read, and each band reads them again.
    total += rate * static_cast<double>(ring_traffic_) + (rate - cycles_per_byte(0)) * weight_traffic_ / 2;
    const Task& tail = work_.tasks[last_];
    const int64_t rows = tail.images * tail.rows;
    total += cycles_ * static_cast<double>(round_up(rows, strips) - rows) / static_cast<double>(rows);
    return tail.images % strips == 0 ? total : total + halo_cycles_ * static_cast<double>(strips - 1);
  }

 private:
  struct Estimate {
    bool is_aligned;   ///< its rows are the last task's, one for one
    double halo_rows;  ///< computed twice where two strips meet
    int64_t ring_rows;
  };

  bool find_readers(Chain::Link& link) const {
    link.readers.clear();
    for (size_t i = 0; i < length_; ++i) {
      for (const Access& read : links_[i].task->reads) {
        if (read.buffer != link.task->writes[0].buffer) continue;
        if (!read.rows) return false;
        link.readers.push_back({i, *read.rows});
      }
    }
    return true;
  }

  Estimate estimate_for(const Chain::Link& link) const {
    Estimate estimate{link.task->rows == work_.tasks[last_].rows, 0, link.task->granule};
    for (const auto& [reader, map] : link.readers) {
      const double ratio = static_cast<double>(map.step) / static_cast<double>(map.divisor);
      const int64_t overlap = std::max<int64_t>(map.extent - map.step, 0);
      const int64_t band = ceil_div(links_[reader].task->granule, map.divisor) * map.step;
      estimate.is_aligned = estimate.is_aligned && estimates_[reader].is_aligned && map == RowMap{};
      estimate.halo_rows =
          std::max(estimate.halo_rows, estimates_[reader].halo_rows * ratio + static_cast<double>(overlap));
      estimate.ring_rows =
          std::max(estimate.ring_rows, std::max(band, link.task->granule) + round_up(overlap, link.task->granule));
    }
    return estimate;
  }

  const Work& work_;
  const std::vector<Usage>& usage_;
  int threads_;
  std::array<Chain::Link, Chain::max_length> links_{};
  std::array<Estimate, Chain::max_length> estimates_{};
  size_t last_ = 0, must_reach_ = 0, length_ = 0;
  int64_t footprint_ = 0, scratch_ = 0, ring_traffic_ = 0;
  double cycles_ = 0, traffic_ = 0, weight_traffic_ = 0, halo_cycles_ = 0;
};

/// Cuts the tasks into the chains whose overheads have the least sum.
std::vector<Chain> cheapest_chains(const Work& work, int threads, bool may_chain) {
  const std::vector<Usage> usage = find_usage(work);
  ChainBuilder builder(work, usage, threads);
  struct Choice {
    double overhead;
    size_t length;
  };
  std::vector<Choice> best(work.tasks.size() + 1, {0, 0});  // by the number of tasks covered
  for (size_t end = 1; end < best.size(); ++end) {
    builder.restart(end - 1);
    while ((may_chain || builder.length() == 0) && builder.extend()) {
      const double overhead = best[end - builder.length()].overhead + builder.overhead();
      if (builder.is_complete() && (builder.length() == 1 || overhead < best[end].overhead))
        best[end] = {overhead, builder.length()};
    }
  }
  std::vector<Chain> chains;
  for (size_t end = work.tasks.size(); end > 0; end -= best[end].length) {
    builder.restart(end - 1);
    while (builder.length() < best[end].length) builder.extend();
    chains.push_back(builder.chain());
  }
  std::reverse(chains.begin(), chains.end());
  return chains;
}

std::vector<Strip> cut_into_strips(const Chain& chain, int threads) {
  const Task& tail = *chain.links.front().task;
  double cycles = 0;
  for (const Chain::Link& link : chain.links) cycles += link.task->cycles;
  const int64_t rows = tail.images * tail.rows;
  int64_t count = strip_count(cycles, threads);
  const bool is_alone = chain.links.size() == 1;
  const bool by_slices = is_alone && tail.slices >= count && (tail.prefers_slices || rows < count);
  int64_t granule = is_alone && tail.images == 1 && rows >= 4 * count * tail.granule ? tail.granule : 1;
  for (const Chain::Link& link : chain.links) {
    if (tail.images == 1 && link.task->rows == tail.rows) granule = std::max(granule, link.task->alignment);
  }
  const int64_t units = by_slices ? tail.slices : ceil_div(rows, granule);
  if (count > 1 && is_alone) {
    const int64_t most = by_slices ? units / 4 : rows / (4 * tail.granule);
    const auto affordable =
        static_cast<int64_t>(std::min(cycles / least_cycles_per_spare_strip, static_cast<double>(most)));
    count *= std::clamp<int64_t>(affordable / count, 1, strips_per_thread);
  } else if (count > 1 && tail.images % count == 0) {
    count = std::min(tail.images, count * strips_per_thread);
    while (tail.images % count != 0 || count % strip_count(cycles, threads) != 0) --count;
  }
  count = std::min(count, units);

  std::vector<Strip> strips;
  strips.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    const Range part = share(units, count, i);
    strips.push_back(by_slices ? Strip{{0, rows}, part}
                               : Strip{{part.begin * granule, std::min(part.end * granule, rows)}, {0, tail.slices}});
  }
  return strips;
}

void lay_out_scratch(Stage& stage, const Work& work) {
  const std::vector<Chain::Link>& links = stage.chain.links;
  const auto aligned = [](int64_t bytes) { return round_up(bytes, cache_line); };
  for (const Chain::Link& link : links)
    stage.thread_bytes = std::max(stage.thread_bytes, aligned(link.task->scratch_bytes));
  if (std::ranges::none_of(links, &Chain::Link::is_internal)) return;

  std::array<int64_t, Chain::max_length> needed{};
  const int64_t height = links.front().task->rows;
  bool has_whole_image = false;
  for (const Strip& strip : stage.strips) {
    for_each_image(strip, height, [&](int64_t, Range rows) {
      if (rows.size() < height || !std::exchange(has_whole_image, true)) stage.chain.measure_rings(rows, needed);
    });
  }
  for (size_t i = 0; i < links.size(); ++i) {
    if (!links[i].is_internal) continue;
    const size_t buffer = links[i].task->writes[0].buffer;
    // A whole number of granules keeps a band from wrapping around.
    const int64_t rows = std::clamp<int64_t>(round_up(needed[i], links[i].task->granule), 1, work.buffers[buffer].rows);
    const auto shared = std::ranges::find(stage.rings, buffer, &Ring::buffer);
    if (shared == stage.rings.end()) {
      stage.rings.push_back({buffer, 0, rows});
    } else {
      shared->rows = std::max(shared->rows, rows);
    }
  }
  for (Ring& ring : stage.rings) {
    ring.offset = stage.thread_bytes;
    stage.thread_bytes += aligned(ring.rows * work.buffers[ring.buffer].row_bytes);
  }
}

}  // namespace

std::vector<Stage> schedule(const Work& work, int threads, bool may_chain) {
  std::vector<Stage> stages;
  for (Chain& chain : cheapest_chains(work, threads, may_chain)) {
    Stage& stage = stages.emplace_back(Stage{std::move(chain)});
    stage.strips = cut_into_strips(stage.chain, threads);
    lay_out_scratch(stage, work);
  }
  return stages;
}

}  // namespace sampan::cpu
