#pragma once

#include <memory>
#include <vector>

#include "api/gradients.h"
#include "api/load.h"
#include "api/settings.h"
#include "runtime/workspaces.h"

namespace sampan {

TensorInfo describe(const std::string& name, const ir::Type& type);

/// Whether a node is an op that users see: not an input, a constant or shape arithmetic.
bool is_listed(const ir::Node& node);

/// The ops of a graph as `Model::op_types` lists them.
std::vector<std::string> op_types(const ir::Graph& graph);

class Model::Impl {
 public:
  /// The graph has been through the passes.
  Impl(ir::Graph graph, Settings settings, Metadata metadata, std::unique_ptr<Device> device);

  const ir::Graph& graph() const { return graph_; }
  const Settings& settings() const { return settings_; }
  const LoadOptions& options() const { return settings_.options; }
  const std::vector<TensorInfo>& inputs() const { return inputs_; }
  const std::vector<TensorInfo>& outputs() const { return outputs_; }
  const Device& device() const { return *device_; }
  const Executable& executable() const { return executable_; }
  const Metadata& metadata() const { return metadata_; }
  const Gradients& gradients() const { return gradients_; }
  Workspaces& workspaces() const { return workspaces_; }

  std::vector<Tensor> run(ir::Tensors inputs, const RunOptions& options, const Residence& residence = {}) const;
  void run_into(ir::Tensors inputs, std::span<Tensor> outputs, const RunOptions& options) const;

 private:
  /// Throws UnsupportedError, listing the ops and the reasons, if any is not on the device that was asked for.
  void require_no_fallback() const;
  template <class Work>
  void with_workspace(ir::Tensors inputs, const RunOptions& options, Work work) const;

  Settings settings_;
  Metadata metadata_;
  std::unique_ptr<Device> device_;
  ir::Graph graph_;
  std::vector<TensorInfo> inputs_;
  std::vector<TensorInfo> outputs_;
  Executable executable_;
  Gradients gradients_{*this};
  mutable Workspaces workspaces_;
};

}  // namespace sampan
