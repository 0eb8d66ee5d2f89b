// The contract between the cpu device and its kernels: plain structs, and one table of functions for each instruction
// set. Steps count elements. No kernel needs aligned data or touches memory outside what it is given, and an output
// never overlaps an input. A result's bits do not depend on how the work is cut into calls.
#pragma once

#include <cstdint>

#include "ops/functions.h"
#include "sampan/dtype.h"

namespace sampan::cpu {

using std::int64_t;

struct Activation {
  ir::UnaryFunction function;
  float a = 0;
  float b = 0;
};

/// What happens to each sum before it is stored, in this order. The arrays have an entry for each column, in the
/// result's type, and `column_padding` readable ones beyond. Only float32 results take an activation, scale or shift.
struct Epilogue {
  static constexpr int64_t column_padding = 64;

  double alpha = 1;
  const void* bias = nullptr;
  bool residual_is_last = false;  ///< a residual is added here, or else after everything
  bool has_activation = false;
  Activation activation = {};
  const float* scale = nullptr;  ///< with `shift`: both or neither
  const float* shift = nullptr;
};

/// Where a tile's results go. `residual` may be null.
struct Destination {
  void* data;
  int64_t step;
  const void* residual = nullptr;
  int64_t residual_step = 0;
};

/// C = epilogue(A B).
///
/// Row i of A starts at `a + i / line * line_step + i % line * a_step`, and consists of `segment_count` runs of `depth`
/// elements, at the offsets in `segments`. So a row can be the patch under a convolution's kernel.
///
/// B is a sequence of panels, each `Tile::columns` wide. Element (k, j) of panel p is at `b + p * panel_step + k *
/// b_step + j`, and the last panel can be read for at least one vector.
struct Gemm {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;

  const void* a = nullptr;
  int64_t a_step = 0;
  int64_t line = INT64_MAX;
  int64_t line_step = 0;
  const int64_t* segments = nullptr;  ///< null: one run at offset 0
  int64_t segment_count = 1;

  const void* b = nullptr;
  int64_t b_step = 0;
  int64_t panel_step = 0;
  int64_t block_panels = INT64_MAX;  ///< how many panels stay in cache while all rows pass over them
  bool b_continues = false;          ///< the next call's B follows this one's in memory

  Destination c = {};
  DType result = DType::float32;
  const Epilogue* epilogue = nullptr;
  int64_t first_column = 0;  ///< the index of column 0 in the epilogue's arrays
};

/// A strided matrix.
struct Matrix {
  const void* data;
  int64_t row_step;
  int64_t column_step;
};

/// The output of an elementwise kernel; its rows are contiguous.
struct Plane {
  int64_t rows, columns;
  void* data;
  int64_t row_step;
};

/// A tile that has left its registers: `rows` rows of `width` sums, of which the first `columns` count.
template <class Sum>
struct Spilled {
  Sum* sums;
  int64_t rows, width, columns;
};

/// A register tile, with the loop nest around it.
struct Tile {
  DType operands;
  int rows;
  int columns;
  int lanes;  ///< columns in one vector
  void (*gemm)(const Gemm&);
  /// Writes `depth` x `columns` elements of `dtype` as panels with no gaps, filling the last one with zeros.
  void (*pack)(Matrix from, DType dtype, int64_t depth, int64_t columns, void* to);
  /// Whether an element of B is two bfloat16 neighbours along the depth, which must be even. A is rounded to bfloat16.
  bool has_pairs = false;
  /// If not null, the tile multiplies bytes, and `gemm` reads A only as this writes it: `to.rows` rows from `first` on,
  /// each rounded on a grid of its own. It may write a vector beyond the last one. `pack` rounds each float32 column
  /// likewise. An element of both is four neighbours along the depth, which is filled up to a multiple of eight. After
  /// each row and each column come `grid_elements` more, which `Gemm::depth` does not count.
  void (*stage)(const Gemm&, int64_t first, Plane to) = nullptr;
  double speed = 1;  ///< against a float32 tile, for estimates

