// Binding: each operator turns its node into tasks and views for the shapes at hand.
#pragma once

#include "devices/cpu/schedule/task.h"
#include "graph/specializer.h"

namespace sampan::cpu {

class Binder {
 public:
  using Instruction = ir::Specializer::Instruction;

  /// `joins` gives, by slot, the concat that would like the value written straight into its result, or null.
  Binder(const Kernels& kernels, const ir::Specializer& specializer, const ir::Specializer::Facts& facts,
         std::span<const Instruction* const> joins);

  const Kernels& kernels() const { return kernels_; }

  // The node being bound.
  void begin(const Instruction& instruction) {
    instruction_ = &instruction;
    node_ = instruction.node;
  }
  /// The tasks from now on copy this output. There may be no instruction at all, if it is an input or a constant.
  void begin_output(ir::Value output) { node_ = &output.node(); }
  const ir::Node& node() const { return *node_; }
  const ir::Type& operand_type(size_t i) const { return facts_.type(instruction_->operands[i]); }
  const ir::Type& result_type(size_t i = 0) const { return facts_.type(instruction_->results[i]); }
  View operand(size_t i) { return view_of(instruction_->operands[i]); }

  /// Gives a result memory of its own, dense in `order`.
  View dense_result(const Axes& order, size_t i = 0);
  /// The same, but it may lie inside a concatenation: only the innermost axis is sure to be contiguous.
  View result(const Axes& order) { return place(instruction_->results[0], order); }
  /// Whether `view`, which is operand `i`, may be overwritten, because nothing else will read it.
  bool is_disposable(const View& view, size_t i) const;
  /// Makes the result a view of existing memory.
  void alias(View view) { views_[instruction_->results[0]] = std::move(view); }
  /// The result, if a producer of an operand has placed it already.
  const std::optional<View>& placed_result() const { return views_[instruction_->results[0]]; }
  View temporary(DType dtype, Shape shape, const Axes& order);

  /// An access to all of a view.
  static Access whole(const View& view) { return {view.buffer, view.offset * view.element_size()}; }
  /// An access to one image of [N, C, H, W] at a time, and only to the mapped rows if there is a map.
  Access by_image(const View& view, std::optional<RowMap> rows = RowMap{}) const;
  void add(Task task);

  View view_of(size_t slot);
  /// Turns the buffer under `view` into output `index`, if it holds exactly that view's elements in row-major order.
  bool claim_as_output(const View& view, size_t index);
  /// A row-major view of output `index`.
  View output(const View& like, size_t index);
  Work finish() && { return std::move(work_); }

 private:
  View add_buffer(Buffer buffer, DType dtype, Shape shape, const Axes& order);
  View place(size_t slot, const Axes& order, int nesting = 0);

  const Kernels& kernels_;
  const ir::Specializer& specializer_;
  const ir::Specializer::Facts& facts_;
  std::span<const Instruction* const> joins_;
  const Instruction* instruction_ = nullptr;
  const ir::Node* node_ = nullptr;
  std::vector<std::optional<View>> views_;
  Work work_;
};

}  // namespace sampan::cpu
