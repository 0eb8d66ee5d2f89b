#pragma once

#include <vector>

#include "ocr/network.h"

namespace sampan::ocr {

/// Runs a DB network, which marks the shrunken core of each line, and turns its map into rectangles.
class Detector {
 public:
  Detector(const std::filesystem::path& path, const ReaderOptions& options);

  /// The lines in one window of a page, as seen at `scale` times its size. A large window is seen in tiles.
  std::vector<Rect> find(const Image& image, const Bounds& window, float scale, const RunOptions& run) const;
  void trim() const { model_.trim(); }

 private:
  Detector(const Network& network, const DetectorOptions& options);

  /// [1, 1, rows, columns] for that many pixels of the page.
  Tensor probabilities(const Tensor& tile, const RunOptions& run) const;

  std::string name_;
  Model model_;
  DetectorOptions options_;
  Colours colours_;
  int fixed_rows_;
  int fixed_columns_;
};

}  // namespace sampan::ocr
