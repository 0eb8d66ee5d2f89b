// The contract of the kernels for 8-bit integers, which have tables of their own because they split CPUs differently.
// The terms of ../kernels.h hold here too. Every integer sum is exact, and wraps around at 32 bits.
#pragma once

#include <cstddef>
#include <span>

#include "devices/cpu/kernels/kernels.h"

namespace sampan::cpu::integer {

using std::int32_t;
using std::uint8_t;

/// How bytes are read: as int8 or uint8, less a zero point of that type.
struct Coding {
  bool is_signed = false;
  int32_t zero = 0;
};

/// The integer clamp(round(x * factor) + zero, low, high). NaN gives `low`.
struct Levels {
  float factor = 1;
  bool divides = false;  ///< by the factor
  bool rounds_away = false;
  int32_t zero = 0, low = 0, high = 0;
};

/// One action of an epilogue, on a float x.
struct Action {
  enum class Kind : uint8_t {
    affine,      ///< x * gains[column] + shifts[column]
    activation,  ///< one that `Kernels::unary` has
    snap,        ///< (levels(x) - coding.zero) * scale
    add_floats,  ///< adds the residual
    add_bytes,   ///< adds the decoded residual times `scale`
  };

  Kind kind;
  const float* gains = nullptr;
  const float* shifts = nullptr;
  Activation activation = {};
  Levels levels = {};
  Coding coding = {};
  float scale = 1;
};

/// What becomes of each sum. The arrays, here and in the actions, have `Epilogue::column_padding` readable entries
/// beyond.
struct ByteEpilogue {
  DType result = DType::int32;   ///< int32 stores the sum as it is; int8 and uint8 store `levels(x)`
  const float* gains = nullptr;  ///< x starts as sum * gains[column] + shifts[column]
  const float* shifts = nullptr;
  const Action* actions = nullptr;
  int64_t action_count = 0;
  Levels levels = {};
  bool (*unary)(const Activation&, const Rows&) = nullptr;  ///< for the activations that are too long to inline
};

/// For each row, where column 0 of its result and of its residual lies. Of rows that share a result, the last wins.
struct Targets {
  std::byte* const* out;
  const std::byte* const* residual;
};

/// epilogue(A B), for whole tiles of rows.
struct Product {
  int64_t tiles, depth;
  const std::byte* staged;  ///< A: the tiles one after another, as `stage` writes them
  Coding coding;            ///< of A
  const std::byte* panels;  ///< B, from the first column on
  int64_t first_column, end_column;
  Targets targets;
  const ByteEpilogue* epilogue;
};

/// A channels-last picture of bytes; row y is at index `y % ring`, and the steps count bytes.
struct ByteImage {
  std::byte* data = nullptr;
  int64_t row_step = 0;
  int64_t pixel_step = 0;
  int64_t ring = INT64_MAX;
};

/// Some rows of a convolution whose weights are int16, less their zero point.
struct ConvRows {
  ByteImage in, out, residual;
  Coding coding;
  Slide y, x;
  int64_t inputs, outputs;            ///< channels
  int64_t first_row, end_row, width;  ///< of the output
  const std::int16_t* weights;
  const ByteEpilogue* epilogue;
  std::byte* scratch;
};

/// An epilogue on each element of a plane. It takes no `gains` and no affine action. All column steps are 1.
struct Mapping {
  Matrix in;
  bool reads_bytes;  ///< x starts as the decoded input times `scale`, or else as the float itself
  Coding coding;
  float scale;
  Matrix residual;
  Plane out;
  const ByteEpilogue* epilogue;
};

struct Table {
  static constexpr int64_t most_tile_rows = 8;

  int64_t tile_rows;
  int64_t panel_columns;
  double products_per_cycle;  ///< an estimate, for scheduling

  int64_t (*panel_bytes)(int64_t depth);
  /// Writes `depth` x `columns` bytes as panels. Column j has the zero point `zeros[j * zero_step]`.
  void (*pack)(Matrix from, bool is_signed, const uint8_t* zeros, int64_t zero_step, int64_t depth, int64_t columns,
               std::byte* to);
  int64_t (*tile_bytes)(int64_t depth);
  /// Writes `tile_rows` rows of A as a tile. Each must be readable up to a multiple of 4 bytes. `typical` is a guess at
  /// their mean, which only affects speed, and is replaced by a better one.
  void (*stage)(const uint8_t* const* rows, int64_t depth, bool is_signed, int32_t& typical, std::byte* to);
  void (*multiply)(const Product&);

  int64_t (*depthwise_scratch_bytes)(const Slide& y, const Slide& x);
  /// The weights are [y.kernel][half of x.kernel, rounded up][channel][2], and readable as an epilogue's arrays are.
  void (*depthwise)(const ConvRows&);

  /// These two are null where the direct product is faster.
  int64_t (*winograd_scratch_bytes)(int64_t inputs, int64_t outputs);
  /// A dense 3x3 convolution, from a panel's first column on. The inputs are a multiple of `panel_columns`, and four
  /// times each sum must fit int32. The weights are four times their points, as [panel][point][inputs / 2][column][2].
  void (*winograd)(const ConvRows&, int64_t first_column, int64_t end_column);

  void (*map)(const Mapping&);
  /// Replaces each byte with its entry among 256. The column step is 1.
  void (*look_up)(const uint8_t* entries, Matrix in, Plane out);

  /// The tiles that round float32 operands to bytes as they go. There are none where that would be no faster.
  std::span<const Tile> (*dynamic_tiles)();
};

}  // namespace sampan::cpu::integer
