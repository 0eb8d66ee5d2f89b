// Pooling regions of images. The operands are x [N, C, H, W], boxes [R, 4] as (left, top, right, bottom) and the image
// of each box [R]; the result is [R, C, height, width].
#pragma once

#include "graph/graph.h"
#include "ops/folding_cost.h"

namespace sampan::ir {

/// Each bin combines a regular grid of bilinear samples. A bin without samples is 0.
struct RoiAlign {
  static constexpr std::string_view name = "roi_align";
  int64_t height;
  int64_t width;
  float scale = 1;         ///< from the boxes' coordinates to pixels
  int64_t samples = 0;     ///< along each axis of a bin; 0 or less: about one for each pixel
  bool half_pixel = true;  ///< pixels are centred on halves; otherwise on integers, and a box is at least 1 x 1
  bool takes_max = false;  ///< the largest weighted corner of any sample, as ONNX defines it, instead of the mean

  struct Tap {
    int64_t position;
    double weight;
  };
  /// Replaces `taps` by those of one bin along an axis, on which the box reaches from `low` to `high`. The weight of a
  /// pixel is the product of its weights on both axes.
  void bin_taps(double low, double high, int64_t bin, int64_t bins, int64_t length, std::vector<Tap>& taps) const;

  Attributes attributes() const;
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
  double extra_steps(Types operands, const Type& result) const;
};

/// Each bin is the maximum over the pixels that it touches once the box is rounded, or 0 if there are none.
struct RoiPool {
  static constexpr std::string_view name = "roi_pool";
  int64_t height;
  int64_t width;
  float scale = 1;

  Attributes attributes() const { return {{"height", height}, {"width", width}, {"scale", scale}}; }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
  double extra_steps(Types operands, const Type& result) const { return all_for_each(operands[0], result); }
};

/// Position-sensitive pooling: each bin is the mean over the pixels that it touches, in a channel of its own. So the
/// result has C / (height * width) channels.
struct PositionalRoiPool {
  static constexpr std::string_view name = "positional_roi_pool";
  RoiPool bins;

  Attributes attributes() const { return bins.attributes(); }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
  double extra_steps(Types operands, const Type& result) const { return all_for_each(operands[0], result); }
};

/// Throws unless each of these indices lies in [0, images).
std::vector<int64_t> image_indices(const Tensor& indices, int64_t images);

/// The rows of each image, given how many each has. Throws unless they add up to `rows`.
std::vector<Range> image_rows(const Tensor& counts, int64_t rows);

/// The int64 image of each row of operand 1, when operand 0 says how many rows each image has.
struct ImageOfRow {
  static constexpr std::string_view name = "image_of_row";

  Use use(size_t operand) const { return operand == 1 ? Use::shape : Use::data; }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
};

}  // namespace sampan::ir
