#include "api/model_impl.h"

#include <algorithm>

#include "api/inputs.h"
#include "api/options.h"
#include "api/placement.h"
#include "base/os/fork_safe_lock.h"
#include "base/os/memory.h"
#include "graph/specializer.h"
#include "ops/control_flow.h"
#include "ops/sizes.h"
#include "passes/optimize.h"
#include "passes/regions.h"
#include "runtime/host_ops.h"

namespace sampan {
namespace {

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

void require_supported(const ir::Graph& graph, const Device& device, const std::string& device_name) {
  std::vector<std::string> lacking;
  find_lacking(graph, device, false, lacking);
  require<UnsupportedError>(lacking.empty(), "fallback is off, and device ", quote(device_name),
                            " has no kernel for: ", join(lacking, ", "));
}

ir::Graph prepared(ir::Graph graph, const LoadOptions& options, const Device& device) {
  ir::prune_regions(graph);
  place_precision(graph, options);
  ir::optimize(graph, rule_filter(options));
  round_to_precision(graph, options);
  if (!options.fallback) require_supported(graph, device, options.device);
  return graph;
}

}  // namespace

/// Holds a workspace for one run. Moving list nodes allocates nothing, so giving it back cannot fail.
class Model::Impl::Lease {
 public:
  explicit Lease(const Impl& model) : model_(model) {
    const auto lock = fork_safe_lock(&model);
    if (model.idle_.empty()) model.idle_.push_back({Arena(model.options_.memory_limit)});
    held_.splice(held_.begin(), model.idle_, model.idle_.begin());
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    const auto lock = fork_safe_lock(&model_);
    model_.idle_.splice(model_.idle_.begin(), held_);
  }

  Workspace* operator->() { return &held_.front(); }

 private:
  const Impl& model_;
  std::list<Workspace> held_;
};

Model::Impl::Impl(ir::Graph graph, const LoadOptions& options, Metadata metadata)
    : options_(options),
      metadata_(std::move(metadata)),
      accelerator_(open_accelerator(options)),
      device_(open_device(host_options(options))),
      graph_(prepared(std::move(graph), host_options(options), *device_)),
      executable_(graph_, {*device_, accelerator_.get(), options.fallback}) {
  if (accelerator_ && !options.fallback) require_no_fallback(graph_, executable_, options.device);
  for (const ir::Value input : graph_.inputs()) inputs_.push_back(describe(ir::input_name(input), input.type()));
  for (const ir::Graph::Output& output : graph_.outputs())
    outputs_.push_back(describe(output.name, output.value.type()));
}

template <class Work>
auto Model::Impl::with_workspace(ir::Tensors inputs, const RunOptions& options, Work work) const {
  check_inputs(graph_, inputs);
  try {
    Lease workspace(*this);
    const auto check = [&] { check_not_stopped(options); };
    const RunLimits limits(check, options_.memory_limit);
    return work(workspace->state, workspace->arena);
  } catch (const OperandError& error) {
    throw InputError(error.what());
  } catch (const std::bad_alloc&) {
    throw DeviceError("out of memory while running the model");
  }
}

std::vector<Tensor> Model::Impl::run(ir::Tensors inputs, const RunOptions& options, const Residence& residence) const {
  return with_workspace(inputs, options, [&](Executable::State& state, Arena& arena) {
    return executable_.run(inputs, state, arena, options, residence);
  });
}

void Model::Impl::run_into(ir::Tensors inputs, std::span<Tensor> outputs, const RunOptions& options) const {
  check_separate(graph_, inputs, outputs);
  with_workspace(inputs, options, [&](Executable::State& state, Arena& arena) {
    executable_.run_into(inputs, outputs, state, arena, options);
  });
}

Model compile_model(ir::Graph graph, const LoadOptions& options, Metadata metadata) {
  Model model(std::make_shared<const Model::Impl>(std::move(graph), options, std::move(metadata)));
  release_free_memory();
  return model;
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
