// Where the detector looks, and how closely.
//
// Its cost goes with the pixels that it sees, and it needs only a few of them for each letter. So it first surveys what
// is not blank, at the scale that suits the page's usual print. Wherever there are marks too small for that scale, and
// no line that accounts for them, it looks again more closely, until none are left. At very large print it looks again
// from further away.
#pragma once

#include <vector>

#include "ocr/detector.h"
#include "ocr/work.h"

namespace sampan::ocr {

/// The rectangles of a page's lines, each along its long side, in either direction.
std::vector<Rect> find_lines(const Detector& detector, const Image& image, bool accurate, const Work& work);

}  // namespace sampan::ocr
