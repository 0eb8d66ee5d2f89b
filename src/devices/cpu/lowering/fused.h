#pragma once

#include <optional>

#include "ops/unary.h"

namespace sampan::cpu {

/// A convolution or product with the elementwise steps that its kernel applies before storing, in the order of the
/// members. The tensors have an entry for each channel. A residual is the last operand, and has the result's shape.
struct Fused {
  enum class Residual : std::uint8_t { none, before_activation, last };

  ir::Op head;
  std::optional<Tensor> bias = std::nullopt;
  Residual residual = Residual::none;
  std::optional<ir::Unary> activation = std::nullopt;
  std::optional<Tensor> scale = std::nullopt;  ///< with `shift`: both or neither
  std::optional<Tensor> shift = std::nullopt;

  /// The node's op if it is Fused, else that op with no steps.
  static Fused of(const ir::Node& node);

  int channel_axis() const;
  bool is_bare() const { return !bias && residual == Residual::none && !activation && !scale; }
  size_t head_operands(size_t all) const { return residual == Residual::none ? all : all - 1; }
  /// Such as "+bias+relu".
  std::string steps() const;

  std::string_view name() const { return head.name(); }
  bool is_product() const { return head.is_product(); }
  ir::Attributes attributes() const;
  ir::Type infer(ir::Types operands) const;
  void reference(ir::Tensors operands, Tensor& out) const;
  double extra_steps(ir::Types operands, const ir::Type& result) const { return head.extra_steps(operands, result); }
};

}  // namespace sampan::cpu
