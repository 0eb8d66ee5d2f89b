// What the operators for integer convolutions and matrix products share.
#pragma once

#include "devices/cpu/lowering/integer_ops.h"
#include "devices/cpu/operators/arithmetic.h"

namespace sampan::cpu::integer {

/// The operands of an IntegerProduct. Only one with a float or quantized result has a scale.
enum Operand : std::uint8_t { x_operand, y_operand, x_zero_operand, y_zero_operand, scale_operand };

/// Whether the node's zero points and scale suit the kernels. The axes count from the end, and are those of the
/// channels in y and in the result.
bool has_channel_grids(const ir::Node& node, int y_axis, int result_axis);

/// The epilogue of a product, with its arrays.
class StoredByteEpilogue {
 public:
  StoredByteEpilogue(const ir::Node& node, const Target& target);
  StoredByteEpilogue(const StoredByteEpilogue&) = delete;
  StoredByteEpilogue& operator=(const StoredByteEpilogue&) = delete;
  ~StoredByteEpilogue() = default;

  /// The operands that each call reads, by their places among a task's reads.
  struct Bound {
    size_t first_read;
    int64_t channels;
    int64_t scale_step;
    int64_t scratch_bytes;
  };
  /// Appends those operands to the task's reads, and takes the start of its scratch.
  Bound bind(Binder& binder, Task& task, int64_t channels) const;

  Coding coding(const Part& part, const Bound& bound) const {
    return coding_at(x_dtype_, part.reads[bound.first_read].data);
  }
  /// It is good for these channels, while the scratch lasts.
  ByteEpilogue at(const Part& part, const Bound& bound, Range channels) const;

 private:
  DType x_dtype_;
  bool reads_scale_ = false;  ///< at each call; it then multiplies the gains
  std::vector<Tensor> arrays_;
  std::vector<Action> steps_;
  ByteEpilogue stored_;
};

/// For an IntegerProduct. Without `stored`, a task packs its right-hand operand in each run.
std::unique_ptr<Arithmetic> byte_arithmetic(const ir::Node& node, const Target& target, const StoredMatrices* stored);

}  // namespace sampan::cpu::integer
