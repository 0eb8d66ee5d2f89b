#include "ocr/gutters.h"

namespace sampan::ocr {
namespace {

// Lengths are in heights of the line.
constexpr float narrowest_gutter = 0.5F;
constexpr float shortest_column = 4;
constexpr float gutter_reach = 14;  // up and down
constexpr float edge_play = 0.3F;

/// The inked parts of a line between its wide gaps, on the page once that is upright.
struct Span {
  float y = 0;
  float start = 0;  ///< of the line's rectangle
  std::vector<Ink::Stretch> parts;
};

Span span_of(const Reading& line, const Image& image, Point direction) {
  const Rect& rect = line.rect;
  Span result = {dot(rect.centre, clockwise(direction)), dot(rect.centre, direction) - rect.length / 2};
  if (dot(rect.along, direction) < 0.99F) return result;
  const Ink ink(image, rect);
  const auto [from, to] = ink.trimmed(0, rect.length);
  result.parts = {{result.start + from, result.start + to}};
  for (size_t i = 1; i < line.glyphs.size(); ++i) {
    const size_t before = i - (i > 1 && line.glyphs[i - 1].is_space() ? 2 : 1);
    if (line.glyphs[i].is_space()) continue;
    const Ink::Stretch gap = ink.widest_gap(line.glyphs[before].position, line.glyphs[i].position);
    if (gap.to - gap.from < narrowest_gutter * rect.height) continue;
    result.parts.back().to = result.start + gap.from;
    result.parts.push_back({result.start + gap.to, result.start + to});
  }
  return result;
}

/// Whether a column starts at `x` in the line at `index`. The lines are ordered from the top.
bool starts_column(std::span<const Span> lines, ptrdiff_t index, float x, float height) {
  int whole_lines = 0, parts = 0;
  const float beside = x - narrowest_gutter * height * 0.8F;
  for (const ptrdiff_t step : {-1, 1}) {
    for (ptrdiff_t i = index + step; i >= 0 && i < std::ssize(lines); i += step) {
      const std::vector<Ink::Stretch>& others = lines[i].parts;
      if (std::abs(lines[i].y - lines[index].y) > gutter_reach * height) break;
      const auto next = std::ranges::upper_bound(others, beside, {}, &Ink::Stretch::to);
      if (next == others.end()) continue;
      if (next->from < beside) break;
      if (std::abs(next->from - x) < edge_play * height) ++(next == others.begin() ? whole_lines : parts);
    }
  }
  // Spaces line up by chance for a few lines, above all in typewriting.
  return 4 * whole_lines + parts >= 9;
}

/// The glyphs between two distances from the line's start.
Reading part_of(const Reading& line, float from, float to) {
  Reading part = {line.rect.part(from, to)};
  for (Glyph glyph : line.glyphs) {
    if (glyph.position < from || glyph.position >= to) continue;
    glyph.position -= from;
    part.glyphs.push_back(glyph);
  }
  return part;
}

}  // namespace

std::vector<Reading> cut_at_gutters(std::vector<Reading> lines, const Image& image, Point direction) {
  std::ranges::stable_sort(lines, {}, [&](const Reading& line) { return dot(line.rect.centre, clockwise(direction)); });
  std::vector<Span> spans;
  for (const Reading& line : lines) spans.push_back(span_of(line, image, direction));

  std::vector<Reading> cut;
  for (size_t i = 0; i < lines.size(); ++i) {
    const auto& [y, start, parts] = spans[i];
    const float height = lines[i].rect.height, length = lines[i].rect.length;
    float from = 0;
    for (size_t k = 1; k < parts.size(); ++k) {
      const float left = parts[k - 1].to - start, right = parts[k].from - start;
      if (std::min(left - from, length - right) < shortest_column * height) continue;
      if (!starts_column(spans, i, parts[k].from, height)) continue;
      cut.push_back(part_of(lines[i], from, (left + right) / 2));
      from = (left + right) / 2;
    }
    cut.push_back(from > 0 ? part_of(lines[i], from, length) : std::move(lines[i]));
  }
  return cut;
}

}  // namespace sampan::ocr
