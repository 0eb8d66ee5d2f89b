#include "devices/cpu/operators/weights.h"

#include <algorithm>
#include <cmath>

#include "base/os/machine.h"
#include "base/os/memory.h"
#include "ops/matmul.h"

namespace sampan::cpu {
namespace {

int64_t element_bytes(const Tile& tile) {
  return tile.operands == DType::int8 || tile.has_pairs ? 4 : static_cast<int64_t>(size_of(tile.operands));
}

int64_t steps_in(const Tile& tile, int64_t depth) {
  if (tile.stage != nullptr) return 2 * ceil_div(depth, 8) + Tile::grid_elements;
  return tile.operands == DType::int8 || tile.has_pairs ? ceil_div(depth, 2) : depth;
}

}  // namespace

const Tile& choose_tile(const Kernels& kernels, DType operands, int64_t columns) {
  const auto cost = [&](const Tile& tile) {
    if (tile.operands != (ir::is_byte_integer(operands) ? DType::int8 : operands)) return HUGE_VAL;
    // A tile of one vector loads more than it multiplies, and a last panel of less than one takes the slow epilogue.
    const double load_penalty = tile.columns == tile.lanes ? 1.3 : 1;
    const int64_t rest = columns % tile.columns;
    return static_cast<double>(round_up(columns, tile.columns) + (rest > 0 && rest < tile.lanes ? 2 : 0)) *
           load_penalty;
  };
  return *std::ranges::min_element(std::span(kernels.tiles, kernels.tile_count), {}, cost);
}

const Tile* dynamic_tile(std::span<const Tile> tiles, int64_t depth, int64_t columns) {
  // Rounding a row costs as much as a few dozen columns, and scaling a sum back as much as a few dozen products.
  constexpr int64_t least_size = 48;
  constexpr int64_t most_depth = INT32_MAX / (255 * 127);  // of a sum that cannot overflow
  if (tiles.empty() || std::min(depth, columns) < least_size || depth > most_depth) return nullptr;
  return &*std::ranges::min_element(tiles, {}, [&](const Tile& tile) { return round_up(columns, tile.columns); });
}

Panels::Panels(const Tile& tile, int64_t depth)
    : tile(&tile),
      steps(steps_in(tile, depth)),
      bytes(steps * tile.columns * element_bytes(tile)),
      block(std::max<int64_t>(static_cast<int64_t>(l2_cache_bytes() / 4) / std::max<int64_t>(bytes, 1), 1)) {}

void Panels::describe(Gemm& gemm, const std::byte* data) const {
  gemm.b = data;
  gemm.b_step = tile->columns;
  gemm.panel_step = steps * tile->columns;
  gemm.block_panels = block;
}

PackedMatrix::PackedMatrix(const Kernels& kernels, Matrix from, DType dtype, int64_t depth, int64_t columns,
                           const Tile* narrow)
    : panels_(narrow != nullptr ? *narrow : choose_tile(kernels, dtype, columns), depth),
      dtype_(dtype),
      columns_(columns),
      data_(allocate_pages(bytes())) {
  const bool is_halved = narrow != nullptr && narrow->operands == DType::bfloat16;
  if (is_halved) from = {static_cast<const BFloat16*>(from.data) + 1, 2 * from.row_step, 2 * from.column_step};
  panels_.tile->pack(from, is_halved ? DType::bfloat16 : dtype, depth, columns, data_.get());
}

int64_t PackedMatrix::staged_step() const { return round_up(panels_.steps, cache_line / sizeof(float)); }

/// Small weights stay in cache, and then a block of rows had better stay in the nearest one. Larger ones are read
/// again for each block.
int64_t PackedMatrix::staged_rows() const {
  constexpr int64_t unit = 24;  // whole tiles of any height
  const int64_t room = panel_count() <= panels_.block ? 16 << 10 : static_cast<int64_t>(l2_cache_bytes() / 2);
  return unit * std::clamp<int64_t>(room / (unit * staged_step() * int64_t{sizeof(float)}), 1, 12);
}

int64_t PackedMatrix::scratch_bytes(int64_t rows) const {
  return is_rounded() ? std::min(rows, staged_rows()) * staged_step() * int64_t{sizeof(float)} + int64_t{cache_line}
                      : 0;
}

void PackedMatrix::multiply(Gemm gemm, Range panels, std::byte* scratch) const {
  const Tile& tile = *panels_.tile;
  select_columns(gemm, channels_in(panels, tile.columns, columns_));
  panels_.describe(gemm, data_.get() + panels.begin * panels_.bytes);
  if (!is_rounded()) return tile.gemm(gemm);
  Gemm staged = gemm;
  staged.depth = panels_.steps - Tile::grid_elements;
  staged.a = scratch;
  staged.a_step = staged_step();
  staged.line = INT64_MAX;
  staged.segments = nullptr;
  staged.segment_count = 1;
  const int64_t block = round_up(ceil_div(gemm.rows, ceil_div(gemm.rows, staged_rows())), tile.rows);
  for (int64_t first = 0; first < gemm.rows; first += block) {
    staged.rows = std::min(block, gemm.rows - first);
    staged.c.data = static_cast<float*>(gemm.c.data) + first * gemm.c.step;
    if (gemm.c.residual != nullptr)
      staged.c.residual = static_cast<const float*>(gemm.c.residual) + first * gemm.c.residual_step;
    tile.stage(gemm, first, {staged.rows, staged.depth, scratch, staged.a_step});
    tile.gemm(staged);
  }
}

Tensor PackedMatrix::unpack() const {
  const int64_t width = panels_.tile->columns;
  const int64_t pair = panels_.tile->has_pairs ? 2 : 1;
  Tensor matrix(dtype_, {panels_.steps * pair, columns_});
  const size_t size = size_of(panels_.tile->operands);
  const auto parts = static_cast<int64_t>(size_of(dtype_) / size);  // of a number; the panels hold the last one
  if (parts > 1) std::fill_n(matrix.bytes(), matrix.byte_size(), std::byte{0});
  for (int64_t p = 0; p < panel_count(); ++p) {
    copy_strided({panels_.steps, pair, std::min(width, columns_ - p * width)}, size, data_.get() + p * panels_.bytes,
                 {pair * width, 1, pair}, matrix.bytes() + ((p * width + 1) * parts - 1) * size,
                 {pair * columns_ * parts, columns_ * parts, parts});
  }
  return matrix;
}

void hand_over(ir::Value constant, std::function<Tensor()> unpack) {
  constexpr int64_t large_count = 1 << 19;
  if (constant.readers().size() != 1) return;
  constant.producer<ir::Constant>()->weights->hand_over(std::move(unpack));
  // Large packed weights get pages of their own, so the heap would keep what the plain ones leave until loading ends.
  if (constant.type().count().number() >= large_count) release_free_memory();
}

StoredEpilogue::StoredEpilogue(const Fused& steps, double alpha) {
  epilogue_.alpha = alpha;
  epilogue_.bias = keep_padded(steps.bias);
  epilogue_.residual_is_last = steps.residual == Fused::Residual::last;
  epilogue_.has_activation = steps.activation.has_value();
  if (steps.activation) epilogue_.activation = to_activation(*steps.activation);
  epilogue_.scale = reinterpret_cast<const float*>(keep_padded(steps.scale));
  epilogue_.shift = reinterpret_cast<const float*>(keep_padded(steps.shift));
}

const std::byte* StoredEpilogue::keep_padded(const std::optional<Tensor>& numbers) {
  if (!numbers) return nullptr;
  Tensor& padded = arrays_.emplace_back(numbers->dtype(), Shape{numbers->size() + Epilogue::column_padding});
  std::fill(std::copy_n(numbers->bytes(), numbers->byte_size(), padded.bytes()), padded.bytes() + padded.byte_size(),
            std::byte{0});
  return padded.bytes();
}

}  // namespace sampan::cpu
