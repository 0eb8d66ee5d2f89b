#include "schedule.h"

#include "lowering/delegation.h"

namespace sampan::cuda {

Schedule::Schedule(Plan plan, const kit::Graph& graph, Weights& weights, Context& context, bool uses_graphs)
    : plan_(std::move(plan)),
      stream_(context.stream()),
      uses_graphs_(uses_graphs && plan_.steps.size() > 1),
      addresses_(plan_.buffers.size()) {
  std::vector<bool> is_used(plan_.buffers.size());
  const auto use = [&](size_t index, size_t step) {
    Buffer& buffer = plan_.buffers[index];
    if (!is_used[index] && buffer.home == Buffer::Home::known) {
      addresses_[index] = known_.emplace_back(weights.load(buffer, graph.values[buffer.slot], stream_)).get();
    } else if (!is_used[index] && buffer.home == Buffer::Home::table) {
      addresses_[index] = known_.emplace_back(weights.upload(plan_.tables[buffer.slot], stream_)).get();
    } else if (!is_used[index]) {
      run_buffers_.push_back(index);
      if (buffer.home == Buffer::Home::scratch) {
        buffer.slot = scratch_.size();
        scratch_.push_back({buffer.bytes(), step, step});
      }
    }
    is_used[index] = true;
    if (buffer.home == Buffer::Home::scratch) scratch_[buffer.slot].last = step;
  };
  for (size_t i = 0; i < plan_.steps.size(); ++i) {
    Step& step = plan_.steps[i];
    for (const View* view : step.views()) use(view->buffer, i);
    if (step.delegation && step.delegation->workspace) use(*step.delegation->workspace, i);
    alarms_.push_back(step.can_fault ? context.alarm_for(graph.nodes[step.node].label) : Alarm{});
  }
}

Schedule::~Schedule() {
  try {
    stream_.wait();                  // queued work may still use the recordings and the folded values
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the fault lasts, so the next wait reports it
  }
}

void Schedule::run(const kit::Run& run) {
  run.check_not_stopped();
  for (const size_t index : run_buffers_) {
    const Buffer& buffer = plan_.buffers[index];
    void* address = buffer.home == Buffer::Home::input    ? const_cast<void*>(run.inputs[buffer.slot])
                    : buffer.home == Buffer::Home::output ? run.outputs[buffer.slot]
                                                          : run.scratch[buffer.slot];
    addresses_[index] = static_cast<std::byte*>(address);
  }
  if (run.is_profiled()) return profile(run);
  if (Recording* found = recording()) return found->replay();
  for (size_t i = 0; i < plan_.steps.size(); ++i) launch(i);
}

const char* Schedule::launch(size_t step) {
  const Step& own = plan_.steps[step];
  if (own.delegation && launch_delegated(plan_, own, addresses_)) return own.delegation->library;
  stream_.launch(encode(plan_, own, addresses_, alarms_[step]));
  return own.name;
}

Recording* Schedule::recording() {
  if (!uses_graphs_) return nullptr;
  const auto found = std::ranges::find(sightings_, addresses_, &Sighting::addresses);
  if (found == sightings_.end()) {
    if (sightings_.size() == max_sightings) sightings_.pop_back();
    sightings_.push_front({addresses_});
    return nullptr;
  }
  sightings_.splice(sightings_.begin(), sightings_, found);
  if (!found->was_tried) {
    found->was_tried = true;
    found->recording = stream_.record([&] {
      for (size_t i = 0; i < plan_.steps.size(); ++i) launch(i);
    });
  }
  return found->recording.get();
}

void Schedule::profile(const kit::Run& run) {
  for (size_t i = 0; i < plan_.steps.size(); ++i) {
    const char* name = nullptr;
    const double seconds = stream_.seconds_for([&] { name = launch(i); });
    run.record(run.self, plan_.steps[i].node, name, seconds, plan_.steps[i].flops);
  }
}

}  // namespace sampan::cuda
