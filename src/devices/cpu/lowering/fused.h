#pragma once

#include <optional>

#include "devices/cpu/kernels/integer/kernels.h"
#include "ops/quantize.h"
#include "ops/unary.h"

namespace sampan::cpu {

using integer::Action;

inline Activation to_activation(const ir::Unary& op) {
  return {op.function, static_cast<float>(op.a), static_cast<float>(op.b)};
}

/// An op with its epilogue: the elementwise steps that its kernel applies before storing. The head is a convolution, a
/// product, an IntegerProduct, or a Dequantize on one stored grid. A residual is the last operand, and has the result's
/// shape.
struct Fused {
  /// An action that owns its arrays, which have an entry for each channel.
  struct Step {
    Action action;
    std::vector<double> gains = {}, shifts = {};

    /// A float kernel starts its sums at these shifts.
    bool is_bias() const { return is_affine() && gains.empty(); }
    bool is_affine() const { return action.kind == Action::Kind::affine; }
    bool is_activation() const { return action.kind == Action::Kind::activation; }
    bool is_residual() const {
      return action.kind == Action::Kind::add_floats || action.kind == Action::Kind::add_bytes;
    }
    ir::Unary activation() const { return {action.activation.function, action.activation.a, action.activation.b}; }
  };

  ir::Op head;
  std::vector<Step> steps = {};
  std::optional<DType> bytes = std::nullopt;  ///< of the result, if it is quantized by `levels`
  integer::Levels levels = {};

  /// The node's op if it is Fused, else that op with no steps.
  static Fused of(const ir::Node& node);

  /// The head, or what the IntegerProduct that is the head computes, if that is a T.
  template <class T>
  const T* product() const {
    const auto* op = head.as<ir::IntegerProduct>();
    return (op != nullptr ? op->head : head).as<T>();
  }
  bool is_integer() const { return head.as<ir::IntegerProduct>() != nullptr || head.as<ir::Dequantize>() != nullptr; }
  int channel_axis() const { return product<ir::MatMul>() != nullptr ? -1 : 1; }
  bool has_residual() const;
  size_t head_operands(size_t all) const { return has_residual() ? all - 1 : all; }
  /// Such as "+bias+relu".
  std::string suffix() const;

  std::string_view name() const { return head.name(); }
  bool is_product() const { return head.is_product(); }
  ir::Attributes attributes() const;
  ir::Type infer(ir::Types operands) const;
  void reference(ir::Tensors operands, Tensor& out) const;
  double extra_steps(ir::Types operands, const ir::Type& result) const { return head.extra_steps(operands, result); }
};

}  // namespace sampan::cpu
