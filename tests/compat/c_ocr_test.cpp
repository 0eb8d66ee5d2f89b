#include "sampan/c_ocr.h"

#include <unistd.h>

#include <fstream>

#include <gmock/gmock.h>

#include "line_reader.h"
#include "sampan/ocr.h"

namespace {

/// The demo's models, and a page with "HELP" twice in block letters.
class COcr : public testing::Test {
 protected:
  static constexpr int width = 320, height = 80, row_step = 333;

  COcr() {
    const std::array<std::string_view, 7> rows = {
        "#...#.####.#....###.", "#...#.#....#....#..#", "#...#.#....#....#..#", "#####.###..#....###.",
        "#...#.#....#....#...", "#...#.#....#....#...", "#...#.####.####.#..."};
    for (int y = 0; y < 21; ++y) {
      for (int x = 0; x < 60; ++x)
        for (const int left : {40, 115}) pixels[(30 + y) * row_step + left + x] = rows[y / 3][x / 3] == '#' ? 0 : 255;
    }
    std::ofstream file(keys);
    for (char c = ' '; c <= '~'; ++c) file << c << '\n';
    file << '\n';  // the blank
    options.keys = keys.c_str();
    options.det_input = options.rec_input = {{1, 1, 1}, {-1, -1, -1}, false};
    options.thresh = 0.5F;
    options.unclip_ratio = 1;
  }
  ~COcr() override {
    sampan_ocr_page_destroy(page);
    sampan_ocr_reader_destroy(reader);
    std::remove(keys.c_str());
  }

  const std::string rec = line_reader::folder, det = rec + "/../../line_finder/model";
  const std::string keys = testing::TempDir() + "sampan-keys-" + std::to_string(getpid());
  std::vector<uint8_t> pixels = std::vector<uint8_t>(height * row_step, 255);
  SampanOcrOptions options = sampan_ocr_default_options();
  SampanOcrReader* reader = nullptr;
  SampanOcrPage* page = nullptr;
};

TEST_F(COcr, ReadsWhatTheCppApiReads) {
  ASSERT_EQ(sampan_ocr_reader_create(det.c_str(), rec.c_str(), &options, &reader), SAMPAN_OK) << sampan_last_error();
  ASSERT_EQ(sampan_ocr_read(reader, pixels.data(), width, height, 1, row_step, nullptr, &page), SAMPAN_OK);
  EXPECT_STREQ(sampan_ocr_page_text(page), "HELP HELP");

  const sampan::ocr::Normalization ink = {{1}, {-1}};
  const sampan::ocr::Reader same(
      det, rec, {.det = {.input = ink, .thresh = 0.5F, .unclip_ratio = 1}, .rec = {.input = ink, .keys = keys}});
  const sampan::ocr::Page wanted = same.read({pixels.data(), width, height, 1, row_step});
  ASSERT_EQ(sampan_ocr_page_line_count(page), wanted.lines.size());
  EXPECT_EQ(sampan_ocr_page_angle(page), wanted.angle);
  SampanOcrText text{};
  ASSERT_EQ(sampan_ocr_page_line(page, 0, &text), SAMPAN_OK);
  ASSERT_EQ(text.word_count, wanted.lines[0].words.size());
  ASSERT_EQ(sampan_ocr_page_word(page, 0, 0, &text), SAMPAN_OK);
  EXPECT_EQ(text.score, wanted.lines[0].words[0].score);
  EXPECT_NEAR(text.box[0][0], 40, 4);
  EXPECT_NEAR(text.box[2][0], 100, 4);
  EXPECT_EQ(sampan_ocr_page_word(page, 0, 9, &text), SAMPAN_INPUT_ERROR);

  SampanOcrBlock block{};
  ASSERT_EQ(sampan_ocr_page_block_count(page), 1);
  ASSERT_EQ(sampan_ocr_page_block(page, 0, &block), SAMPAN_OK);
  EXPECT_STREQ(block.kind, "paragraph");
  EXPECT_STREQ(block.text, "HELP HELP");
  EXPECT_EQ(block.line_count, wanted.lines.size());
  SampanOcrCell cell{};
  EXPECT_EQ(sampan_ocr_page_cell(page, 0, 0, &cell), SAMPAN_INPUT_ERROR);
}

TEST_F(COcr, BadArgumentsAreErrors) {
  EXPECT_EQ(sampan_ocr_reader_create(rec.c_str(), det.c_str(), &options, &reader), SAMPAN_MODEL_ERROR);
  EXPECT_THAT(sampan_last_error(), testing::HasSubstr("swapped"));
  EXPECT_EQ(sampan_ocr_read(reader, pixels.data(), width, height, 1, 0, nullptr, &page), SAMPAN_INPUT_ERROR);
  ASSERT_EQ(sampan_ocr_reader_create(det.c_str(), rec.c_str(), &options, &reader), SAMPAN_OK);
  EXPECT_EQ(sampan_ocr_read(reader, nullptr, width, height, 1, 0, nullptr, &page), SAMPAN_INPUT_ERROR);
  EXPECT_EQ(sampan_ocr_read(reader, pixels.data(), 0, height, 1, 0, nullptr, &page), SAMPAN_INPUT_ERROR);
  EXPECT_EQ(sampan_ocr_read(reader, pixels.data(), 9, 9, 2, 0, nullptr, &page), SAMPAN_INPUT_ERROR);
  EXPECT_EQ(sampan_ocr_read(reader, pixels.data(), 9, 9, 3, 26, nullptr, &page), SAMPAN_INPUT_ERROR);
  EXPECT_EQ(page, nullptr);
}

}  // namespace
