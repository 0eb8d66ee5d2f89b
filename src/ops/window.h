// How a kernel slides over the spatial axes, for convolution and pooling.
#pragma once

#include <vector>

#include "graph/op.h"

namespace sampan::ir {

struct WindowAxis {
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  bool operator==(const WindowAxis&) const = default;
  /// How many input positions a kernel of this size spans.
  int64_t span(int64_t kernel) const { return (kernel - 1) * dilation + 1; }
};

std::string to_string(const WindowAxis& axis);

enum class Padding : std::uint8_t {
  given,       ///< the pads of the axes; a last window that does not fit is dropped
  given_ceil,  ///< the same, but that window is kept
  same,        ///< whatever makes ceil(input / stride) outputs, with an odd pad going after
};

struct Window {
  std::vector<WindowAxis> axes;
  Padding padding = Padding::given;

  bool operator==(const Window&) const = default;
  /// Its own, followed by `others`.
  Attributes attributes(const Attributes& others) const;
  /// Throws unless it has sane settings for each of `rank` spatial axes.
  void check(size_t rank) const;
  Size output_size(size_t axis, const Size& input, const Size& kernel) const;
  /// The axis with its pads worked out for an input of this size.
  WindowAxis resolved(size_t axis, int64_t input, int64_t kernel) const;
};

std::string to_string(const Window& window);

/// For each output position, in row-major order: the input position that one tap of the kernel reads, or -1 for
/// padding. The shapes are spatial.
Working<int64_t> tap_positions(const Window& window, const Shape& input, const Shape& kernel, const Shape& output,
                               const Shape& tap);

/// The sizes after the batch and channel axes.
inline Shape spatial(const Shape& shape) { return {shape.begin() + 2, shape.end()}; }

}  // namespace sampan::ir
