#pragma once

#include <memory>
#include <vector>

#include "devices/device.h"
#include "runtime/arena.h"
#include "runtime/memory_planner.h"

namespace sampan {

/// A graph, cut into pieces and compiled for a device. It is immutable; the graph must outlive it.
class Executable {
 public:
  /// What one run at a time may change: each piece's latest binding.
  class State {
    friend class Executable;
    struct Bound {
      std::vector<Shape> shapes;
      std::vector<Tensor> contents;  ///< of the inputs that decide sizes
      std::unique_ptr<Binding> binding;
      MemoryPlan plan;
      std::vector<std::byte*> buffers;
    };
    std::vector<Bound> bound_;
  };

  Executable(const ir::Graph& graph, const Device& device);

  /// The inputs must have the graph's input types. The results share no memory with them or with each other.
  std::vector<Tensor> run(ir::Tensors inputs, State& state, Arena& arena, const RunOptions& options) const;

 private:
  struct Step {
    std::unique_ptr<Program> program;   ///< null for a dynamic op
    const ir::Node* node = nullptr;     ///< the dynamic op
    std::vector<size_t> inputs;         ///< slots
    std::vector<size_t> outputs;        ///< slots
    std::vector<size_t> sizing_inputs;  ///< positions in `inputs` whose elements decide sizes
    std::vector<size_t> last_uses;      ///< slots that no later step reads
  };

  static bool fits(const State::Bound& bound, const Step& step, ir::Tensors inputs);
  static State::Bound bind(const Step& step, ir::Tensors inputs);
  static std::vector<Tensor> run(const Step& step, ir::Tensors inputs, State::Bound& bound, Arena& arena,
                                 const RunOptions& options);

  std::vector<ir::Value> values_;  ///< by slot; the inputs come first
  std::vector<Step> steps_;
  std::vector<size_t> outputs_;
};

}  // namespace sampan
