#include "ocr/words.h"

#include <cctype>
#include <string_view>

namespace sampan::ocr {
namespace {

const Symbol word_gap = {" ", Kind::space};

/// What lies before a glyph.
struct Joint {
  Ink::Stretch gap;  ///< as far as it lies between the glyphs' positions
  float width;       ///< of the whole gap
  bool has_space;
};

/// The width from which a gap in the ink is a space, judged by the line's other gaps.
float least_space(std::span<const Glyph> glyphs, std::span<const Joint> joints) {
  constexpr size_t fewest_gaps = 6;
  std::vector<float> within_words, between_words, advances;
  for (size_t i = 1; i < glyphs.size(); ++i) {
    (joints[i].has_space ? between_words : within_words).push_back(joints[i].width);
    if (!joints[i].has_space) advances.push_back(glyphs[i].position - glyphs[i - 1].position);
  }
  if (within_words.size() < fewest_gaps) return INFINITY;
  const float advance = quantile(advances, 0.5F);
  const float like_others = between_words.empty() ? 0 : 0.75F * quantile(between_words, 0.5F);
  return std::max({like_others, 2.5F * quantile(within_words, 0.5F), 0.5F * advance});
}

/// Whether a gap between two glyphs can be trusted. Figures have wide margins, the point in an address is no full stop,
/// and the arm of a T reaches over a gap above the band in which ink is looked for.
bool may_part_words(const Symbol& before, const Symbol& after) {
  const auto is_one_of = [](const Symbol& symbol, std::string_view all) { return all.find(symbol.text) != all.npos; };
  const auto is_plain = [&](const Symbol& symbol) {
    return symbol.kind == Kind::left_to_right && !is_one_of(symbol, "FJPTVY");
  };
  if (after.kind == Kind::digit) return is_plain(before);
  if (is_one_of(before, ".\"")) return std::isupper(static_cast<unsigned char>(after.text[0])) != 0;
  return is_plain(after) && (is_plain(before) || before.kind == Kind::digit || is_one_of(before, ",;!?"));
}

/// Recognisers before PP-OCRv6 often pass over the spaces of narrow type. A line of few words is left as it was read,
/// since it may be a code.
void add_missed_spaces(std::span<const Glyph> glyphs, std::span<Joint> joints) {
  constexpr int fewest_spaces = 4;
  const float least = least_space(glyphs, joints);
  std::vector<size_t> missed;
  for (size_t i = 1; i < glyphs.size(); ++i) {
    // A glyph's position is rough, so the gap at a word's edge may be that of the space beside it.
    const bool is_at_edge = i == 1 || i + 1 == glyphs.size() || joints[i - 1].has_space || joints[i + 1].has_space;
    if (!joints[i].has_space && joints[i].width >= least && !(is_at_edge && glyphs[i].is_sure) &&
        may_part_words(*glyphs[i - 1].symbol, *glyphs[i].symbol))
      missed.push_back(i);
  }
  if (std::ranges::count_if(joints, &Joint::has_space) + std::ssize(missed) < fewest_spaces) return;
  for (const size_t i : missed) joints[i].has_space = true;
}

/// With one space between words, also where the recogniser passed over a wide gap, and none at the ends.
std::vector<Glyph> spaced(const Reading& reading, const Ink& ink) {
  std::vector<Glyph> printed;
  std::vector<Joint> joints;
  bool has_space = false;
  for (const Glyph& glyph : reading.glyphs) {
    if (!glyph.is_space()) {
      const float from = printed.empty() ? glyph.position : printed.back().position;
      joints.push_back(
          {ink.widest_gap(from, glyph.position), ink.whole_gap(from, glyph.position), has_space && !printed.empty()});
      printed.push_back(glyph);
    }
    has_space = glyph.is_space();
  }
  add_missed_spaces(printed, joints);
  std::vector<Glyph> glyphs;
  for (size_t i = 0; i < printed.size(); ++i) {
    const auto is_wide_script = [&](size_t at) { return printed[at].symbol->kind == Kind::ideograph; };
    const float wide_gap = (i > 0 && (is_wide_script(i - 1) || is_wide_script(i)) ? 1.2F : 0.7F) * reading.rect.height;
    if (joints[i].has_space || joints[i].gap.to - joints[i].gap.from > wide_gap)
      glyphs.push_back({&word_gap, (joints[i].gap.from + joints[i].gap.to) / 2, 1, true});
    glyphs.push_back(printed[i]);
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
