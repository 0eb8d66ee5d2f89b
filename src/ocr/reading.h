#pragma once

#include <span>
#include <vector>

#include "ocr/alphabet.h"
#include "ocr/geometry.h"

namespace sampan::ocr {

/// A character that was read, or a space.
struct Glyph {
  const Symbol* symbol;
  float position;  ///< of its middle, in the page's pixels from the start of its line
  float score;     ///< its probability
  bool is_sure;    ///< of itself, and that nothing was missed before it

  bool is_space() const { return symbol->kind == Kind::space; }
};

/// Spaces do not count. 0 for no characters.
inline float mean_score(std::span<const Glyph> glyphs) {
  float sum = 0, count = 0;
  for (const Glyph& glyph : glyphs) {
    sum += glyph.is_space() ? 0 : glyph.score;
    count += glyph.is_space() ? 0 : 1;
  }
  return count > 0 ? sum / count : 0;
}

/// A line as the recogniser saw it: from left to right, whatever its script.
struct Reading {
  Rect rect;
  std::vector<Glyph> glyphs = {};

  float score() const { return mean_score(glyphs); }
};

}  // namespace sampan::ocr
