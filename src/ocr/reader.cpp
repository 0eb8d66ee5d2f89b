// The stages of reading a page, in their order.
#include <numbers>

#include "ocr/blocks.h"
#include "ocr/direction.h"
#include "ocr/gutters.h"
#include "ocr/search.h"
#include "ocr/words.h"
#include "sampan/ocr.h"

namespace sampan::ocr {
namespace {

constexpr int longest_side = 1 << 20;  // up to which a float tells fractions of a pixel

Pixels checked(Pixels picture) {
  if (picture.channels != 1 && picture.channels != 3)
    throw InputError("a page has 1 or 3 channels, not " + std::to_string(picture.channels));
  if (std::min(picture.width, picture.height) < 1 || std::max(picture.width, picture.height) > longest_side) {
    throw InputError("a page's sides have from 1 to " + std::to_string(longest_side) + " pixels, not " +
                     std::to_string(picture.width) + " by " + std::to_string(picture.height));
  }
  if (picture.data == nullptr) throw InputError("the page's pixels are null");
  if (picture.row_step == 0) picture.row_step = picture.width * picture.channels;
  if (picture.row_step < picture.width * picture.channels)
    throw InputError("the page's row_step is shorter than a row");
  return picture;
}

int checked_threads(int threads, int otherwise) {
  if (threads < 0) throw InputError("threads must not be negative");
  return threads > 0 ? threads : otherwise;
}

/// From afar, a frame or a table's rules may pass for large print. Then it reads doubtfully, and holds real lines.
void drop_frames(std::vector<Reading>& lines) {
  constexpr float sure = 0.95F;
  std::vector<Rect> real;
  for (const Reading& line : lines)
    if (line.glyphs.size() >= 3 && line.score() >= sure) real.push_back(line.rect);
  std::erase_if(lines, [&](const Reading& line) {
    const auto is_held = [&](const Rect& r) {
      return 3 * r.height < line.rect.height && share_inside(r, line.rect) > 0.9F;
    };
    return line.score() < sure && std::ranges::any_of(real, is_held);
  });
}

/// Takes a page that was read from `area` of a picture back to that picture's coordinates.
void place(Page& page, const Rect& area, const Bounds& picture) {
  const Point origin = area.corners()[0];
  const auto place_box = [&](Box& box) {
    for (Point& corner : box) {
      const auto [x, y] = origin + area.along * corner.x + clockwise(area.along) * corner.y;
      corner = {std::clamp(x, 0.0F, picture.right), std::clamp(y, 0.0F, picture.bottom)};
    }
  };
  for (Line& line : page.lines) {
    place_box(line.box);
    for (Word& word : line.words) place_box(word.box);
  }
  for (Block& block : page.blocks) {
    place_box(block.box);
    for (Cell& cell : block.cells) place_box(cell.box);
  }
}

}  // namespace

struct Reader::Stages {
  Detector detector;
  Recognizer recognizer;
  Arranger arranger;
  int threads;
  bool accurate;
  float min_score;

  struct Survey {
    std::vector<Rect> lines;  ///< the longest first, so that the threads finish together
    Course course;
  };

  Survey survey(const Image& image, const Work& work) const {
    std::vector<Rect> lines = find_lines(detector, image, accurate, work);
    std::ranges::stable_sort(lines, std::greater(), [](const Rect& line) { return line.length / line.height; });
    Course course = find_course(recognizer, image, lines, work);
    return {std::move(lines), std::move(course)};
  }

  /// `area` says where `image` lies in the picture.
  Page read(const Image& image, const Survey& survey, const Rect& area, const Bounds& picture, const Work& work) const {
    std::vector<Reading> readings = read_lines(recognizer, image, survey.lines, survey.course, work);
    std::erase_if(readings, [&](const Reading& line) { return line.score() == 0 || line.score() < min_score; });
    drop_frames(readings);
    const Point direction = prevailing_direction(readings, survey.course.direction);
    readings = cut_at_gutters(std::move(readings), image, direction);
    std::erase_if(readings, [](const Reading& line) { return line.score() == 0; });
    std::vector<Line> lines(readings.size());
    work.share(lines.size(),
               [&](size_t i, const RunOptions&) { lines[i] = to_line(readings[i], Ink(image, readings[i].rect)); });

    const Point shown = area.along * direction.x + clockwise(area.along) * direction.y;
    Page page = {.width = rounded(picture.width()), .height = rounded(picture.height())};
    if (!lines.empty()) page.angle = std::atan2(shown.y, shown.x) * 180 / std::numbers::pi_v<float>;
    const Point upright = survey.course.is_vertical_script ? clockwise(direction) * -1 : direction;
    arranger.arrange(image, readings, std::move(lines), direction, upright, work, page);
    place(page, area, picture);
    return page;
  }
};

Reader::Reader(const std::filesystem::path& det, const std::filesystem::path& rec, const ReaderOptions& options) {
  const int threads = checked_threads(options.threads, default_threads());
  if (!(options.min_score >= 0 && options.min_score <= 1)) throw InputError("min_score must lie between 0 and 1");
  stages_ = std::make_shared<const Stages>(Stages{Detector(det, options), Recognizer(rec, options), Arranger(options),
                                                  threads, options.accurate, options.min_score});
}

Page Reader::read(const Pixels& picture, const RunOptions& options) const {
  const Work work(options, checked_threads(options.threads, stages_->threads));
  const Image image(checked(picture));
  const Stages::Survey survey = stages_->survey(image, work);
  const Rect whole = Rect::of(image.bounds()), area = whole.facing(survey.course.direction);
  if (area.along.x > 0 || survey.course.is_vertical_script)
    return stages_->read(image, survey, whole, image.bounds(), work);
  // The detector is at its best on upright text, and a page then reads the same whichever way it was scanned.
  const Image upright = image.turned(area.along);
  return stages_->read(upright, stages_->survey(upright, work), area, image.bounds(), work);
}

void Reader::trim() const {
  stages_->detector.trim();
  stages_->recognizer.trim();
  stages_->arranger.trim();
}

const char* name_of(BlockKind kind) {
  constexpr std::array names = {"paragraph", "title", "caption", "header", "footer", "figure", "table"};
  return names.at(static_cast<size_t>(kind));
}

std::string Page::text() const {
  std::string text;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (i > 0) text += lines[i].row == lines[i - 1].row ? ' ' : '\n';
    text += lines[i].text;
  }
  return text;
}

}  // namespace sampan::ocr
