// The integer kernels of one instruction set.
#include "devices/cpu/kernels/integer/depthwise.h"
#include "devices/cpu/kernels/integer/elementwise.h"
#include "devices/cpu/kernels/integer/product.h"

#ifdef SAMPAN_INTEGER_WINOGRAD
#include "devices/cpu/kernels/integer/winograd.h"
#endif

namespace sampan::cpu::SAMPAN_ISA {

static_assert(tile_rows <= Table::most_tile_rows && tile_width <= Epilogue::column_padding);

std::span<const Tile> dynamic_tiles();

extern const Table table;
constinit const Table table = {
    .tile_rows = tile_rows,
    .panel_columns = tile_width,
    .products_per_cycle = products_per_lane * lanes,
    .panel_bytes = panel_bytes,
    .pack = pack,
    .tile_bytes = tile_bytes,
    .stage = stage,
    .multiply = multiply,
    .depthwise_scratch_bytes = depthwise_scratch_bytes,
    .depthwise = depthwise,
#ifdef SAMPAN_INTEGER_WINOGRAD
    .winograd_scratch_bytes = winograd_scratch_bytes,
    .winograd = winograd,
#endif
    .map = map,
    .look_up = look_up,
    .dynamic_tiles = dynamic_tiles,
};

}  // namespace sampan::cpu::SAMPAN_ISA