  static constexpr int64_t grid_elements = 2;
};

/// A channels-last picture, or the rows of it that a band keeps: row y is at index `y % ring`.
struct Image {
  float* data = nullptr;
  int64_t row_step = 0;
  int64_t pixel_step = 0;
  int64_t ring = INT64_MAX;
};

struct Slide {
  int64_t size;  ///< of the input
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  int64_t pad;  ///< before
};

struct Depthwise {
  Image in, out, residual;
  Slide y, x;
  int64_t channels;
  int64_t first_channel, end_channel;  ///< at least a vector of them, or all
  int64_t first_row, end_row, width;   ///< of the output
  const float* weights;                ///< [y.kernel][x.kernel][channels]
  const Epilogue* epilogue;
};

/// Tiles `first` to `first + count` of a picture, counted row by row, and their Winograd points: channel c of point p
/// of tile i is at `points + p * point_step + i * channels + c`. There is at least a vector of channels.
struct WinogradBlock {
  int64_t size;  ///< of an output tile: 2, 3 or 4
  Image image;
  int64_t first_row, end_row, width;  ///< the part of the image that is read or written
  int64_t channels;
  int64_t tiles_per_row;
  int64_t first = 0, count = 0;
  float* points = nullptr;
  int64_t point_step = 0;
};

/// The input positions [begin, end) that one output position pools, and its factor of the average's weight.
struct Span {
  int64_t begin, end;
  float weight;
};

/// An output position is `(1 - weight) * in[below] + weight * in[above]`.
struct Blend {
  int64_t below, above;
  float weight;
};

/// One output row of pooling or resizing: `y` is its rule, and `x` has the rule of each of its pixels.
template <class Rule>
struct RowResampling {
  Image in;
  Rule y;
  const Rule* x;
  float* out;
  int64_t out_step, width, channels;
};

/// A pixel, by its offset from the start of the input, and its factor.
struct Sample {
  int64_t offset;
  float weight;
};

/// One output row whose pixel x is the weighted sum of the samples from `ends[x - 1]`, or the first, to `ends[x]`.
struct Mixing {
  const float* in;
  const Sample* samples;
  const int64_t* ends;
  float* out;
  int64_t out_step, width, channels;
};

/// Brings some terms to a vector of neighbouring results. They lie within one vector of the input, from `first` on.
struct Picking {
  int64_t first;
  std::int32_t lanes[16];  ///< from which each result takes its term; negative for none
  float weights[16];
};

/// Pooling or resizing along contiguous lines. Vector v of each line's results is the weighted sum, or the maximum, of
/// the terms from `pickings[ends[v - 1]]`, or the first, to `pickings[ends[v]]`.
struct LineMixing {
  const float* in;
  int64_t in_length;
  float* out;
  int64_t begin, end;  ///< of the results to write; `begin` is a multiple of the lanes
  const Picking* pickings;
  const int64_t* ends;
  bool is_max;
  bool only_picks;  ///< each vector of results has one Picking, whose weights are 1
};

/// One step of one sequence, which updates its states in place. The gates lie as in ir::Cell.
struct CellStep {
  int64_t units;
  const float* input;      ///< the input's share of each gate
  const float* recurrent;  ///< the hidden state's share
  const float* bias;       ///< of a GRU's candidate
  float* hidden;
  float* cell;  ///< of an LSTM
};

/// Rows of contiguous elements, read from `in` and written to `out`.
struct Rows {
  int64_t count, length;
  const float* in;
  int64_t in_step;
  float* out;
  int64_t out_step;
};

/// The dense operands and result of an elementwise function, and its parameters. The result may be the first operand.
struct Elements {
  const void* in[3];
  void* out;
  int64_t count;
  double a = 0, b = 0;
  int64_t lines = 1;  ///< of `count` elements each, for a loop that folds
};

/// Returns false, having written nothing, for numbers that it leaves to the op's own scalar function, such as a
/// divisor of zero.
using Loop = bool (*)(const Elements&);

/// What is known of a softmax after some of its logits: the first largest, and the sum of exp(logit - largest).
struct Peak {
  int64_t position;  ///< negative, with the lowest finite `largest`, until there is one
  float largest;
  float total;
};

constexpr int64_t most_accumulated_columns = 1024;

struct Kernels {
  int lanes;  ///< of float32
  const Tile* tiles;
  int tile_count;

#define SAMPAN_KERNEL(Result, name, ...) Result (*name)(__VA_ARGS__);  // NOLINT(bugprone-macro-parentheses): a name
#include "devices/cpu/kernels/list.h"
};

}  // namespace sampan::cpu
