#include "ocr/ink.h"

namespace sampan::ocr {

Ink::Ink(const Image& image, const Rect& line) {
  constexpr int columns_per_height = 40, rows = 12;
  const int columns = std::max(1, rounded(line.length / line.height * columns_per_height));
  column_width_ = line.length / columns;
  Rect middle = line;
  middle.height *= 0.6F;  // clear of underlines and of the lines above and below
  const Tensor picture = image.sample(middle, columns, rows, Colours::grey);
  const std::span<const uint8_t> grey = picture.values<uint8_t>();

  std::array<int64_t, 256> histogram{};
  for (const uint8_t level : grey) ++histogram[level];
  const auto level_at = [&](float share) {
    int level = 0;
    for (int64_t below = histogram[0]; below < share * grey.size() && level < 255;) below += histogram[++level];
    return level;
  };
  const int dark = level_at(0.02F), light = level_at(0.98F), between = (dark + light) / 2;
  const bool is_paper_light = level_at(0.5F) > between;

  has_ink_.resize(columns);
  int most_strokes = 1;
  for (int y = 0; y < rows; ++y) {
    int strokes = 0;
    bool was_ink = false;
    for (int x = 0; x < columns; ++x) {
      const bool is_ink = (grey[static_cast<size_t>(y) * columns + x] > between) != is_paper_light;
      if (is_ink) has_ink_[x] = true;
      strokes += is_ink && !was_ink;
      was_ink = is_ink;
    }
    most_strokes = std::max(most_strokes, strokes);
  }
  int printed = 0, gap = columns;
  for (const bool is_ink : has_ink_) {
    gap = is_ink ? 0 : gap + 1;
    printed += gap < columns_per_height / 4;
  }
  stroke_pitch_ = static_cast<float>(printed) / columns_per_height / most_strokes;
}

int Ink::column_at(float position) const {
  return std::clamp(rounded(position / column_width_), 0, static_cast<int>(has_ink_.size()));
}

Ink::Stretch Ink::widest_gap(float from, float to) const {
  Stretch widest = {(from + to) / 2, (from + to) / 2};
  for (int x = column_at(from), start = x, end = column_at(to); x < end; ++x) {
    if (has_ink_[x]) start = x + 1;
    const Stretch gap = {start * column_width_, (x + 1) * column_width_};
    if (gap.to - gap.from > widest.to - widest.from) widest = gap;
  }
  return widest;
}

float Ink::whole_gap(float from, float to) const {
  const int first = column_at(from), last = column_at(to);
  int start = first, widest = 0;
  while (start > 0 && !has_ink_[start - 1]) --start;
  for (int end = start; start < last; start = ++end) {
    while (end < std::ssize(has_ink_) && !has_ink_[end]) ++end;
    const bool lies_between = start + end >= 2 * first && start + end < 2 * last && (start > first || end < last);
    if (lies_between) widest = std::max(widest, end - start);
  }
  return widest * column_width_;
}

Ink::Stretch Ink::trimmed(float from, float to) const {
  int first = column_at(from), end = column_at(to);
  while (first < end && !has_ink_[first]) ++first;
  while (first < end && !has_ink_[end - 1]) --end;
  return first < end ? Stretch{first * column_width_, end * column_width_} : Stretch{from, to};
}

}  // namespace sampan::ocr
