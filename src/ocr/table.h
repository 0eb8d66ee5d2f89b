// A table's cells, from a SLANet network or from how its text lines up. Their text is always the page's own.
#pragma once

#include <optional>

#include "ocr/image.h"

namespace sampan::ocr {

/// Words that stand close together, in the frame that runs along the page's direction.
struct Phrase {
  std::string text;
  Bounds bounds;
};

/// A cell in that frame, with the indices of its phrases.
struct Slot {
  int row = 0, column = 0, row_span = 1, column_span = 1;
  Bounds bounds = {};
  std::vector<size_t> phrases = {};
};

/// Rows and columns wherever the phrases line up. One that reaches into several columns spans them.
std::vector<Slot> slots_by_alignment(std::span<const Phrase> phrases);

class TableFinder {
 public:
  TableFinder(const TableOptions& options, const std::string& device);

  /// Nothing if the network's table does not fit the phrases, as when it has too many cells for it.
  std::optional<std::vector<Slot>> find(const Image& image, Point direction, const Bounds& table,
                                        std::span<const Phrase> phrases, const RunOptions& run) const;
  const Model& model() const { return model_; }

 private:
  /// With bounds from 0 to 1. Nothing if the network did not finish.
  std::optional<std::vector<Slot>> decode(const Tensor& boxes, const Tensor& scores) const;

  std::string name_;
  Model model_;
  std::vector<std::string> tokens_;  ///< by class
  Normalization input_;
  int side_;
};

}  // namespace sampan::ocr
