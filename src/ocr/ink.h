#pragma once

#include <vector>

#include "ocr/image.h"

namespace sampan::ocr {

/// How the ink lies along a line. Positions are the page's pixels from the line's start.
class Ink {
 public:
  struct Stretch {
    float from = 0;
    float to = 0;
  };

  Ink(const Image& image, const Rect& line);

  /// The mean distance from one stroke to the next where there is print, in heights of the line.
  float stroke_pitch() const { return stroke_pitch_; }
  /// The widest stretch without ink between two positions, or their middle if there is none.
  Stretch widest_gap(float from, float to) const;
  /// The width of the widest gap whose middle lies between two positions, and which does not cover both; or 0.
  float whole_gap(float from, float to) const;
  /// From the first ink to the last between two positions, or all of it if there is none.
  Stretch trimmed(float from, float to) const;

 private:
  int column_at(float position) const;

  float column_width_;
  float stroke_pitch_ = 0;
  std::vector<bool> has_ink_;
};

}  // namespace sampan::ocr
