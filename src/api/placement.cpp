// Saying where each op runs, and where tensors lie.
#include "api/model_impl.h"
#include "devices/plugin/loader.h"
#include "devices/profiling.h"
#include "ops/control_flow.h"

namespace sampan {

void Model::Impl::require_no_fallback() const {
  Locations locations = executable_.locations();
  std::vector<std::string> declined;
  ir::for_each_node(graph_, [&](const ir::Node& node) {
    const Refusal& refusal = locations[&node].refusal;
    if (refusal.is_fallback) declined.push_back(sampan::text(node.label(), " (", refusal.reason, ")"));
  });
  require<UnsupportedError>(declined.empty(), "fallback is off, and device ", quote(device_->name()),
                            " has no kernel for: ", join(declined, ", "));
}

std::vector<OpPlacement> Model::placement() const {
  Locations locations = impl_->executable().locations();
  std::vector<OpPlacement> all;
  ir::for_each_node(impl_->graph(), [&](const ir::Node& node) {
    if (!is_listed(node)) return;
    const Location& location = locations[&node];
    const ProfileEntry names = profile_entry(node, {}, 0);
    all.push_back({std::string(node.op().name()), names.op_type, names.name, std::string(location.device),
                   location.piece, location.refusal.reason});
  });
  return all;
}

MemoryPlace Model::device_memory() const { return impl_->device().memory().value_or(MemoryPlace()); }

std::vector<PlacedTensor> Model::run_placed(const std::vector<PlacedTensor>& inputs, MemoryPlace outputs,
                                            const RunOptions& options) const {
  const MemoryPlace own = device_memory();
  const auto is_on_device = [&](MemoryPlace place, const auto&... subject) {
    require<InputError>(place == MemoryPlace() || place == own, subject..., " in the memory of DLPack device (",
                        place.type, ", ", place.index, "), which device ", quote(impl_->options().device),
                        " cannot reach");
    return place != MemoryPlace();
  };
  Residence residence{{}, is_on_device(outputs, "the outputs are wanted")};
  std::vector<Tensor> tensors;
  for (const PlacedTensor& input : inputs) {
    residence.inputs.push_back(is_on_device(input.place, "input ", tensors.size(), " lies"));
    tensors.push_back(input.tensor);
  }
  std::vector<PlacedTensor> results;
  for (Tensor& result : impl_->run(tensors, options, residence)) results.push_back({std::move(result), outputs});
  return results;
}

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> all{{"cpu", text("Sampan's own kernels, with ", isa()), ""},
                              {"reference", "plain loops in double precision: slow, for checking", ""}};
  for (DeviceInfo& target : plugin::list_targets()) all.push_back(std::move(target));
  return all;
}

}  // namespace sampan
