// Grouping a page's lines into blocks, and putting both in reading order.
#pragma once

#include <optional>

#include "ocr/layout.h"
#include "ocr/reading.h"
#include "ocr/table.h"
#include "ocr/work.h"

namespace sampan::ocr {

class Arranger {
 public:
  explicit Arranger(const ReaderOptions& options);

  /// Fills in the lines and the blocks of `page`. The lines run along `direction`, and the page stands upright along
  /// `upright`, which differs for vertical script.
  void arrange(const Image& image, std::span<const Reading> readings, std::vector<Line> lines, Point direction,
               Point upright, const Work& work, Page& page) const;
  void trim() const;

 private:
  std::optional<LayoutFinder> layout_;
  std::optional<TableFinder> table_;
};

}  // namespace sampan::ocr
