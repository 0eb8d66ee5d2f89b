// What the runtime knows of a device: it compiles a piece of graph to a Program, which is bound to shapes and run.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "devices/precision.h"
#include "passes/rewriter.h"
#include "sampan/model.h"

namespace sampan {

/// LoadOptions that have been checked and parsed.
struct Settings {
  LoadOptions options;
  int threads = 1;
  Precision precision = Precision::fp32;
  ir::RuleFilter is_allowed = [](std::string_view) { return true; };
};

/// What one run at a time uses on a device, such as a stream. It outlives its bindings.
class Context {
 public:
  virtual ~Context() = default;
  // These are only for a device with memory of its own. A block may outlive the device.
  virtual std::shared_ptr<std::byte> allocate(size_t bytes) const = 0;
  virtual void upload(const Tensor& from, Tensor& to) const = 0;
  virtual void download(const Tensor& from, Tensor& to) const = 0;
  /// Waits for the work that is queued.
  virtual void finish() const = 0;
};

/// A scratch buffer that is needed from step `first` to step `last`, both included.
struct Lifetime {
  size_t bytes;
  size_t first;
  size_t last;
};

/// A Program for one set of input shapes and one number of threads. One run at a time uses it.
class Binding {
 public:
  virtual ~Binding() = default;
  virtual const std::vector<ir::Type>& output_types() const = 0;
  virtual std::span<const Lifetime> scratch() const { return {}; }
  /// If not, every tensor and buffer lies in the host's memory, whatever its program says.
  virtual bool uses_device_memory() const { return false; }
  /// Fills `outputs`, which have the output types. `buffers` holds an address for each entry of `scratch()`.
  virtual void run(ir::Tensors inputs, std::span<Tensor> outputs, std::span<std::byte* const> buffers,
                   const RunOptions& options) = 0;
};

/// A compiled piece of graph. It is immutable, holds for all shapes, and outlives its bindings.
class Program {
 public:
  virtual ~Program() = default;
  /// Reads the shapes of the inputs, and the elements of those that `needed_at_binding` names.
  virtual std::unique_ptr<Binding> bind(ir::Tensors inputs, int threads, const Context* context) const = 0;
  virtual bool reads_in_device_memory(size_t /*input*/) const { return false; }
  virtual bool writes_in_device_memory(size_t /*output*/) const { return false; }
};

/// It outlives its programs and contexts.
class Device {
 public:
  virtual ~Device() = default;
  virtual std::string_view name() const = 0;
  /// The device that runs what this one declines. A built-in one is its own, and falls back on reference functions.
  virtual const Device& host() const { return *this; }
  /// Nothing unless it has memory of its own.
  virtual std::optional<MemoryPlace> memory() const { return std::nullopt; }

  /// These two bring the graph to the precision that was asked for, before and after the rules.
  virtual void place_precision(ir::Graph& /*graph*/) const {}
  virtual void round_to_precision(ir::Graph& /*graph*/) const {}

  /// Why it has no kernel for the node; nothing if it has one.
  virtual std::optional<std::string> objection(const ir::Node& node) const = 0;
  /// The outputs of `piece` are distinct and are not leaves, and none of its ops has dynamic results. `is_repeated`
  /// says that it lies inside a loop.
  virtual std::unique_ptr<Program> compile(ir::Graph piece, bool is_repeated) const = 0;
  /// Null if its programs need none.
  virtual std::unique_ptr<Context> make_context() const { return nullptr; }
};

/// The node in a graph of its own.
inline ir::Graph alone(const ir::Node& node) {
  ir::Graph graph;
  std::vector<ir::Value> operands;
  for (const ir::Value operand : node.operands()) {
    operands.push_back(operand.is_constant() ? graph.copy(operand.node(), {})[0]
                                             : graph.add_input(text(operands.size()), operand.type()));
  }
  for (const ir::Value result : graph.copy(node, std::move(operands))) graph.add_output(text(result.index()), result);
  return graph;
}

inline void check_deadline(const RunOptions& options) {
  if (options.deadline && std::chrono::steady_clock::now() >= *options.deadline)
    throw CancelledError("the run has passed its deadline");
}

/// Throws CancelledError if the caller asks for it or the deadline has passed.
inline void check_not_stopped(const RunOptions& options) {
  check_deadline(options);
  if (options.should_stop && options.should_stop()) throw CancelledError("the run was stopped by its caller");
}

}  // namespace sampan
