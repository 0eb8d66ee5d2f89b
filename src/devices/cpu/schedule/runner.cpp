#include "devices/cpu/schedule/runner.h"

#include <numeric>

#include "base/executor.h"
#include "base/os/machine.h"
#include "base/os/memory.h"
#include "devices/profiling.h"

namespace sampan::cpu {
namespace {

constexpr size_t seconds_stride = 2 * Chain::max_length;  // keeps the threads' counters on separate cache lines

}  // namespace

Runner::Runner(Work work, std::vector<ir::Type> output_types, int threads, bool may_chain, Denormals denormals)
    : work_(std::move(work)),
      output_types_(std::move(output_types)),
      threads_(threads),
      denormals_(denormals),
      stages_(schedule(work_, threads, may_chain)),
      lifetimes_(work_.buffers.size(), {0, SIZE_MAX, 0}),
      addresses_(work_.buffers.size()) {
  for (size_t s = 0; s < stages_.size(); ++s) {
    const Stage& stage = stages_[s];
    size_t places = 0;
    for (const Chain::Link& link : stage.chain.links) {
      for (const auto* accesses : {&link.task->reads, &link.task->writes}) {
        for (const Access& access : *accesses) {
          const Buffer& buffer = work_.buffers[access.buffer];
          Lifetime& life = lifetimes_[access.buffer];
          life = {buffer.kind == Buffer::Kind::scratch ? static_cast<size_t>(buffer.bytes) : 0, std::min(life.first, s),
                  s};
        }
        places += accesses->size();
      }
    }
    for (const Ring& ring : stage.rings) lifetimes_[ring.buffer].bytes = 0;
    lifetimes_.push_back(
        {static_cast<size_t>(stage.thread_bytes * std::min<int64_t>(std::ssize(stage.strips), threads)), s, s});
    places_per_thread_ = std::max(places_per_thread_, places + 2 * cache_line / sizeof(Place));
  }
  places_.resize(places_per_thread_ * threads);
}

void Runner::run(ir::Tensors inputs, std::span<Tensor> outputs, std::span<std::byte* const> buffers,
                 const RunOptions& options) {
  for (size_t i = 0; i < addresses_.size(); ++i) {
    const Buffer& buffer = work_.buffers[i];
    switch (buffer.kind) {
      case Buffer::Kind::scratch: addresses_[i] = buffers[i]; break;
      case Buffer::Kind::input: addresses_[i] = const_cast<std::byte*>(inputs[buffer.index].bytes()); break;
      case Buffer::Kind::output: addresses_[i] = outputs[buffer.index].bytes(); break;
      case Buffer::Kind::fixed: addresses_[i] = work_.fixed[buffer.index].bytes(); break;
    }
  }
  for (size_t s = 0; s < stages_.size(); ++s) {
    check_not_stopped(options);
    const Stage& stage = stages_[s];
    std::byte* scratch = buffers[addresses_.size() + s];
    options.profile != nullptr ? profile_stage(stage, scratch, options) : run_stage(stage, scratch, options, nullptr);
  }
}

void Runner::run_stage(const Stage& stage, std::byte* scratch, const RunOptions& options, double* seconds) {
  run_tasks(std::ssize(stage.strips), threads_, [&](int64_t i, int thread) {
    if (stage.is_long && thread == 0) check_not_stopped(options);
    run_strip(stage, stage.strips[i], scratch, thread,
              seconds != nullptr ? seconds + thread * seconds_stride : nullptr);
  });
}

void Runner::run_strip(const Stage& stage, const Strip& strip, std::byte* scratch, int thread, double* seconds) {
  const std::vector<Chain::Link>& links = stage.chain.links;
  std::byte* own = scratch + thread * stage.thread_bytes;
  DenormalMode mode;
  for_each_image(strip, links.front().task->rows, [&](int64_t image, Range rows) {
    const auto locate = [&](const Access& access) -> Place {
      for (const Ring& ring : stage.rings) {
        if (ring.buffer == access.buffer) return {own + ring.offset + access.offset, ring.rows};
      }
      return {addresses_[access.buffer] + access.offset + image * access.image_step, INT64_MAX};
    };
    std::array<const Place*, Chain::max_length> first_place;
    Place* next = &places_[thread * places_per_thread_];
    for (size_t i = 0; i < links.size(); ++i) {
      first_place[i] = next;
      next = std::transform(links[i].task->reads.begin(), links[i].task->reads.end(), next, locate);
      next = std::transform(links[i].task->writes.begin(), links[i].task->writes.end(), next, locate);
    }
    const auto run_band = [&](size_t i, Range band) {
      const Task& task = *links[i].task;
      const Part part{
          image, band, stage.chain.slices_of(i, strip.slices), first_place[i], first_place[i] + task.reads.size(), own};
      mode.set(task.flops > 0 && denormals_ == Denormals::flushed_in_products);
      if (seconds == nullptr) return task.run(part);
      const Stopwatch watch;
      task.run(part);
      seconds[i] += watch.seconds();
    };
    links.size() == 1 ? run_band(0, rows) : stage.chain.walk(rows, run_band);
  });
}

void Runner::profile_stage(const Stage& stage, std::byte* scratch, const RunOptions& options) {
  std::vector<double> seconds(seconds_stride * threads_);
  const Stopwatch watch;
  run_stage(stage, scratch, options, seconds.data());
  // The stage's wall time is shared among its tasks in proportion to the time that all threads spent in each.
  const double scale = watch.seconds() / std::max(std::accumulate(seconds.begin(), seconds.end(), 0.0), 1e-12);
  for (size_t i = stage.chain.links.size(); i-- > 0;) {
    const Chain::Link& link = stage.chain.links[i];
    double own = 0;
    for (size_t at = i; at < seconds.size(); at += seconds_stride) own += seconds[at];
    const std::string kernel = text(link.task->kernel, link.is_internal ? " (banded)" : "");
    ProfileEntry& entry =
        options.profile->emplace_back(profile_entry(*link.task->node, kernel, own * scale, link.task->flops));
    entry.modelled_work = link.task->cycles;
    entry.modelled_time = stage.elapsed_cycles * link.task->cycles / std::max(stage.chain.cycles(), 1.0);
  }
}

}  // namespace sampan::cpu
