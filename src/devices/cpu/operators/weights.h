// Weights and epilogues in the form that the kernels read.
#pragma once

#include <memory>

#include "devices/cpu/kernels/kernels.h"
#include "devices/cpu/lowering/fused.h"

namespace sampan::cpu {

inline Activation to_activation(const ir::Unary& op) {
  return {op.function, static_cast<float>(op.a), static_cast<float>(op.b)};
}

/// The tile that wastes least on a product with this many columns.
const Tile& choose_tile(const Kernels& kernels, DType operands, int64_t columns);

/// The one among `tiles` that multiplies a stored float32 matrix in 8 bits, or null if that would gain nothing.
const Tile* dynamic_tile(std::span<const Tile> tiles, int64_t depth, int64_t columns);

/// How a right-hand operand of `depth` rows lies in a tile's panels.
struct Panels {
  Panels(const Tile& tile, int64_t depth);
  /// Points `gemm` at the panels from `data` on.
  void describe(Gemm& gemm, const std::byte* data) const;

  const Tile* tile;
  int64_t steps;  ///< the tile's steps along the depth; 8-bit operands and pairs take several rows in each
  int64_t bytes;  ///< of one panel
  int64_t block;  ///< how many panels stay in cache together
};

/// A stored right-hand operand, packed once. Copies share the memory.
class PackedMatrix {
 public:
  /// `narrow` is a tile with less precision than float32 weights. One for bfloat16 keeps only their upper halves, and
  /// the lower ones must be zero. One that stages its rows rounds them to bytes.
  PackedMatrix(const Kernels& kernels, Matrix from, DType dtype, int64_t depth, int64_t columns,
               const Tile* narrow = nullptr);

  const Panels& panels() const { return panels_; }
  int64_t panel_count() const { return ceil_div(columns_, panels_.tile->columns); }
  int64_t bytes() const { return panel_count() * panels_.bytes; }

  /// Computes the columns of these panels. `gemm` has all but B and the columns filled in, as if for the whole matrix.
  void multiply(Gemm gemm, Range panels, std::byte* scratch = nullptr) const;
  /// What `multiply` needs, for calls of up to this many rows. It is nothing unless the weights are rounded.
  int64_t scratch_bytes(int64_t rows) const;
  bool is_rounded() const { return panels_.tile->stage != nullptr; }
  /// What a kernel's name starts with.
  std::string_view prefix() const { return is_rounded() ? "int8-dynamic " : ""; }
  /// The matrix again, as [depth, columns]. Not for 8-bit operands.
  Tensor unpack() const;

 private:
  int64_t staged_step() const;
  int64_t staged_rows() const;

  Panels panels_;
  DType dtype_;
  int64_t columns_;
  std::shared_ptr<std::byte> data_;
};

/// The channels in some slices or panels, each of which but the last is `width` wide.
inline Range channels_in(Range slices, int64_t width, int64_t channels) {
  return {slices.begin * width, std::min(slices.end * width, channels)};
}

/// Narrows `gemm` to the columns in `range`, leaving B alone.
inline void select_columns(Gemm& gemm, Range range) {
  const int64_t offset = range.begin * static_cast<int64_t>(size_of(gemm.result));
  gemm.columns = range.size();
  gemm.first_column += range.begin;
  gemm.c.data = static_cast<std::byte*>(gemm.c.data) + offset;
  if (gemm.c.residual != nullptr) gemm.c.residual = static_cast<const std::byte*>(gemm.c.residual) + offset;
}

/// Lets a constant that only one node reads drop its plain copy.
void hand_over(ir::Value constant, std::function<Tensor()> unpack);

/// An Epilogue with its arrays. Copies share them.
class StoredEpilogue {
 public:
  StoredEpilogue(const Fused& steps, double alpha);
  const Epilogue* get() const { return &epilogue_; }

 private:
  const std::byte* keep_padded(const std::optional<Tensor>& numbers);

  std::vector<Tensor> arrays_;
  Epilogue epilogue_;
};

}  // namespace sampan::cpu
