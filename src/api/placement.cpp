#include "api/placement.h"

#include "api/model_impl.h"
#include "devices/plugin/loader.h"
#include "devices/profiling.h"
#include "graph/specializer.h"
#include "ops/control_flow.h"
#include "runtime/host_ops.h"

namespace sampan {
namespace {

bool is_built_in(const std::string& device) { return device == "cpu" || device == "reference"; }

SampanPrecision device_precision(Precision precision) {
  return precision == Precision::fp16   ? SAMPAN_PRECISION_FP16
         : precision == Precision::bf16 ? SAMPAN_PRECISION_BF16
                                        : SAMPAN_PRECISION_FP32;
}

void find_lacking(const ir::Graph& graph, const Device& device, bool is_repeated, std::vector<std::string>& labels) {
  const auto at_binding = ir::needed_at_binding(graph);
  const auto on_host = host_nodes(graph, is_repeated);
  for (const ir::Node& node : graph.nodes()) {
    const bool needs_kernel =
        !node.is_leaf() && !at_binding.contains(&node) && !(on_host.contains(&node) && has_host_kernel(node.op()));
    if (needs_kernel && !device.supports(node)) labels.push_back(node.label());
    for (const ir::Region& region : ir::regions(node.op())) {
      find_lacking(*region, device, is_repeated || node.op().as<ir::While>() != nullptr, labels);
    }
  }
}

}  // namespace

std::unique_ptr<plugin::Accelerator> open_accelerator(const Settings& settings) {
  const std::string& device = settings.options.device;
  if (is_built_in(device)) return nullptr;
  return std::make_unique<plugin::Accelerator>(device, device_precision(settings.precision), settings.threads);
}

Settings host_settings(Settings settings) {
  LoadOptions& options = settings.options;
  if (is_built_in(options.device)) return settings;
  require<InputError>(options.bfloat16_op_types.empty(), "bfloat16_op_types does not apply to device ",
                      quote(options.device));
  if (device_precision(settings.precision) != SAMPAN_PRECISION_FP32) settings.precision = Precision::fp32;
  options.device = "cpu";
  options.fallback = true;
  return settings;
}

void require_supported(const ir::Graph& graph, const Device& device, const std::string& device_name) {
  std::vector<std::string> lacking;
  find_lacking(graph, device, false, lacking);
  require<UnsupportedError>(lacking.empty(), "fallback is off, and device ", quote(device_name),
                            " has no kernel for: ", join(lacking, ", "));
}

void require_no_fallback(const ir::Graph& graph, const Executable& executable, const std::string& device) {
  Locations locations = executable.locations();
  std::vector<std::string> declined;
  ir::for_each_node(graph, [&](const ir::Node& node) {
    const Refusal& refusal = locations[&node].refusal;
    if (refusal.is_fallback) declined.push_back(text(node.label(), " (", refusal.reason, ")"));
  });
  require<UnsupportedError>(declined.empty(), "fallback is off, and device ", quote(device),
                            " has no kernel for: ", join(declined, ", "));
}

std::vector<OpPlacement> Model::placement() const {
  const std::string& device = impl_->options().device;
  const std::string host = host_settings(impl_->settings()).options.device;
  Locations locations = impl_->executable().locations();
  std::vector<OpPlacement> all;
  ir::for_each_node(impl_->graph(), [&](const ir::Node& node) {
    if (!is_listed(node)) return;
    const Location& location = locations[&node];
    const ProfileEntry names = profile_entry(node, {}, 0);
    all.push_back({std::string(node.op().name()), names.op_type, names.name, location.is_offloaded ? device : host,
                   location.piece, location.refusal.reason});
  });
  return all;
}

MemoryPlace Model::device_memory() const {
  return impl_->accelerator() != nullptr ? impl_->accelerator()->memory_place() : MemoryPlace();
}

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
