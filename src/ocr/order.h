// The order in which a page is read: columns of prose one after the other, and everything else row by row.
#pragma once

#include <span>
#include <vector>

#include "ocr/reading.h"

namespace sampan::ocr {

/// The indices of the lines that are read across.
using Row = std::vector<size_t>;

/// `direction` is that in which the page's lines run. This gives where each one's ink lies once that points to the
/// right, mirrored if the script runs to the left.
std::vector<Bounds> upright_places(std::span<const Reading> lines, Point direction);

std::vector<Row> reading_order(std::span<const Reading> lines, Point direction);

}  // namespace sampan::ocr
