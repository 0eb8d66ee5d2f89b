#include "api/model_impl.h"

#include "api/inputs.h"
#include "api/size_advice.h"
#include "base/executor.h"
#include "ops/control_flow.h"
#include "ops/sizes.h"

namespace sampan {

Model::Impl::Impl(ir::Graph graph, Settings settings, Metadata metadata, std::unique_ptr<Device> device)
    : settings_(std::move(settings)),
      metadata_(std::move(metadata)),
      device_(std::move(device)),
      graph_(std::move(graph)),
      executable_(graph_, *device_, options().fallback),
      workspaces_(options().memory_limit) {
  if (!options().fallback) require_no_fallback();
  for (const ir::Value input : graph_.inputs()) inputs_.push_back(describe(ir::input_name(input), input.type()));
  for (const ir::Graph::Output& output : graph_.outputs())
    outputs_.push_back(describe(output.name, output.value.type()));
}

template <class Work>
void Model::Impl::with_workspace(ir::Tensors inputs, const RunOptions& options, Work work) const try {
  check_inputs(graph_, inputs);
  const int threads = thread_count(options.threads, [&] { return is_in_job() ? 1 : settings_.threads; });
  try {
    Workspaces::Lease workspace(workspaces_);
    const auto check = [&] { check_not_stopped(options); };
    const RunLimits limits(check, settings_.options.memory_limit);
    work(*workspace, threads);
  } catch (const InputError& error) {
    throw InputError(error.what() + size_advice(graph_, inputs));
  }
  check_deadline(options);
} catch (const OperandError& error) {
  throw InputError(error.what());
} catch (const std::bad_alloc&) {
  throw DeviceError("out of memory while running the model");
}

std::vector<Tensor> Model::Impl::run(ir::Tensors inputs, const RunOptions& options, const Residence& residence) const {
  std::vector<Tensor> outputs;
  with_workspace(inputs, options, [&](Executable::Workspace& workspace, int threads) {
    outputs = executable_.run(inputs, workspace, options, threads, residence);
  });
  return outputs;
}

void Model::Impl::run_into(ir::Tensors inputs, std::span<Tensor> outputs, const RunOptions& options) const {
  check_separate(graph_, inputs, outputs);
  with_workspace(inputs, options, [&](Executable::Workspace& workspace, int threads) {
    executable_.run_into(inputs, outputs, workspace, options, threads);
  });
}

TensorInfo describe(const std::string& name, const ir::Type& type) {
  TensorInfo info{name, type.dtype, {}};
  for (const ir::Size& size : type.shape)
    info.shape.push_back(size.is_number() ? size.number() : TensorInfo::unknown_size);
  return info;
}

bool is_listed(const ir::Node& node) { return !node.is_leaf() && node.op().as<ir::Sizes>() == nullptr; }

std::vector<std::string> op_types(const ir::Graph& graph) {
  std::vector<std::string> names;
  ir::for_each_node(graph, [&](const ir::Node& node) {
    if (is_listed(node)) names.emplace_back(node.op().name());
  });
  return names;
}

}  // namespace sampan
