#include "ocr/marks.h"

#include "ocr/regions.h"

namespace sampan::ocr {
namespace {

constexpr float smallest_mark = 5;   // the outline of a small letter in type of 8 pixels
constexpr float speck_weight = 3;    // in letters
constexpr float joined_letters = 6;  // the most that one outline counts for; those of small print run together
constexpr int faintest_edge = 24;

struct Outline {
  Bounds bounds;
  float runs = 0;
  uint8_t contrast = 0;

  void add(Run run, std::span<const uint8_t> steps) {
    const Bounds own = {float(run.begin), float(run.y), float(run.end), float(run.y + 1)};
    merge({own, 1, std::ranges::max(steps)});
  }
  void merge(const Outline& other) {
    bounds = bounds | other.bounds;
    runs += other.runs;
    contrast = std::max(contrast, other.contrast);
  }
};

uint8_t difference(uint8_t a, uint8_t b) { return std::max(a, b) - std::min(a, b); }

/// The step between neighbours that the picture's noise hardly reaches.
uint8_t edge_threshold(const Pixels& pixels) {
  std::vector<float> steps = {0};
  const int bytes = (pixels.width - 1) * pixels.channels;
  for (int y = 0; y < pixels.height; y += 1 + pixels.height / 64) {
    const uint8_t* row = pixels.data + y * pixels.row_step;
    for (int i = 0; i < bytes; i += 1 + bytes / 64) steps.push_back(difference(row[i], row[i + pixels.channels]));
  }
  return std::clamp(rounded(6 * quantile(steps, 0.5F)), faintest_edge, 96);
}

/// For each pixel of a row, the larger of its steps to the right and down, or 0 if that is below the threshold.
void find_edges(const Pixels& pixels, int y, uint8_t threshold, std::vector<uint8_t>& edges) {
  const uint8_t* row = pixels.data + y * pixels.row_step;
  const uint8_t* right = row + pixels.channels;
  const uint8_t* below = y + 1 < pixels.height ? row + pixels.row_step : row;
  const int width = pixels.width - 1, bytes = width * pixels.channels;
  edges.resize(bytes);
  uint8_t* out = edges.data();
#pragma omp simd
  for (int i = 0; i < bytes; ++i) {
    const uint8_t step = std::max(difference(row[i], right[i]), difference(row[i], below[i]));
    out[i] = step >= threshold ? step : 0;
  }
  if (pixels.channels == 3) {
    for (int x = 0; x < width; ++x) out[x] = std::max(out[3 * x], std::max(out[3 * x + 1], out[3 * x + 2]));
  }
  edges.resize(width);
}

/// Sums over squares of the page.
class Tally {
 public:
  explicit Tally(const Pixels& pixels)
      : columns_(pixels.width / side + 3), sums_(columns_ * (pixels.height / side + 3)) {}

  void add(Point at, float amount) { sums_[index(at)] += amount; }
  float around(Point at) const {
    float sum = 0;
    for (const int64_t row : {index(at) - columns_, index(at), index(at) + columns_})
      sum += sums_[row - 1] + sums_[row] + sums_[row + 1];
    return sum;
  }

 private:
  static constexpr int side = 32;

  int64_t index(Point at) const { return (int64_t(at.y) / side + 1) * columns_ + int64_t(at.x) / side + 1; }

  int64_t columns_;
  std::vector<float> sums_;
};

}  // namespace

std::vector<Mark> find_marks(const Pixels& pixels) {
  std::vector<Mark> marks;
  // Among print, letters outweigh specks; in a photograph or a halftone, specks outweigh all else. The weight is the
  // contrast squared, so that JPEG's faint ripples around letters count for little.
  Tally balance(pixels);
  const auto judge = [&](const Outline& outline) {
    const float width = outline.bounds.width(), height = outline.bounds.height();
    const float weight = static_cast<float>(outline.contrast) * outline.contrast;
    const float spacing = width * height / outline.runs;  // of its strokes, which tells of small lines that touch
    const float size = std::min(height < 2 * width ? height : width, 4 * spacing);
    if (std::max(width, height) < smallest_mark + 1)
      return balance.add(outline.bounds.centre(), -speck_weight * weight);
    const bool is_dot = size < 2 * smallest_mark && std::abs(width - height) <= 1;
    const bool is_rule = spacing > 4 * size || height > 30 * width;
    if (size < smallest_mark || is_dot || is_rule) return;
    balance.add(outline.bounds.centre(), weight * std::clamp(width / size, 1.0F, joined_letters));
    marks.push_back({outline.bounds, size});
  };

  const uint8_t threshold = edge_threshold(pixels);
  RegionScan<Outline> scan;
  std::vector<uint8_t> edges;
  for (int y = 0; y < pixels.height; ++y) {
    find_edges(pixels, y, threshold, edges);
    scan.add_row(edges, judge);
  }
  scan.add_row({}, judge);

  std::erase_if(marks, [&](const Mark& mark) { return balance.around(mark.bounds.centre()) < 0; });
  std::ranges::stable_sort(marks, {}, [](const Mark& mark) { return mark.bounds.centre().y; });
  return marks;
}

}  // namespace sampan::ocr
