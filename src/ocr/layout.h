// Finding a page's titles, paragraphs, tables and figures with a PicoDet or PP-DocLayout network.
#pragma once

#include "ocr/image.h"

namespace sampan::ocr {

struct Region {
  BlockKind kind;
  Bounds bounds;  ///< in the frame that runs along the page's direction
  float score;
};

class LayoutFinder {
 public:
  LayoutFinder(const LayoutOptions& options, const std::string& device);

  /// The surest first.
  std::vector<Region> find(const Image& image, Point direction, const RunOptions& run) const;
  const Model& model() const { return model_; }

 private:
  LayoutFinder(const Graph& graph, const LayoutOptions& options, const std::string& device);

  /// These give bounds in the pixels that the network saw.
  std::vector<Region> from_boxes(const Tensor& boxes) const;
  std::vector<Region> from_maps(std::span<const Tensor> maps) const;
  BlockKind kind_of(float label) const;

  std::string name_;
  Model model_;
  std::vector<BlockKind> kinds_;
  Colours colours_;
  int columns_, rows_;
  float threshold_;
};

}  // namespace sampan::ocr
