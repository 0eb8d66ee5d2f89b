#pragma once

#include <memory>
#include <vector>

#include "api/gradients.h"
#include "runtime/executable.h"
#include "sampan/model.h"

namespace sampan {

using Metadata = std::map<std::string, std::string>;

/// Optimises and compiles a graph. Throws InputError or DeviceError for options that cannot be honoured.
Model compile_model(ir::Graph graph, const LoadOptions& options, Metadata metadata = {});

TensorInfo describe(const std::string& name, const ir::Type& type);

/// Whether a node is an op that users see: not an input, a constant or shape arithmetic.
bool is_listed(const ir::Node& node);

/// The ops of a graph as `Model::op_types` lists them.
std::vector<std::string> op_types(const ir::Graph& graph);

class Model::Impl {
 public:
  Impl(ir::Graph graph, const LoadOptions& options, Metadata metadata = {});

  const ir::Graph& graph() const { return graph_; }
  const LoadOptions& options() const { return options_; }
  const std::vector<TensorInfo>& inputs() const { return inputs_; }
  const std::vector<TensorInfo>& outputs() const { return outputs_; }
  const plugin::Accelerator* accelerator() const { return accelerator_.get(); }
  const Executable& executable() const { return executable_; }
  const Metadata& metadata() const { return metadata_; }
  const Gradients& gradients() const { return gradients_; }

  std::vector<Tensor> run(ir::Tensors inputs, const RunOptions& options, const Residence& residence = {}) const;
  void run_into(ir::Tensors inputs, std::span<Tensor> outputs, const RunOptions& options) const;

 private:
  /// All that a run changes. Runs at the same time each take their own from the pool.
  struct Workspace {
    Arena arena;
    Executable::State state = {};
  };
  class Lease;
  template <class Work>
  auto with_workspace(ir::Tensors inputs, const RunOptions& options, Work work) const;

  LoadOptions options_;
  Metadata metadata_;
  std::unique_ptr<plugin::Accelerator> accelerator_;
  std::unique_ptr<Device> device_;
  ir::Graph graph_;
  std::vector<TensorInfo> inputs_;
  std::vector<TensorInfo> outputs_;
  Executable executable_;
  Gradients gradients_{*this};
  mutable std::list<Workspace> idle_;  ///< under `fork_safe_lock`
};

}  // namespace sampan
