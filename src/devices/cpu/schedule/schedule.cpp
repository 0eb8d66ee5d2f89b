#include "devices/cpu/schedule/schedule.h"

#include <algorithm>
#include <utility>

#include "base/os/memory.h"
#include "devices/cpu/schedule/costs.h"

namespace sampan::cpu {
namespace {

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

/// Grows a chain backwards from its last task, keeping track of what it would cost.
class ChainBuilder {
 public:
  ChainBuilder(const Work& work, const std::vector<Usage>& usage, int threads)
      : work_(work), usage_(usage), threads_(threads) {}

  void restart(size_t last) {
    last_ = must_reach_ = last;
    length_ = 0;
    footprint_ = scratch_ = ring_traffic_ = 0;
    traffic_ = weight_traffic_ = 0;
    load_.emplace(work_.tasks[last]);
  }

  size_t length() const { return length_; }
  /// Whether every task that writes into a ring is in the chain.
  bool is_complete() const { return last_ + 1 - length_ <= must_reach_; }
  Stage stage() const {
    Chain chain{{links_.begin(), links_.begin() + static_cast<std::ptrdiff_t>(length_)}};
    return {std::move(chain), load_->strips(threads_), load_->elapsed(threads_), load_->is_long()};
  }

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
          static_cast<double>(buffer.bytes) * (costs::per_byte(2 * buffer.bytes / threads_) + costs::per_byte(0));
    }
    footprint_ += task.weight_bytes;
    scratch_ = std::max(scratch_, task.scratch_bytes);
    load_->add(task, estimate.halo_rows, is_read_by_channel(task));
    weight_traffic_ +=
        static_cast<double>(task.weight_bytes) * static_cast<double>(task.images * ceil_div(task.rows, task.granule));
    ++length_;
    return true;
  }

  /// What running the chain adds to its tasks' own cycles.
  double overhead() const {
    const double total = traffic_ + load_->overhead(threads_);
    if (length_ == 1) return total;
    const double rate = costs::per_byte(footprint_ + scratch_);
    // Weights are only read, and each band reads them again.
    return total + rate * static_cast<double>(ring_traffic_) + (rate - costs::per_byte(0)) * weight_traffic_ / 2;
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

  bool is_read_by_channel(const Task& task) const {
    const Access& written = task.writes[0];
    for (size_t i = 0; i < length_; ++i) {
      for (const Access& read : links_[i].task->reads) {
        if (read.buffer == written.buffer && !(links_[i].task->keeps_slices && read.offset == written.offset))
          return false;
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
  double traffic_ = 0, weight_traffic_ = 0;
  std::optional<Load> load_;
};

/// Cuts the tasks into the chains whose overheads have the least sum.
std::vector<Stage> cheapest_stages(const Work& work, int threads, bool may_chain) {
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
  std::vector<Stage> stages;
  for (size_t end = work.tasks.size(); end > 0; end -= best[end].length) {
    builder.restart(end - 1);
    while (builder.length() < best[end].length) builder.extend();
    stages.push_back(builder.stage());
  }
  std::ranges::reverse(stages);
  return stages;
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
  std::vector<Stage> stages = cheapest_stages(work, threads, may_chain);
  for (Stage& stage : stages) lay_out_scratch(stage, work);
  return stages;
}

}  // namespace sampan::cpu
