#include "ocr/direction.h"

#include <numbers>

namespace sampan::ocr {
namespace {

constexpr size_t voter_count = 4;
constexpr float reads_well = 0.9F;
constexpr float reads_fairly = 0.7F;
constexpr float clearly_better = 0.1F;  // by so much must a line score higher to stand against its page

/// The direction of a shorter rectangle says little: it may be one tall letter.
bool is_long(const Rect& rect) { return rect.length > 2 * rect.height; }

/// The axis along which most of the text lies, pointing right or down.
Point main_axis(std::span<const Rect> lines) {
  constexpr float pi = std::numbers::pi_v<float>;
  Point sum;  // of doubled angles, so that opposite directions agree
  for (const Rect& line : lines) {
    const auto [x, y] = line.along;
    if (is_long(line)) sum = sum + Point{x * x - y * y, 2 * x * y} * (line.length / line.height);
  }
  const float rough = std::atan2(sum.y, sum.x) / 2;
  std::vector<float> angles;
  for (const Rect& line : lines) {
    const Point along = line.facing({std::cos(rough), std::sin(rough)}).along;
    const float angle = rough + std::remainder(std::atan2(along.y, along.x) - rough, 2 * pi);
    if (is_long(line)) angles.insert(angles.end(), std::min(rounded(line.length / line.height), 40), angle);
  }
  if (angles.empty()) return {1, 0};
  const float angle = quantile(angles, 0.5F);
  // Slanted labels may outnumber the level lines of a chart, but a tilted page has no level lines.
  const auto is_level = [](float other) { return std::abs(other) < 0.03F; };
  if (std::abs(std::sin(2 * angle)) > 0.5F && 8 * std::ranges::count_if(angles, is_level) > std::ssize(angles))
    return {1, 0};
  return Point{std::cos(angle), std::sin(angle)} * (angle < -pi / 4 ? -1 : 1);
}

/// How a line most likely runs on a page of this direction.
Rect expected(const Rect& line, Point direction) {
  Rect rect = line.facing(direction);
  if (!is_long(line)) {
    rect.along = direction;
    return rect;
  }
  return rect.length > rect.height ? rect : rect.turned();
}

/// The mean score of some readings, of which the longer count for more.
float vote(std::span<const Reading> readings) {
  float sum = 0, weights = 0;
  for (const Reading& reading : readings) {
    const float weight = std::min(reading.rect.length / reading.rect.height, 10.0F);
    sum += weight * reading.score();
    weights += weight;
  }
  return weights > 0 ? sum / weights : 0;
}

Reading read_line(const Recognizer& recognizer, const Image& image, Reading skimmed, const RunOptions& run) {
  Reading best = recognizer.checked(image, std::move(skimmed), run);
  const Rect rect = best.rect;
  const float own_score = best.score();
  if (own_score >= reads_well) return best;
  const std::array others = {rect.reversed(), rect.turned(), rect.turned().reversed()};
  // An upright letter or figure, too, may be much higher than wide.
  for (const Rect& other : std::span(others).first(rect.length < 4 * rect.height ? 3 : 1)) {
    Reading reading = recognizer.skim(image, other, run);
    if (reading.score() < std::max(best.score(), reads_fairly)) continue;
    reading = recognizer.checked(image, std::move(reading), run);
    // A few characters often look like others when they are turned.
    const float lead = reading.glyphs.size() < 4 ? 3 * clearly_better : clearly_better;
    if (reading.score() > std::max({own_score + lead, best.score(), reads_fairly + lead / 2}))
      best = std::move(reading);
  }
  return best;
}

}  // namespace

Course find_course(const Recognizer& recognizer, const Image& image, std::span<const Rect> lines, const Work& work) {
  const auto skimmed = [&](Point direction) {
    Course course = {.direction = direction, .skimmed = std::vector<Reading>(std::min(lines.size(), voter_count))};
    work.share(course.skimmed.size(), [&](size_t i, const RunOptions& run) {
      course.skimmed[i] = recognizer.skim(image, expected(lines[i], direction), run);
    });
    return course;
  };
  Course course = skimmed(main_axis(lines));
  if (vote(course.skimmed) < 0.97F) {
    Course opposite = skimmed(course.direction * -1);
    if (vote(opposite.skimmed) > vote(course.skimmed) + 0.02F) course = std::move(opposite);
  }
  if (vote(course.skimmed) < 0.5F) return {};  // the voters were no text
  int balance = 0;
  for (const Reading& reading : course.skimmed) {
    for (const Glyph& glyph : reading.glyphs) balance += glyph.symbol->kind == Kind::ideograph ? 1 : -1;
  }
  course.is_vertical_script = balance > 0 && course.direction.y > std::abs(course.direction.x);
  return course;
}

Point prevailing_direction(std::span<const Reading> readings, Point direction) {
  const auto support = [&](Point candidate) {
    size_t glyphs = 0;
    for (const Reading& line : readings) glyphs += dot(line.rect.along, candidate) > 0.9F ? line.glyphs.size() : 0;
    return glyphs;
  };
  const Point best = std::ranges::max({direction * -1, clockwise(direction), clockwise(direction) * -1}, {}, support);
  return support(best) > 2 * support(direction) ? best : direction;
}

std::vector<Reading> read_lines(const Recognizer& recognizer, const Image& image, std::span<const Rect> lines,
                                const Course& course, const Work& work) {
  std::vector<Reading> readings(lines.size());
  work.share(lines.size(), [&](size_t i, const RunOptions& run) {
    const bool has_voted = i < course.skimmed.size();
    Reading first = has_voted ? course.skimmed[i] : recognizer.skim(image, expected(lines[i], course.direction), run);
    readings[i] = read_line(recognizer, image, std::move(first), run);
  });
  return readings;
}

}  // namespace sampan::ocr
