// The region proposals of two-stage detectors. Boxes are (left, top, right, bottom), and those of a batch lie image
// after image, with an int32 count for each. Where `counts_pixels` is set, a box includes both its borders.
#pragma once

#include "graph/graph.h"

namespace sampan::ir {

/// Moves the best anchors by their deltas, clips them to the image, and drops the small and the overlapping ones.
///
/// The operands are scores [N, M], deltas [N, M, 4], each image's height and width [N, 2], anchors [M, 4] and the
/// factors of the deltas [M, 4]. The results are boxes [K, 4], scores [K, 1] and counts [N]. An image in which nothing
/// is left gets one box of zeros.
struct GenerateProposals {
  static constexpr std::string_view name = "generate_proposals";
  int64_t candidates;       ///< for each image; negative: all
  int64_t kept;             ///< for each image; negative: all
  float overlap_threshold;  ///< infinite: nothing is suppressed
  float eta;                ///< see Suppressor
  float least_side;
  bool counts_pixels;

  Attributes attributes() const;
  std::vector<Type> infer(Types operands) const;
  std::vector<Tensor> compute(Tensors operands) const;
};

/// Assigns boxes [R, 4], with their counts [N], to the levels of a feature pyramid by their size. The results are the
/// boxes of each level, the counts of each level, and the int32 place [R, 1] of each box among those of all levels.
struct DistributeProposals {
  static constexpr std::string_view name = "distribute_proposals";
  int64_t lowest_level;
  int64_t highest_level;
  int64_t reference_level;
  int64_t reference_side;  ///< of a square that belongs to the reference level; each doubling goes up one
  bool counts_pixels;

  Attributes attributes() const;
  std::vector<Type> infer(Types operands) const;
  std::vector<Tensor> compute(Tensors operands) const;
};

/// The `kept` best of boxes [R, 4] with scores [R], which lie level after level with counts [levels, N]. The results
/// are those boxes, by image and then by score, and their counts [N].
struct CollectProposals {
  static constexpr std::string_view name = "collect_proposals";
  int64_t kept;

  Attributes attributes() const { return {{"kept", kept}}; }
  std::vector<Type> infer(Types operands) const;
  std::vector<Tensor> compute(Tensors operands) const;
};

}  // namespace sampan::ir
