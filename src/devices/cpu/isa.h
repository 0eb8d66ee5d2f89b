// Choosing the kernels for this CPU.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "devices/cpu/kernels/kernels.h"

namespace sampan::cpu {

namespace integer {
struct Table;
}

struct Isa {
  std::string_view name;
  const Kernels* kernels;
  const integer::Table* integers;
  std::span<const Tile> bfloat16_tiles = {};  ///< those that multiply in bfloat16
};

/// The instruction sets that this CPU can run, the best one last.
const std::vector<Isa>& runnable_isas();

/// Whether the function has a vector kernel. Every instruction set has the same ones.
inline bool has_kernel(ir::UnaryFunction function) { return runnable_isas()[0].kernels->unary({function}, {}); }
inline bool has_kernel(ir::BinaryFunction function) {
  return runnable_isas()[0].kernels->binary(function, DType::float32, {}, {}, {});
}

/// The best of them that SAMPAN_MAX_ISA allows. Throws DeviceError if that names none of this architecture.
Isa selected_isa();

}  // namespace sampan::cpu
