// Joining rows of text into paragraphs, by their geometry alone.
#pragma once

#include "ocr/order.h"

namespace sampan::ocr {

/// A page's lines: as they were read, as text, and where they stand once the page is upright.
struct Lines {
  std::span<const Reading> readings;
  std::span<const Line> texts;
  std::vector<Bounds> places;
};

/// Rows that follow each other in reading order, cut into paragraphs.
std::vector<std::span<const Row>> paragraphs(std::span<const Row> rows, const Lines& lines);

/// Continues a text with its next line: after a space, or directly after an ideograph or a hyphen that broke a word.
void continue_text(std::string& text, const std::string& line);

}  // namespace sampan::ocr
