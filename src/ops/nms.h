// Non-maximum suppression. Equal scores go to the earlier class, then the earlier box; a NaN score is never selected.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace sampan::ir {

/// Greedy suppression within each image and class. The operands are boxes [N, M, 4], scores [N, C, M] and three single
/// numbers: how many boxes a class may keep, the overlap above which a box is dropped, and the score that it must
/// exceed. The result is int64 [K, 3]: (image, class, box), best first within a class. An empty box overlaps nothing.
struct NonMaxSuppression {
  static constexpr std::string_view name = "non_max_suppression";

  enum class Form : std::uint8_t {
    corners,       ///< the lower corner, then the upper one
    any_diagonal,  ///< two opposite corners
    centre_size,
  };
  Form form = Form::corners;

  Attributes attributes() const;
  Type infer(Types operands) const;
  std::vector<Tensor> compute(Tensors operands) const;
};

/// The last step of a detector: suppression within each class, then the best of each image.
///
/// The operands are boxes [N, M, 4] and scores [N, C, M]; or, with a box for each class, boxes [R, C, 4], scores [R, C]
/// and the number of rows of each image. The results are the detections [K, 6] as (class, score, box), the int32 index
/// [K, 1] of each among all boxes, and the int32 number of detections of each image. An image's detections are ordered
/// by score if they decay; otherwise by class, then by score (by row, with a box for each class).
struct MulticlassNms {
  /// Matrix NMS: an overlap lowers a box's score instead of removing it.
  struct Decay {
    float threshold;                ///< what the lowered score must exceed
    std::optional<float> gaussian;  ///< the factor of the squared overlap; none: the decay is linear
  };

  float score_threshold;
  int64_t per_class;   ///< how many candidates are considered; negative: all
  int64_t per_image;   ///< how many detections are kept; negative: all
  int64_t background;  ///< a class to leave out
  bool counts_pixels;  ///< a box includes both its borders
  float overlap_threshold = 0;
  float eta = 1;  ///< see Suppressor
  std::optional<Decay> decay = std::nullopt;
  bool marks_nothing = false;  ///< no detections at all are given as [[-1]]

  std::string_view name() const { return decay ? "matrix_nms" : "multiclass_nms"; }
  Attributes attributes() const;
  std::vector<Type> infer(Types operands) const;
  std::vector<Tensor> compute(Tensors operands) const;
};

}  // namespace sampan::ir
