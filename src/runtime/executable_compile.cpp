// Building an Executable. executable.cpp runs it.
#include <algorithm>

#include "graph/specializer.h"
#include "ops/control_flow.h"
#include "runtime/executable.h"
#include "runtime/host_ops.h"

namespace sampan {
namespace {

/// The side that suits two readers. A copy to the device can be queued, whereas one to the host must be waited for.
Side suiting(Side a, Side b) { return a == Side::either || b == Side::host ? b : a; }

bool is_only_measured(ir::Value value) {
  return std::ranges::all_of(value.readers(), [](const ir::Node* reader) { return only_measures(*reader); });
}

}  // namespace

Executable::Executable(const ir::Graph& graph, const Device& device, bool may_fall_back, bool is_repeated)
    : device_(&device) {
  ir::ValueMap<size_t> known;
  const auto slots = [&](const std::vector<ir::Value>& values) {
    std::vector<size_t> result;
    for (const ir::Value value : values) {
      const auto [entry, is_new] = known.emplace(value, known.size());
      if (is_new && value.is_constant()) constants_.emplace_back(entry->second, value.tensor());
      result.push_back(entry->second);
    }
    return result;
  };
  unread_inputs_ = slots(graph.inputs());
  const Device& host = device.host();
  for (Piece& piece : partition(graph, host_nodes(graph, is_repeated))) {
    if (piece.is_host_node) {
      if (&device != &host)
        refusals_[piece.nodes[0]] = {"it runs between pieces", !has_host_kernel(piece.nodes[0]->op())};
      steps_.push_back(host_step(std::move(piece), may_fall_back, is_repeated));
    } else if (&device == &host) {
      steps_.push_back(compiled_step(std::move(piece), host, is_repeated));
    } else {
      for (Share& share : split(piece, device, may_fall_back, refusals_))
        steps_.push_back(compiled_step(std::move(share.piece), share.is_offloaded ? device : host, is_repeated));
    }
  }
  for (Step& step : steps_) {
    step.inputs = slots(step.piece.is_host_node ? step.node().operands() : step.piece.inputs);
    step.outputs = slots(step.piece.is_host_node ? step.node().results() : step.piece.outputs);
  }
  for (const ir::Graph::Output& output : graph.outputs()) outputs_.push_back(slots({output.value})[0]);
  slot_count_ = known.size();
  find_lifetimes();
  is_one_piece_ = &device == &host && steps_.size() == 1 && !steps_[0].piece.is_host_node &&
                  steps_[0].inputs == slots(graph.inputs()) && steps_[0].outputs == outputs_;
}

Executable::Step Executable::host_step(Piece piece, bool may_fall_back, bool is_repeated) const {
  Step step{std::move(piece)};
  const ir::Op& op = step.node().op();
  const bool is_branch = op.as<ir::If>() != nullptr;
  const bool is_loop = op.as<ir::While>() != nullptr;
  if (is_branch) step.work = Branch();
  if (is_loop) step.work = Loop();
  for (const ir::Region& region : ir::regions(op))
    step.regions.emplace_back(*region, *device_, may_fall_back, is_repeated || is_loop);

  // Control flow and guards test operand 0 and pass the others on. A loop wants them where its body does, but only
  // the branch that is taken should wait for a download.
  const bool passes_on = is_branch || is_loop || op.as<ir::Guard>() != nullptr;
  step.sides.resize(step.node().operands().size(), Side::host);
  for (size_t i = 1; passes_on && i < step.sides.size(); ++i) {
    Side wanted = Side::either;
    for (const Executable& region : step.regions) wanted = suiting(wanted, region.input_side(i - 1));
    step.sides[i] = is_branch && wanted == Side::host ? Side::either : wanted;
  }
  return step;
}

Executable::Step Executable::compiled_step(Piece piece, const Device& device, bool is_repeated) {
  Step step{std::move(piece)};
  ir::Graph extracted = step.piece.extract();
  const auto needed = ir::needed_at_binding(extracted);
  std::vector<size_t> sizing_inputs;
  for (const ir::Value input : extracted.inputs()) {
    if (needed.contains(&input.node())) sizing_inputs.push_back(step.sides.size());
    step.sides.push_back(is_only_measured(input) ? Side::either : Side::host);
  }
  std::unique_ptr<Program> program = device.compile(std::move(extracted), is_repeated);
  for (size_t i = 0; i < step.sides.size(); ++i) {
    if (program->reads_in_device_memory(i)) step.sides[i] = Side::device;
  }
  step.work = Compiled{&device, std::move(program), std::move(sizing_inputs)};
  return step;
}

void Executable::find_lifetimes() {
  std::vector<bool> read_later(slot_count_);
  for (const size_t slot : outputs_) read_later[slot] = true;
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    for (const size_t slot : step->outputs) {
      if (!read_later[slot]) step->unread.push_back(slot);
    }
    for (const size_t slot : step->inputs) {
      if (!read_later[slot]) step->last_uses.push_back(slot);
      read_later[slot] = true;
    }
  }
  std::erase_if(unread_inputs_, [&](size_t slot) { return read_later[slot]; });
}

Side Executable::input_side(size_t input) const {
  Side side = Side::either;
  for (const Step& step : steps_) {
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.inputs[i] == input) side = suiting(side, step.sides[i]);
    }
  }
  return side;
}

Locations Executable::locations() const {
  Locations locations;
  int pieces = 0;
  locate(locations, pieces);
  return locations;
}

void Executable::locate(Locations& locations, int& pieces) const {
  for (const Step& step : steps_) {
    const auto* compiled = std::get_if<Compiled>(&step.work);
    const Device& host = device_->host();
    const Device& device = compiled != nullptr ? *compiled->device : host;
    const auto folded = compiled != nullptr ? step.piece.folded() : std::unordered_set<const ir::Node*>();
    for (const ir::Node* node : step.piece.nodes) {
      const auto refused = refusals_.find(node);
      Location location =
          refused != refusals_.end() ? Location{host.name(), pieces, refused->second} : Location{device.name(), pieces};
      const bool needs_kernel = compiled != nullptr ? !folded.contains(node) : !has_host_kernel(node->op());
      if (auto reason = needs_kernel && &device == &host ? host.objection(*node) : std::nullopt) {
        location.device = "reference";
        if (!location.refusal.is_fallback) location.refusal = {std::move(*reason), true};
      }
      locations.try_emplace(node, std::move(location));
    }
    ++pieces;
    for (const Executable& region : step.regions) region.locate(locations, pieces);
  }
}

}  // namespace sampan
