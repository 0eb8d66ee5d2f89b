// How large a page's print is, and where, found from its edges without a network.
#pragma once

#include <vector>

#include "ocr/geometry.h"

namespace sampan::ocr {

/// A connected outline that may be a letter, or a few that touch.
struct Mark {
  Bounds bounds;
  float size = 0;  ///< about the height of its letters, and rather less than more
};

/// Ordered by the heights of their centres. Rules, dots and the grain of pictures are left out.
std::vector<Mark> find_marks(const Pixels& pixels);

}  // namespace sampan::ocr
