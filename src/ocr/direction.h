// Which way a page's lines run. No classifier is needed, since a line reads well only when it is the right way up.
#pragma once

#include <span>
#include <vector>

#include "ocr/recognizer.h"
#include "ocr/work.h"

namespace sampan::ocr {

struct Course {
  Point direction = {1, 0};
  bool is_vertical_script = false;  ///< ideographs that run down the page, and so may be standing upright
  std::vector<Reading> skimmed;     ///< the first lines, which voted
};

/// Lets the first few lines vote. They are to be the longest.
Course find_course(const Recognizer& recognizer, const Image& image, std::span<const Rect> lines, const Work& work);

/// Reads every line in the page's direction, and one that reads badly also in the others that its shape allows.
std::vector<Reading> read_lines(const Recognizer& recognizer, const Image& image, std::span<const Rect> lines,
                                const Course& course, const Work& work);

/// `direction`, or a quarter or half turn from it if most of the text proved to run that way.
Point prevailing_direction(std::span<const Reading> readings, Point direction);

}  // namespace sampan::ocr
