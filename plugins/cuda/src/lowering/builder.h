// Turns nodes into steps. A step is held back until its result is needed in memory. Until then, elementwise ops join
// its ending, and a concatenation, an output or a reader that wants another layout can say where it should write.
#pragma once

#include "plan.h"

namespace sampan::cuda {

/// The elements of a value, or the promise of them.
struct Tensor {
  View view;
  std::optional<Step> pending = {};  ///< if there is one, `view` is an arrangement of all that it writes
  bool is_real = true;               ///< it computes in float
  bool is_rounded = true;            ///< what it has in registers fits the tensor's element type
};

class Builder {
 public:
  /// `product_element` is what the float32 operands of products are stored as.
  Builder(const kit::Graph& graph, Element product_element);

  /// Calls `lower` for a node's one result.
  void add(const kit::Node& node, Tensor (*lower)(Builder&, const kit::Node&));
  Plan finish() &&;

  /// The value, with its pending step if the caller is its only reader.
  Tensor take(const kit::Value& value);
  View read(const kit::Value& value) { return settle(take(value)); }
  /// Emits the pending step.
  View settle(Tensor tensor);
  /// Has the tensor written to `target`.
  void place(Tensor tensor, const View& target);
  /// The tensor with its axes lying densely in `order`. A constant is packed once, not in each run.
  View arrange(Tensor tensor, const Axes& order);
  Tensor reshape(Tensor tensor, const Sizes& shape);
  /// Marks an operand of a product. With `insists`, one that must keep its element type is copied instead.
  View as_factor(View view, bool insists = false);

  View add_scratch(Element element, const Sizes& shape, const Axes& order) {
    return plan_.add_scratch(element, shape, order);
  }
  View add_table(std::span<const std::byte> bytes);
  Element element(const View& view) const { return plan_.element(view); }
  bool is_known(const View& view) const { return plan_.buffers[view.buffer].home == Buffer::Home::known; }

  /// The result of a step that writes `out`, which is all of a new buffer.
  Tensor promise(Step step, View out, bool is_real = true) const;
  /// A copy of `x` that is laid out like it.
  Tensor copy(const View& x, bool as_reals);
  /// Adds a stage whose views have the tensor's shape, if its pending step can take one more.
  bool extend(Tensor& tensor, Stage stage);
  /// The same for what belongs to the op itself, such as a bias, which is added before any rounding.
  void include(Tensor& tensor, Function function, const View& other);

 private:
  void emit(Step step);

  const kit::Graph& graph_;
  Element product_element_;
  Plan plan_;
  std::vector<Tensor> tensors_;
  size_t node_ = 0;
};

}  // namespace sampan::cuda
