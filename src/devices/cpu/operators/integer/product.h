// What the operators for integer convolutions and matrix products share.
#pragma once

#include <algorithm>
#include <memory>

#include "devices/cpu/lowering/integer_ops.h"
#include "devices/cpu/operators/operators.h"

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
  const float* padded(const std::vector<double>& numbers);

  DType x_dtype_;
  bool reads_scale_ = false;  ///< at each call; it then multiplies the gains
  std::vector<std::vector<float>> arrays_;
  std::vector<Action> steps_;
  ByteEpilogue stored_;
};

/// Where one row of A is, and where its results go.
struct RowPlaces {
  const std::byte* a;
  std::byte* out;
  const std::byte* residual;
};

/// Stages the rows of A a block at a time, and passes each block over B.
class Multiplier {
 public:
  /// A call has at most `rows` rows, and B has `columns`.
  Multiplier(const Table& table, int64_t rows, int64_t depth, int64_t columns);

  int64_t scratch_bytes() const { return staged_at_ + block_rows_ / table_->tile_rows * tile_bytes_; }
  /// Fills in a task's estimates, for this many results.
  void estimate(Task& task, int64_t results) const;

  /// `product` has all but A and the targets. `next(patch)` gives the places of each row in turn, and may gather its
  /// part of A at `patch`.
  template <class Next>
  void run(Product product, int64_t rows, std::byte* scratch, Next next) const {
    auto** out = reinterpret_cast<std::byte**>(scratch);
    auto** residual = const_cast<const std::byte**>(out + block_rows_);
    const int64_t tile_rows = table_->tile_rows;
    product.depth = depth_;
    product.staged = scratch + staged_at_;
    product.targets = {out, residual};
    const int64_t even_block = round_up(ceil_div(rows, ceil_div(rows, block_rows_)), tile_rows);
    int32_t typical = product.coding.zero;
    for (; rows > 0; rows -= even_block) {
      const int64_t count = std::min(rows, even_block);
      RowPlaces row{};
      product.tiles = 0;
      for (int64_t first = 0; first < count; first += tile_rows) {
        std::array<const uint8_t*, Table::most_tile_rows> a;
        for (int64_t r = 0; r < tile_rows; ++r) {
          // A short tile repeats its last row.
          if (first + r < count) row = readable(next, scratch + patches_at_ + r * patch_bytes_);
          a[r] = reinterpret_cast<const uint8_t*>(row.a);
          out[first + r] = row.out;
          residual[first + r] = row.residual;
        }
        table_->stage(a.data(), depth_, product.coding.is_signed, typical,
                      scratch + staged_at_ + product.tiles++ * tile_bytes_);
      }
      table_->multiply(product);
    }
  }

 private:
  template <class Next>
  RowPlaces readable(Next& next, std::byte* patch) const {
    RowPlaces row = next(patch);
    if (depth_ % 4 == 0 || row.a == patch) return row;
    std::copy_n(row.a, depth_, patch);
    return {patch, row.out, row.residual};
  }

  const Table* table_;
  int64_t depth_;
  int64_t tile_bytes_, patch_bytes_;
  int64_t block_rows_;
  int64_t patches_at_, staged_at_;  ///< in the scratch
};

/// The step between the entries of a scale or zero point that has one, or one for each channel.
inline int64_t channel_step(const ir::Type& part) { return part.count() == 1 ? 0 : 1; }

}  // namespace sampan::cpu::integer
