// Working out every size in a graph from concrete inputs, before anything runs.
#pragma once

#include <unordered_set>
#include <vector>

#include "graph/graph.h"

namespace sampan::ir {

/// The nodes whose results binding needs: shape arithmetic, and the inputs and constants that feed it.
std::unordered_set<const Node*> needed_at_binding(const Graph& graph);

/// Runs `work`, turning an OperandError into an InputError that names `node`.
template <class Work>
auto blaming(const Node& node, Work work) {
  try {
    return work();
  } catch (const OperandError& error) {
    fail<InputError>(node.label(), ": ", error.what());
  }
}

/// Numbers the values of a graph, and applies its shape rules to numbers. No size in the graph may depend on a result
/// that is too large to compute at binding; the runtime cuts graphs so. The graph must outlive it.
class Specializer {
 public:
  /// A node that is not a leaf, with the slots of its values.
  struct Instruction {
    const Node* node;
    std::vector<size_t> operands;
    std::vector<size_t> results;
    bool runs_at_binding;
  };

  /// What holds for one set of input shapes, by slot.
  class Facts {
   public:
    const Type& type(size_t slot) const { return *types_[slot]; }
    /// The tensor of a result that was computed at binding.
    const Tensor& tensor(size_t slot) const { return *tensors_[slot]; }

   private:
    friend class Specializer;
    std::vector<Type> own_;
    std::vector<const Type*> types_;
    std::vector<std::optional<Tensor>> tensors_;
  };

  explicit Specializer(const Graph& graph);

  const std::vector<Instruction>& instructions() const { return instructions_; }
  /// The value in each slot. The inputs come first, in order.
  const std::vector<Value>& values() const { return values_; }
  const std::vector<size_t>& output_slots() const { return outputs_; }

  /// Throws InputError, naming the op, if the inputs do not fit.
  Facts specialize(Tensors inputs) const;

 private:
  void compute(const Instruction& instruction, Facts& facts) const;

  std::vector<Value> values_;
  std::vector<Instruction> instructions_;
  std::vector<size_t> outputs_;
  std::vector<bool> input_is_read_;
};

}  // namespace sampan::ir
