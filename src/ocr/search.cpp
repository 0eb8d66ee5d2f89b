#include "ocr/search.h"

#include <span>

#include "ocr/marks.h"
#include "ocr/regions.h"

namespace sampan::ocr {
namespace {

// Sizes in the pixels that the detector sees.
constexpr float wanted_mark = 10.0F;
constexpr float accurate_mark = 15.0F;
constexpr float visible_mark = 6.5F;
constexpr float visible_line = 11.0F;
constexpr float wanted_line = 32.0F;
constexpr float oversized_line = 72.0F;  // which the detector may break up, above all where two tiles meet
constexpr float cell_side = 16;

constexpr float largest_scale = 2.5F;
constexpr float most_survey_pixels = 3e6F;
constexpr float cheap_survey_pixels = 2e5F;
constexpr float lowest_line = 6;          // in the page's pixels, with its margins; no print is legible below it
constexpr float smallest_lone_mark = 10;  // in the page's pixels; a smaller one by itself is dust

float usual_size(std::span<const Mark> marks, float share) {
  std::vector<float> sizes;
  for (const Mark& mark : marks) sizes.push_back(mark.size);
  return quantile(sizes, share);
}

float survey_scale(const Bounds& page, std::span<const Mark> marks, float wanted) {
  const float largest = std::min(largest_scale, std::sqrt(most_survey_pixels / page.area()));
  if (marks.empty()) return std::min(largest, 1.0F);
  // Print that is too faint or blurred to leave marks is still seen at a modest scale.
  const float smallest = std::max(std::min(0.4F, 640 / std::max(page.width(), page.height())),
                                  std::min(1.25F, std::sqrt(cheap_survey_pixels / page.area())));
  return std::min(std::max(wanted / usual_size(marks, 0.5F), smallest), largest);
}

/// Squares of the page, of which some are to be searched.
class Cells {
 public:
  Cells(const Bounds& page, float scale)
      : side_(cell_side / scale), columns_(rounded_up(page.width() / side_)), rows_(rounded_up(page.height() / side_)) {
    weights_.resize(static_cast<size_t>(columns_) * rows_);
  }

  /// A group of cells is searched if its weights add up to 2.
  void want(const Bounds& area, int weight) {
    const auto cell = [&](float at, int count) { return std::clamp(static_cast<int>(at / side_), 0, count - 1); };
    for (int y = cell(area.top, rows_); y <= cell(area.bottom, rows_); ++y) {
      for (int x = cell(area.left, columns_); x <= cell(area.right, columns_); ++x) {
        uint8_t& sum = weights_[static_cast<size_t>(y) * columns_ + x];
        sum = std::min(2, sum + weight);
      }
    }
  }

  void want_all_but_blanks(const Image& image) {
    constexpr int samples = 8, faintest = 10;  // along a cell's side; of a difference in colour
    const int64_t width = columns_ * samples + 1, height = rows_ * samples + 1;  // cells overlap, so no edge is missed
    const Rect area = Rect::of({0, 0, width * side_ / samples, height * side_ / samples});
    const Tensor small = image.sample(area, width, height, Colours::rgb);
    const uint8_t* pixels = small.values<uint8_t>().data();
    const auto is_blank = [&](const uint8_t* first) {
      for (int y = 0; y <= samples; ++y) {
        for (int i = 0; i < 3 * (samples + 1); ++i)
          if (std::abs(first[3 * y * width + i] - first[i % 3]) >= faintest) return false;
      }
      return true;
    };
    for (int64_t y = 0; y < rows_; ++y) {
      for (int64_t x = 0; x < columns_; ++x)
        weights_[y * columns_ + x] = is_blank(pixels + 3 * samples * (y * width + x)) ? 0 : 2;
    }
  }

