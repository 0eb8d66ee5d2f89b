// The table of one instruction set. Dispatch and tests both walk it.
#include "devices/cpu/kernels/gemm.h"

namespace sampan::cpu::SAMPAN_ISA {
namespace {

// A tile needs a register for each sum, each vector of B and a splat of A; without FMA, one more for the product.
constexpr int wide = registers == 32 ? 4 : 2;
constexpr int rows_of_three = registers == 32 ? 8 : has_fma ? 4 : 3;

constexpr Tile tiles[] = {
    tile<Float32, 6, wide>(), tile<Float32, rows_of_three, 3>(),
#if SAMPAN_VECTOR_BYTES == 64 || defined(__aarch64__)
    tile<Float32, 8, 2>(),
#endif
    tile<Float32, 8, 1>(),    tile<Float64, 6, wide>(),          tile<BFloat16, 6, wide>(), tile<Int8, 6, wide>(),
};

}  // namespace

extern const bool is_emulated;
#ifdef SAMPAN_EMULATE_AVX512
const bool is_emulated = true;
#else
const bool is_emulated = false;
#endif

extern const Kernels kernels;
constinit const Kernels kernels = {
    .lanes = lanes,
    .tiles = tiles,
    .tile_count = sizeof tiles / sizeof tiles[0],
#define SAMPAN_KERNEL(Result, name, ...) .name = (name),
#include "devices/cpu/kernels/list.h"
};

}  // namespace sampan::cpu::SAMPAN_ISA
