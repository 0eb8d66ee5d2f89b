// The ops that lowering makes of a quantized graph.
#pragma once

#include <array>

#include "devices/cpu/kernels/integer/kernels.h"
#include "ops/pool.h"
#include "ops/quantize.h"
#include "ops/unary.h"

namespace sampan::cpu::integer {

/// `zero_point` is one int8 or uint8.
inline Coding coding_at(DType dtype, const std::byte* zero_point) {
  const bool is_signed = dtype == DType::int8;
  return {is_signed, is_signed ? int32_t{static_cast<std::int8_t>(*zero_point)} : static_cast<int32_t>(*zero_point)};
}

/// What `op` computes with this scale and zero point.
Levels levels_of(const ir::Quantize& op, float scale, Coding coding);

/// An IntegerProduct, or a Dequantize on one stored grid, with the steps that its kernel applies before storing. A
/// residual is the last operand, and has the result's shape.
struct Ended {
  /// A Action that owns its arrays, which have an entry for each channel.
  struct Stage {
    Action step;
    std::vector<double> gains = {}, shifts = {};
  };

  ir::Op head;
  std::vector<Stage> stages = {};
  std::optional<DType> bytes = std::nullopt;  ///< of the result, if it is quantized by `levels`
  Levels levels = {};

  /// The node's op if it is Ended, else that op with no steps.
  static Ended of(const ir::Node& node);

  /// The Conv or MatMul inside the head, if it is a T.
  template <class T>
  const T* product() const {
    const auto* op = head.as<ir::IntegerProduct>();
    return op != nullptr ? op->head.as<T>() : nullptr;
  }
  int channel_axis() const { return product<ir::Conv>() != nullptr ? 1 : -1; }
  bool has_residual() const;
  /// Such as "+affine+relu+quantize".
  std::string steps() const;

  std::string_view name() const { return head.name(); }
  bool is_product() const { return head.is_product(); }
  ir::Attributes attributes() const;
  ir::Type infer(ir::Types operands) const;
  void reference(ir::Tensors operands, Tensor& out) const;
  double extra_steps(ir::Types operands, const ir::Type& result) const { return head.extra_steps(operands, result); }
};

/// Any function from bytes to bytes. The operand's bits are the index.
struct LookUp {
  static constexpr std::string_view name = "look_up";
  Tensor entries;

  ir::Type infer(ir::Types operands) const { return {entries.dtype(), operands[0].shape}; }
  void reference(ir::Tensors operands, Tensor& out) const;
};

/// Max pooling of int8 or uint8 images. No window may hold only padding.
struct BytePool {
  static constexpr std::string_view name = "max_pool_int8";
  ir::Pool pool;

  ir::Attributes attributes() const { return pool.attributes(); }
  ir::Type infer(ir::Types operands) const;
  void reference(ir::Tensors operands, Tensor& out) const;
  double extra_steps(ir::Types operands, const ir::Type& result) const { return pool.extra_steps(operands, result); }
};

}  // namespace sampan::cpu::integer