  /// Rectangles around the wanted cells, with a margin. None overlap, so no line is cut or found twice.
  std::vector<Bounds> windows() const {
    std::vector<Bounds> found;
    const auto finish = [&](const Group& group) {
      if (group.weight < 2) return;
      const auto [left, top, right, bottom] = group.cells.grown(0.75F, 0.75F);
      add_window(found, {left * side_, top * side_, right * side_, bottom * side_});
    };
    RegionScan<Group> scan;
    for (size_t y = 0; y < rows_; ++y) scan.add_row(std::span(weights_).subspan(y * columns_, columns_), finish);
    scan.add_row({}, finish);
    return found;
  }

 private:
  struct Group {
    Bounds cells;
    int weight = 0;

    void add(Run run, std::span<const uint8_t> weights) {
      merge({{float(run.begin), float(run.y), float(run.end), float(run.y + 1)}, std::ranges::max(weights)});
    }
    void merge(const Group& other) {
      cells = cells | other.cells;
      weight = std::max(weight, other.weight);
    }
  };

  /// Joins windows that overlap, or that cost little more as one.
  static void add_window(std::vector<Bounds>& windows, Bounds window) {
    const auto joins = [&](const Bounds& other) {
      return (window & other).area() > 0 || (window | other).area() < 1.3F * (window.area() + other.area());
    };
    for (auto other = windows.begin(); (other = std::ranges::find_if(windows, joins)) != windows.end();) {
      window = window | *other;
      windows.erase(other);
    }
    windows.push_back(window);
  }

  float side_;
  int columns_, rows_;
  std::vector<uint8_t> weights_;
};

class Search {
 public:
  Search(const Detector& detector, const Image& image, const Work& work)
      : detector_(detector), image_(image), work_(work), marks_(find_marks(image.pixels())) {}

  std::vector<Rect> run(float wanted) {
    float scale = survey_scale(image_.bounds(), marks_, wanted);
    Cells survey(image_.bounds(), scale);
    survey.want_all_but_blanks(image_);
    look(survey, scale);
    step_back(scale);

    while (scale < largest_scale && !(marks_.empty() && doubtful_.empty())) {
      const float suited = marks_.empty() ? 0 : wanted / usual_size(marks_, 0.5F);
      scale = std::min(std::max(suited, 1.5F * scale), largest_scale);
      Cells closer(image_.bounds(), scale);
      for (const Rect& line : doubtful_) closer.want(line.bounds(), 2);
      for (const Mark& mark : marks_) {
        const bool is_enough = mark.size >= smallest_lone_mark || mark.bounds.width() > 2 * mark.size;
        closer.want(mark.bounds.grown(mark.size, mark.size / 2), is_enough ? 2 : 1);
      }
      look(closer, scale);
    }
    for (const std::vector<Rect>* lines : {&doubtful_, &unconfirmed_})
      sure_.insert(sure_.end(), lines->begin(), lines->end());
    std::erase_if(sure_, [](const Rect& line) { return line.height < lowest_line; });
    return sure_;
  }

 private:
  static bool overlaps(const Rect& line, std::span<const Rect> others) {
    return std::ranges::any_of(others, [&](const Rect& other) {
      return share_inside(line, other) > 0.5F || share_inside(other, line) > 0.5F;
    });
  }

  std::vector<Rect> detect(const Cells& cells, float scale) const {
    constexpr float small_window = 60'000;  // which one thread does as well as several
    std::vector<Bounds> windows = cells.windows();
    const auto is_small = [&](const Bounds& window) { return window.area() * scale * scale < small_window; };
    const size_t small_count = std::ranges::stable_partition(windows, is_small).begin() - windows.begin();
    std::vector<std::vector<Rect>> found(windows.size());
    const auto find = [&](size_t i, const RunOptions& run) {
      found[i] = detector_.find(image_, windows[i], scale, run);
    };
    work_.share(small_count, find);
    for (size_t i = small_count; i < windows.size(); ++i) find(i, work_.whole());

    std::vector<Rect> lines;
    for (size_t i = 0; i < windows.size(); ++i) {
      // The detector sees a little more than a window, and so perhaps a sliver of its neighbour's line.
      const Rect window = Rect::of(windows[i]);
      std::ranges::copy_if(found[i], std::back_inserter(lines),
                           [&](const Rect& r) { return window.contains(r.centre); });
    }
    return lines;
  }

