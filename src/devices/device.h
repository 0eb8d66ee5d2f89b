// What the runtime knows of a device: it compiles a piece of graph to a Program, which is bound to shapes and run.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "graph/graph.h"
#include "sampan/model.h"

namespace sampan {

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
  /// Fills `outputs`, which have the output types. `buffers` holds an address for each entry of `scratch()`.
  virtual void run(ir::Tensors inputs, std::span<Tensor> outputs, std::span<std::byte* const> buffers,
                   const RunOptions& options) = 0;
};

/// A compiled piece of graph. It is immutable, holds for all shapes, and outlives its bindings.
class Program {
 public:
  virtual ~Program() = default;
  /// Reads the shapes of the inputs, and the elements of those that `needed_at_binding` names.
  virtual std::unique_ptr<Binding> bind(ir::Tensors inputs, int threads) const = 0;
};

class Device {
 public:
  virtual ~Device() = default;
  /// Whether the device has a kernel of its own for the node.
  virtual bool supports(const ir::Node& node) const = 0;
  /// The outputs of `piece` are distinct and are not leaves, and none of its ops has dynamic results.
  virtual std::unique_ptr<Program> compile(ir::Graph piece) const = 0;
};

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
