// The unit of work: a kernel that is bound to shapes and can compute any range of its rows.
#pragma once

#include <bit>
#include <functional>
#include <optional>
#include <string_view>

#include "devices/cpu/kernels/kernels.h"
#include "devices/cpu/schedule/view.h"
#include "graph/graph.h"

namespace sampan::cpu {

/// Output row y reads `extent` rows of an operand, from row `(y + shift) / divisor * step + offset` on.
struct RowMap {
  int64_t step = 1;
  int64_t offset = 0;
  int64_t extent = 1;
  int64_t divisor = 1;
  int64_t shift = 0;

  bool operator==(const RowMap&) const = default;
  int64_t first(int64_t y) const { return (divisor == 1 ? y + shift : floor_div(y + shift, divisor)) * step + offset; }
  /// The end of what the rows before `y` read.
  int64_t end(int64_t y) const { return first(y - 1) + extent; }
};

/// How a task touches a buffer. With a row map, it only touches those rows, so they are all that needs to exist.
struct Access {
  size_t buffer;
  int64_t offset;          ///< in bytes
  int64_t image_step = 0;  ///< in bytes
  std::optional<RowMap> rows = std::nullopt;
};

/// Where an access finds the current image.
struct Place {
  std::byte* data;
  int64_t ring;

  template <class T = float>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
  /// The index of row y among the rows that exist.
  int64_t row(int64_t y) const { return y < ring ? y : y % ring; }
};

/// The steps of a view of [N, C, H, W].
struct ImageSteps {
  ImageSteps() = default;
  explicit ImageSteps(const View& view) : row(view.strides[2]), pixel(view.strides[3]) {}
  Image at(const Place& place) const { return {place.as(), row, pixel, place.ring}; }

  int64_t row = 0;
  int64_t pixel = 0;
};

/// What one call of a task computes.
struct Part {
  int64_t image;
  Range rows;
  Range slices;
  const Place* reads;
  const Place* writes;
  std::byte* scratch;
};

/// Its work is `images` x `rows` x `slices` independent pieces; a task gives those words its own meaning.
struct Task {
  std::string_view kernel;
  std::vector<Access> reads;
  std::vector<Access> writes;
  int64_t images = 1;
  int64_t rows = 1;
  int64_t slices = 1;
  int64_t granule = 1;          ///< calls are efficient for multiples of this many rows
  int64_t alignment = 1;        ///< a call that starts or ends off a multiple of this many rows wastes work
  bool prefers_slices = false;  ///< threads had better share its slices than its rows
  int64_t channels = 0;         ///< of its result, if each slice is `slice_channels` of them and the last is the rest
  int64_t slice_channels = 0;
  /// A slice reads only its own channels of every operand, as in a depthwise layer. Threads can then share a whole
  /// chain by channels, provided that its other tasks set `channels` too and read nothing from within the chain.
  bool keeps_slices = false;
  int64_t scratch_bytes = 0;
  int64_t weight_bytes = 0;  ///< what every call reads again
  double flops = 0;          ///< only of a product or convolution, which flushes denormals
  double cycles = 0;         ///< an estimate, for scheduling
  std::function<void(const Part&)> run;
  const ir::Node* node = nullptr;
};

struct Buffer {
  enum class Kind : std::uint8_t { scratch, input, output, fixed };

  Kind kind = Kind::scratch;
  size_t index = 0;  ///< of the input, output or fixed tensor
  int64_t bytes = 0;
  size_t owner = SIZE_MAX;  ///< the slot of the value that it was made for
                            // Only for a scratch buffer laid out as channels-last images:
  int64_t rows = 0;
  int64_t row_bytes = 0;
};

/// Everything that a program does for one set of shapes, in order.
struct Work {
  std::vector<Task> tasks;
  std::vector<Buffer> buffers;
  std::vector<Tensor> fixed;
};

/// A call of a cheap kernel should cover this many elements, to be worth its set-up.
constexpr int64_t least_band_elements = 2048;

/// The granule that gives a call at least `least` units, when a row has `per_row`. A power of two, so that the bands
/// of neighbouring tasks line up.
inline int64_t granule_for(int64_t least, int64_t per_row) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<std::uint64_t>(ceil_div(least, per_row))));
}

}  // namespace sampan::cpu