  /// Sorts what the detector finds into sure and doubtful lines, and leaves only the marks that need a closer look.
  void look(const Cells& cells, float scale) {
    std::vector<Rect> found = detect(cells, scale);
    std::erase_if(found, [&](const Rect& line) { return overlaps(line, sure_); });
    unconfirmed_.insert(unconfirmed_.end(), doubtful_.begin(), doubtful_.end());
    doubtful_.clear();
    std::erase_if(unconfirmed_, [&](const Rect& line) { return overlaps(line, found); });

    std::vector<bool> is_explained(marks_.size());
    for (const Rect& line : found) {
      const std::vector<size_t> inside = marks_in(line);
      std::vector<float> sizes;
      for (const size_t i : inside) sizes.push_back(marks_[i].size);
      // A few lines of small print may pass for one of larger print.
      if (line.height * scale < visible_line || (!sizes.empty() && quantile(sizes, 0.8F) * scale < visible_mark)) {
        doubtful_.push_back(line);
        continue;
      }
      sure_.push_back(line);
      for (const size_t i : inside) is_explained[i] = true;
    }
    std::vector<Mark> left;
    for (size_t i = 0; i < marks_.size(); ++i) {
      if (is_explained[i]) continue;
      if (marks_[i].size * scale < visible_mark) left.push_back(marks_[i]);
      if (marks_[i].size * scale > oversized_line) large_marks_.push_back(marks_[i]);
    }
    marks_ = std::move(left);
  }

  /// Looks from further away at what was too large for `scale`.
  void step_back(float scale) {
    const auto is_oversized = [&](const Rect& line) { return line.height * scale > oversized_line; };
    std::vector<Mark> large = std::move(large_marks_);
    for (const Rect& line : sure_)
      if (is_oversized(line)) large.push_back({line.bounds(), line.height});
    if (large.empty()) return;
    const float further = wanted_line / usual_size(large, 0.5F);
    Cells cells(image_.bounds(), further);
    for (const Mark& mark : large) cells.want(mark.bounds.grown(mark.size, mark.size), 2);
    for (const Rect& line : detect(cells, further)) {
      const auto is_piece = [&](const Rect& other) {
        return other.height > 0.6F * line.height && share_inside(other, line) > 0.5F;
      };
      float covered = 0;  // by smaller print, which from afar may pass for one line
      for (const Rect& other : sure_) covered += is_piece(other) ? 0 : share_inside(line, other);
      const auto is_the_same = [&](const Rect& other) {
        return !is_piece(other) && other.length > line.length / 2 && share_inside(other, line) > 0.9F;
      };
      if (line.height * scale < 0.75F * oversized_line || covered > 0.3F || std::ranges::any_of(sure_, is_the_same))
        continue;
      std::erase_if(sure_, is_piece);
      sure_.push_back(line);
    }
  }

  std::vector<size_t> marks_in(Rect line) const {
    line.length += line.height;  // a box may end just short of a comma or a quotation mark
    const Bounds bounds = line.bounds();
    const auto y = [](const Mark& mark) { return mark.bounds.centre().y; };
    std::vector<size_t> inside;
    auto mark = std::ranges::lower_bound(marks_, bounds.top, {}, y);
    for (; mark != marks_.end() && y(*mark) <= bounds.bottom; ++mark)
      if (line.contains(mark->bounds.centre())) inside.push_back(mark - marks_.begin());
    return inside;
  }

  const Detector& detector_;
  const Image& image_;
  const Work& work_;
  std::vector<Mark> marks_;
  std::vector<Mark> large_marks_;  ///< in no line
  std::vector<Rect> sure_;
  std::vector<Rect> doubtful_;     ///< too small at the latest scale
  std::vector<Rect> unconfirmed_;  ///< doubtful, and not found again: their reading will tell
};

}  // namespace

std::vector<Rect> find_lines(const Detector& detector, const Image& image, bool accurate, const Work& work) {
  return Search(detector, image, work).run(accurate ? accurate_mark : wanted_mark);
}

}  // namespace sampan::ocr
