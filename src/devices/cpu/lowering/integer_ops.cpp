#include "devices/cpu/lowering/integer_ops.h"

#include <algorithm>
#include <array>

#include "base/elements.h"

namespace sampan::cpu::integer {

Levels levels_of(const ir::Quantize& op, float scale, Coding coding) {
  const auto [low, high] = op.limits(coding.is_signed ? DType::int8 : DType::uint8);
  return {.factor = scale,
          .divides = !op.multiplies,
          .rounds_away = op.rounding == ir::Quantize::Rounding::half_away,
          .zero = coding.zero,
          .low = static_cast<int32_t>(low),
          .high = static_cast<int32_t>(high)};
}

void LookUp::reference(ir::Tensors operands, Tensor& out) const {
  std::transform(operands[0].bytes(), operands[0].bytes() + out.size(), out.bytes(),
                 [&](std::byte index) { return entries.bytes()[static_cast<size_t>(index)]; });
}

ir::Type BytePool::infer(ir::Types operands) const {
  const ir::Type floats(DType::float32, operands[0].shape);
  const ir::Type* operand = &floats;
  return {operands[0].dtype, pool.infer(ir::Types(std::span(&operand, 1))).shape};
}

void BytePool::reference(ir::Tensors operands, Tensor& out) const {
  convert(ir::Op(pool).evaluate(std::array{converted(operands[0], DType::float32)})[0], out);
}

}  // namespace sampan::cpu::integer
