// The ops that lowering makes of a quantized graph.
#pragma once

#include "devices/cpu/kernels/integer/kernels.h"
#include "ops/pool.h"
#include "ops/quantize.h"
#include "passes/precision/qdq.h"

namespace sampan::cpu::integer {

/// `zero_point` is one int8 or uint8.
inline Coding coding_at(DType dtype, const std::byte* zero_point) {
  const bool is_signed = dtype == DType::int8;
  return {is_signed, is_signed ? int32_t{static_cast<std::int8_t>(*zero_point)} : static_cast<int32_t>(*zero_point)};
}

/// What `op` computes with this scale and zero point.
Levels levels_of(const ir::Quantize& op, float scale, Coding coding);

/// Whether the value comes from a T, which is Quantize or Dequantize, on one constant grid.
template <class T>
bool has_stored_grid(ir::Value value) {
  const ir::Node& node = value.node();
  return value.producer<T>() != nullptr && ir::has_one_byte_grid(node) && node.operand(1).is_constant() &&
         node.operand(2).is_constant();
}

inline float stored_scale(const ir::Node& node) { return node.operand(1).tensor().values<float>()[0]; }
inline Coding stored_coding(const ir::Node& node) {
  return coding_at(node.operand(2).dtype(), node.operand(2).tensor().bytes());
}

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
