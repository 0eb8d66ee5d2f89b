#include "ocr/words.h"

#include <string_view>

namespace sampan::ocr {
namespace {

const Symbol word_gap = {" ", Kind::space};

/// With one space between words, also where the recogniser passed over a wide gap, and none at the ends.
std::vector<Glyph> spaced(const Reading& reading, const Ink& ink) {
  std::vector<Glyph> glyphs;
  bool has_space = false;
  for (const Glyph& glyph : reading.glyphs) {
    if (!glyph.is_space() && !glyphs.empty()) {
      const Glyph& before = glyphs.back();
      const auto [from, to] = ink.widest_gap(before.position, glyph.position);
      const bool is_wide_script = before.symbol->kind == Kind::ideograph || glyph.symbol->kind == Kind::ideograph;
      if (has_space || to - from > (is_wide_script ? 1.2F : 0.7F) * reading.rect.height)
        glyphs.push_back({&word_gap, (from + to) / 2, 1, true});
    }
    has_space = glyph.is_space();
    if (!has_space) glyphs.push_back(glyph);
  }
  return glyphs;
}

bool is_of(const Glyph& glyph, Kind kind) { return glyph.symbol->kind == kind; }

/// Reverses each longest stretch that starts and ends with a glyph that `belongs`, and has no glyph that `ends` it.
template <class Belongs, class Ends>
void reverse_stretches(std::vector<Glyph>& glyphs, Belongs belongs, Ends ends) {
  for (auto first = std::ranges::find_if(glyphs, belongs); first != glyphs.end();) {
    auto end = std::find_if(first, glyphs.end(), ends);
    while (!belongs(end[-1])) --end;
    std::reverse(first, end);
    first = std::find_if(end, glyphs.end(), belongs);
  }
}

/// Undoes what the bidirectional algorithm does to a line with one level of embedding. True if it runs to the left.
bool to_logical_order(std::vector<Glyph>& glyphs) {
  const auto leftward = [](const Glyph& glyph) { return is_of(glyph, Kind::right_to_left); };
  const auto rightward = [](const Glyph& glyph) {
    return is_of(glyph, Kind::left_to_right) || is_of(glyph, Kind::ideograph);
  };
  const auto digit = [](const Glyph& glyph) { return is_of(glyph, Kind::digit); };
  const auto ends_number = [&](const Glyph& glyph) { return !digit(glyph) && !is_of(glyph, Kind::neutral); };
  if (std::ranges::none_of(glyphs, leftward)) return false;

  // What keeps its order within a stretch that is reversed is reversed once beforehand.
  const bool runs_left = std::ranges::count_if(glyphs, leftward) >= std::ranges::count_if(glyphs, rightward);
  for (auto first = glyphs.begin(); first != glyphs.end();) {
    const auto end = std::find_if(first, glyphs.end(), leftward);
    std::vector<Glyph> between(first, end);
    const bool has_letters = std::ranges::any_of(between, rightward);
    const bool is_enclosed = first != glyphs.begin() && end != glyphs.end();
    if (runs_left && has_letters) {
      reverse_stretches(between, [&](const Glyph& g) { return rightward(g) || digit(g); }, leftward);
    } else if (runs_left || (is_enclosed && !has_letters)) {
      reverse_stretches(between, digit, ends_number);
    }
    std::ranges::copy(between, first);
    first = std::find_if_not(end, glyphs.end(), leftward);
  }
  if (runs_left) {
    std::ranges::reverse(glyphs);
  } else {
    reverse_stretches(glyphs, leftward, rightward);
  }
  return runs_left;
}

/// In a line that runs to the left, some recognisers name a bracket by its shape and others by its meaning.
void mirror_backward_brackets(std::vector<Word>& words) {
  for (const std::string_view pair : {"()", "[]", "{}"}) {
    std::vector<char*> brackets;
    for (Word& word : words) {
      for (char& c : word.text)
        if (c == pair[0] || c == pair[1]) brackets.push_back(&c);
    }
    for (size_t i = 0; i + 1 < brackets.size(); i += 2)
      if (*brackets[i] == pair[1] && *brackets[i + 1] == pair[0]) std::swap(*brackets[i], *brackets[i + 1]);
  }
}

Box word_box(std::span<const Glyph> word, std::span<const float> spaces, const Rect& line, const Ink& ink) {
  const auto [first, last] = std::ranges::minmax(word, {}, &Glyph::position);
  const auto next = std::ranges::upper_bound(spaces, first.position);
  const float from = std::max(next == spaces.begin() ? 0 : next[-1], first.position - line.height);
  const float to = std::min(next == spaces.end() ? line.length : *next, last.position + line.height);
  const Ink::Stretch inked = ink.trimmed(std::min(from, to), to);
  const float margin = line.height / 16;
  return line.part(std::max(inked.from - margin, 0.0F), std::min(inked.to + margin, line.length)).corners();
}

}  // namespace

Line to_line(const Reading& reading, const Ink& ink) {
  std::vector<Glyph> glyphs = spaced(reading, ink);
  std::vector<float> spaces;
  for (const Glyph& glyph : glyphs)
    if (glyph.is_space()) spaces.push_back(glyph.position);
  const bool runs_left = to_logical_order(glyphs);

  Line line = {.score = reading.score(), .box = reading.rect.corners()};
  for (auto first = glyphs.begin(); first != glyphs.end();) {
    const std::span<const Glyph> word(first, std::find_if(first, glyphs.end(), std::mem_fn(&Glyph::is_space)));
    line.words.push_back({.score = mean_score(word), .box = word_box(word, spaces, reading.rect, ink)});
    for (const Glyph& glyph : word) line.words.back().text += glyph.symbol->text;
    first = std::find_if_not(first + std::ssize(word), glyphs.end(), std::mem_fn(&Glyph::is_space));
  }
  if (runs_left) mirror_backward_brackets(line.words);
  for (const Word& word : line.words) line.text += (line.text.empty() ? "" : " ") + word.text;
  return line;
}

}  // namespace sampan::ocr
