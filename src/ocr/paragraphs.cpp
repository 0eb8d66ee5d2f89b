#include "ocr/paragraphs.h"

#include <cctype>

namespace sampan::ocr {
namespace {

// Lengths are in heights of the line.
constexpr float widest_space = 2;
constexpr float widest_pitch = 3.2F;  // which double spacing stays below
constexpr float least_indent = 0.8F;
constexpr float other_size = 1.45F;    // the detector's heights vary by less
constexpr float looser_pitch = 1.28F;  // than that of the neighbouring rows

struct Shaped {
  Bounds bounds;
  float height = 0;
  float first_word = 0;  ///< its length
  float indent = 0;      ///< the least that counts
  bool has_gaps = false;
  bool is_item = false;
};

bool starts_with_bullet(const Line& line) {
  const auto starts = [&](std::string_view mark) { return line.text.starts_with(mark); };
  return std::ranges::any_of(std::array{"\u2022", "\u25AA", "\u25CF", "\u25E6", "\u00B7", "- ", "* "}, starts);
}

Shaped shape_of(const Row& row, const Lines& lines) {
  Shaped shaped;
  for (const size_t i : row) {
    const Bounds& place = lines.places[i];
    shaped.has_gaps |= i != row[0] && place.left - shaped.bounds.right > widest_space * place.height();
    shaped.bounds = shaped.bounds | place;
    shaped.height = std::max(shaped.height, place.height());
  }
  const Line& line = lines.texts[row[0]];
  const Point side = line.words[0].box[1] - line.words[0].box[0];
  const auto is_ideograph = [](const Glyph& glyph) { return glyph.symbol->kind == Kind::ideograph; };
  const bool breaks_anywhere = std::ranges::any_of(lines.readings[row[0]].glyphs, is_ideograph);
  shaped.first_word = breaks_anywhere ? 2 * shaped.height : std::hypot(side.x, side.y);
  shaped.indent = (breaks_anywhere ? 2 : 1) * least_indent * shaped.height;  // one ideograph may be a faint comma
  shaped.is_item = starts_with_bullet(line);
  return shaped;
}

/// From one row down to the next, or infinity if they cannot belong together.
float pitch_between(const Shaped& a, const Shaped& b) {
  const float pitch = b.bounds.centre().y - a.bounds.centre().y;
  const auto [low, high] = std::minmax(a.height, b.height);
  const bool is_below = pitch > low / 2 && pitch < widest_pitch * high && (a.bounds & b.bounds).width() > 0;
  return is_below && high < other_size * low && !a.has_gaps && !b.has_gaps ? pitch : INFINITY;
}

/// Cuts evenly spaced rows where one ends early or the next is indented.
void cut_run(std::span<const Row> rows, std::span<const Shaped> shapes, std::vector<std::span<const Row>>& found) {
  Bounds column;
  for (const Shaped& shaped : shapes) column = column | shaped.bounds;
  size_t first = 0;
  for (size_t i = 1; i < rows.size(); ++i) {
    const Shaped &before = shapes[i - 1], &own = shapes[i];
    const bool had_room = before.bounds.right + own.first_word + 1.5F * own.height < column.right;
    // The second row of an item in a list is indented too.
    const bool is_indented = i > first + 1 && own.bounds.left > before.bounds.left + own.indent;
    if (!had_room && !is_indented && !own.is_item) continue;
    found.push_back(rows.subspan(first, i - first));
    first = i;
  }
  found.push_back(rows.subspan(first));
}

/// Whether the character that starts at this byte is Chinese or Japanese, or their punctuation.
bool is_unspaced(char first_byte) {
  const auto byte = static_cast<unsigned char>(first_byte);
  return (byte >= 0xE3 && byte <= 0xE9) || byte == 0xEF;
}

}  // namespace

std::vector<std::span<const Row>> paragraphs(std::span<const Row> rows, const Lines& lines) {
  std::vector<Shaped> shapes;
  std::vector<float> pitches = {INFINITY};  // above each row, and below the last
  for (const Row& row : rows) {
    shapes.push_back(shape_of(row, lines));
    if (shapes.size() > 1) pitches.push_back(pitch_between(shapes.end()[-2], shapes.back()));
  }
  pitches.push_back(INFINITY);
  std::vector<std::span<const Row>> found;
  for (size_t first = 0, end = 1; first < rows.size(); ++end) {
    if (std::isfinite(pitches[end]) && pitches[end] < looser_pitch * std::min(pitches[end - 1], pitches[end + 1]))
      continue;
    cut_run(rows.subspan(first, end - first), std::span(shapes).subspan(first, end - first), found);
    first = end;
  }
  return found;
}

void continue_text(std::string& text, const std::string& line) {
  const auto is_small_letter = [](char c) { return c >= 'a' && c <= 'z'; };
  const size_t size = text.size();
  if (size >= 2 && text.back() == '-' && text[size - 2] != ' ') {
    if (is_small_letter(text[size - 2]) && is_small_letter(line[0])) text.pop_back();
  } else if (size > 0 && !(size >= 3 && is_unspaced(text[size - 3]) && is_unspaced(line[0]))) {
    text += ' ';
  }
  text += line;
}

}  // namespace sampan::ocr
