// A detector may run a line on into the next column. Only the lines above and below tell that gutter from a wide space.
#pragma once

#include <vector>

#include "ocr/ink.h"
#include "ocr/reading.h"

namespace sampan::ocr {

/// Cuts lines at each gap that goes on through their neighbours. `direction` is that in which the page's lines run.
std::vector<Reading> cut_at_gutters(std::vector<Reading> lines, const Image& image, Point direction);

}  // namespace sampan::ocr
