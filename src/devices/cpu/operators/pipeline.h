// Computing a formula a chunk at a time: each of its terms makes one pass over arrays that stay in the nearest cache.
#pragma once

#include "devices/cpu/lowering/formula.h"
#include "devices/cpu/schedule/task.h"

namespace sampan::cpu {

using Pass = std::function<bool(const Elements&)>;

/// The vector code of a Unary or Binary on operands of this dtype. It is empty if there is none.
Pass vector_pass(const Kernels& kernels, const ir::Op& op, DType dtype);

/// The dtype whose vector code serves this one.
DType computed_as(DType dtype);

class Pipeline {
 public:
  /// For a node that `is_elementwise`, which must outlive it.
  Pipeline(const Kernels& kernels, const ir::Node& node);

  /// Such as "multiply+tanh".
  const std::string& name() const { return name_; }
  double cycles_per_element() const { return cycles_; }
  /// There is a Matrix for each of the node's operands, with any steps.
  void run(const Matrix* in, Plane out) const;

 private:
  /// An operand, or the result of a stage.
  struct Slot {
    DType dtype;
    int64_t offset;  ///< of its array in the buffer, in bytes for each element of a chunk
  };
  struct Stage {
    Pass pass;                   ///< it may be empty, or decline
    std::optional<ir::Op> op;    ///< whose scalar function then stands in; none is a cast
    std::vector<size_t> inputs;  ///< slots
    size_t output;
  };

  size_t add_slot(DType dtype);
  size_t add_stage(Pass pass, std::optional<ir::Op> op, std::vector<size_t> inputs, DType result, double cycles);
  size_t add_cast(size_t slot, DType to);
  size_t add_term(const Formula::Term& term, std::vector<size_t> inputs);
  /// Whether one kernel has taken the plane as it lies.
  bool runs_directly(const Matrix* in, Plane out) const;
  void run_scalar(const Stage& stage, const Elements& elements) const;

  const Kernels& kernels_;
  const ir::Node& node_;
  std::string name_;
  double cycles_ = 0;
  std::vector<Slot> slots_;
  std::vector<Stage> stages_;
  size_t result_ = 0;
  int64_t slot_bytes_ = 0;
};

}  // namespace sampan::cpu
