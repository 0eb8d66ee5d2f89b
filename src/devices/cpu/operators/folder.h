#pragma once

#include "devices/cpu/operators/pipeline.h"
#include "ops/reduce.h"

namespace sampan::cpu {

/// The dtype in which the op reduces this one. A sum that will be divided must not wrap around early.
inline DType reduced_as(const ir::Reduce& op, DType dtype) {
  return op.reduction == ir::Reduction::mean && !is_float(dtype) ? DType::int64 : computed_as(dtype);
}

/// A reduction in any dtype that has vector code for its elementwise function.
class Folder {
 public:
  /// Each result is divided by `divisor`, which must be 1 except for float64 and int64.
  Folder(const Kernels& kernels, ir::Reduction reduction, DType dtype, int64_t divisor = 1);

  /// Reduces `count` rows of `width` elements, which lie `step` apart, to one. The step exceeds 1.
  void fold(const std::byte* in, int64_t count, int64_t step, int64_t width, std::byte* out) const;
  /// Reduces each of `lines` runs of `count` elements, which follow one another.
  void fold_lines(const std::byte* in, int64_t count, int64_t lines, std::byte* out) const;

 private:
  void divide(std::byte* out, int64_t count) const;
  void fold_rows(const std::byte* in, int64_t count, int64_t step, int64_t width, std::byte* out) const;

  Pass combine_;
  Loop fold_line_;
  DType dtype_;
  int64_t size_;
  int64_t divisor_;
};

}  // namespace sampan::cpu
