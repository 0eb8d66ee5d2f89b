#include <gmock/gmock.h>

#include "ocr/order.h"
#include "ocr/regions.h"
#include "ocr/words.h"

namespace sampan::ocr {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

/// Capitals stand for the letters of a script that runs to the left.
const Symbol* symbol_for(char c) {
  static const std::vector<Symbol> symbols = [] {
    std::vector<Symbol> all;
    for (int code = 0; code < 128; ++code) {
      Kind kind = code == ' ' ? Kind::space : Kind::neutral;
      if (std::isdigit(code) != 0) kind = Kind::digit;
      if (std::isalpha(code) != 0) kind = std::isupper(code) != 0 ? Kind::right_to_left : Kind::left_to_right;
      all.push_back({std::string(1, static_cast<char>(code)), kind});
    }
    return all;
  }();
  return &symbols[c];
}

/// `shown` is in the order of the page, from the left.
Reading reading_at(float left, float top, const std::string& shown) {
  Reading reading = {Rect::of({left, top, left + 10.0F * shown.size(), top + 20})};
  for (const char c : shown) reading.glyphs.push_back({symbol_for(c), 5 + 10.0F * reading.glyphs.size(), 1, true});
  return reading;
}

std::string written(const std::string& shown) {
  const uint8_t paper = 255;
  const Reading reading = reading_at(0, 0, shown);
  return to_line(reading, Ink(Image({&paper, 1, 1, 1, 1}), reading.rect)).text;
}

TEST(OcrWords, ScriptsThatRunLeftComeOutAsTheyAreWritten) {
  EXPECT_EQ(written(" plain  words 12 "), "plain words 12");
  EXPECT_EQ(written(".FED CBA"), "ABC DEF.");
  EXPECT_EQ(written("FED 12.50 CBA"), "ABC 12.50 DEF");
  EXPECT_EQ(written("34 12 CBA"), "ABC 12 34");
  EXPECT_EQ(written("JIHG FED new york CBA"), "ABC new york DEF GHIJ");
  EXPECT_EQ(written("he wrote FED CBA today"), "he wrote ABC DEF today");
  EXPECT_EQ(written("(FED) CBA"), "ABC (DEF)");
}

std::vector<Row> order_of_grid(const std::string& left, const std::string& right) {
  std::vector<Reading> lines;
  for (const float top : {0, 25, 50}) {
    lines.push_back(reading_at(0, top, left));
    lines.push_back(reading_at(300, top, right));
  }
  return reading_order(lines, {1, 0});
}

TEST(OcrOrder, ProseIsReadDownAndTablesAcross) {
  const std::string prose = "a line of plain prose", leftward = "ESORP NIALP FO ENIL A";
  EXPECT_THAT(order_of_grid(prose, prose), ElementsAre(Row{0}, Row{2}, Row{4}, Row{1}, Row{3}, Row{5}));
  EXPECT_THAT(order_of_grid(leftward, leftward), ElementsAre(Row{1}, Row{3}, Row{5}, Row{0}, Row{2}, Row{4}));
  EXPECT_THAT(order_of_grid(prose, "12.50"), ElementsAre(Row{0, 1}, Row{2, 3}, Row{4, 5}));
  EXPECT_THAT(order_of_grid("12.50", leftward), ElementsAre(Row{1, 0}, Row{3, 2}, Row{5, 4}));
}

TEST(OcrGeometry, TheSmallestRectangleAroundATiltedOneIsItself) {
  const Rect tilted = {{50, 40}, {0.8F, 0.6F}, 60, 8};
  const Box corners = tilted.corners();
  const Rect found = enclose({corners[2], tilted.centre, corners[0], corners[3], corners[1]}).facing(tilted.along);
  EXPECT_NEAR(found.length, 60, 1e-3);
  EXPECT_NEAR(found.height, 8, 1e-3);
  EXPECT_NEAR(dot(found.along, tilted.along), 1, 1e-5);
  EXPECT_NEAR(share_inside(tilted.part(0, 30), found), 1, 1e-3);
}

struct PixelCount {
  size_t pixels = 0;

  void add(Run, std::span<const uint8_t> values) { pixels += values.size(); }
  void merge(const PixelCount& other) { pixels += other.pixels; }
};

TEST(OcrRegions, BranchesAndDiagonalsJoin) {
  std::vector<size_t> sizes;
  RegionScan<PixelCount> scan;
  for (const std::string_view row : {"#.#.#......#", "#.#.#.....#.", ".#.#........", "..........##", ""}) {
    std::vector<uint8_t> values;
    for (const char c : row) values.push_back(c == '#');
    scan.add_row(values, [&](const PixelCount& region) { sizes.push_back(region.pixels); });
  }
  EXPECT_THAT(sizes, UnorderedElementsAre(8, 2, 2));
}

}  // namespace
}  // namespace sampan::ocr
