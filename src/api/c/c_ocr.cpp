#include "sampan/c_ocr.h"

#include <algorithm>

#include "api/c/status.h"
#include "sampan/ocr.h"

struct SampanOcrReader {
  sampan::ocr::Reader reader;
};
struct SampanOcrPage {
  sampan::ocr::Page page;
  std::string text = page.text();
};

namespace sampan {
namespace {

SampanOcrNormalization normalization_to_c(const ocr::Normalization& input) {
  SampanOcrNormalization result = {.bgr = input.bgr};
  for (size_t i = 0; i < 3; ++i) {
    result.mean[i] = input.mean[i % input.mean.size()];
    result.deviation[i] = input.deviation[i % input.deviation.size()];
  }
  return result;
}

ocr::Normalization normalization_from_c(const SampanOcrNormalization& input) {
  return {{input.mean, input.mean + 3}, {input.deviation, input.deviation + 3}, input.bgr};
}

ocr::ReaderOptions reader_options(const SampanOcrOptions* given) {
  if (given == nullptr) return {};
  const auto path = [](const char* name) { return name != nullptr ? name : ""; };
  std::vector<std::string> labels;
  for (const char* const* label = given->layout_labels; label != nullptr && *label != nullptr; ++label)
    labels.emplace_back(*label);
  return {.device = non_null(given->device, "device"),
          .threads = given->threads,
          .accurate = given->accurate,
          .min_score = given->min_score,
          .det = {normalization_from_c(given->det_input), given->thresh, given->box_thresh, given->unclip_ratio},
          .rec = {.input = normalization_from_c(given->rec_input), .height = given->height, .keys = path(given->keys)},
          .layout = {.model = path(given->layout), .labels = labels},
          .table = {.model = path(given->table)}};
}

template <class Record>
Record with_box(Record record, const ocr::Box& box) {
  for (size_t i = 0; i < box.size(); ++i) {
    record.box[i][0] = box[i].x;
    record.box[i][1] = box[i].y;
  }
  return record;
}

template <class Piece>
SampanOcrText text_to_c(const Piece& piece, int row, size_t word_count) {
  return with_box(SampanOcrText{piece.text.c_str(), piece.score, {}, row, word_count}, piece.box);
}

}  // namespace
}  // namespace sampan

using namespace sampan;

SampanOcrOptions sampan_ocr_default_options() {
  static const ocr::ReaderOptions options;
  return {options.device.c_str(),
          options.threads,
          options.accurate,
          options.min_score,
          normalization_to_c(options.det.input),
          options.det.thresh,
          options.det.box_thresh,
          options.det.unclip_ratio,
          normalization_to_c(options.rec.input),
          options.rec.height};
}

SampanStatus sampan_ocr_reader_create(const char* det, const char* rec, const SampanOcrOptions* options,
                                      SampanOcrReader** reader) {
  return create(reader,
                [&] { return ocr::Reader(non_null(det, "det"), non_null(rec, "rec"), reader_options(options)); });
}

void sampan_ocr_reader_destroy(SampanOcrReader* reader) { delete reader; }

SampanStatus sampan_ocr_read(const SampanOcrReader* reader, const uint8_t* pixels, int width, int height, int channels,
                             int64_t row_step, const SampanRunOptions* options, SampanOcrPage** page) {
  return create(page, [&] {
    return non_null(reader, "reader")->reader.read({pixels, width, height, channels, row_step}, for_one_run(options));
  });
}

void sampan_ocr_page_destroy(SampanOcrPage* page) { delete page; }

const char* sampan_ocr_page_text(const SampanOcrPage* page) { return page != nullptr ? page->text.c_str() : ""; }

float sampan_ocr_page_angle(const SampanOcrPage* page) { return page != nullptr ? page->page.angle : 0; }

size_t sampan_ocr_page_line_count(const SampanOcrPage* page) { return page != nullptr ? page->page.lines.size() : 0; }

SampanStatus sampan_ocr_page_line(const SampanOcrPage* page, size_t line, SampanOcrText* text) {
  return as_status([&] {
    const ocr::Line& found = item_at(non_null(page, "page")->page.lines, line);
    *non_null(text, "text") = text_to_c(found, found.row, found.words.size());
  });
}

SampanStatus sampan_ocr_page_word(const SampanOcrPage* page, size_t line, size_t word, SampanOcrText* text) {
  return as_status([&] {
    const ocr::Line& found = item_at(non_null(page, "page")->page.lines, line);
    *non_null(text, "text") = text_to_c(item_at(found.words, word), found.row, 0);
  });
}

size_t sampan_ocr_page_block_count(const SampanOcrPage* page) { return page != nullptr ? page->page.blocks.size() : 0; }

SampanStatus sampan_ocr_page_block(const SampanOcrPage* page, size_t block, SampanOcrBlock* found) {
  return as_status([&] {
    const ocr::Block& b = item_at(non_null(page, "page")->page.blocks, block);
    *non_null(found, "found") = with_box(
        SampanOcrBlock{name_of(b.kind), b.text.c_str(), {}, b.first_line, b.line_count, b.cells.size()}, b.box);
  });
}

SampanStatus sampan_ocr_page_cell(const SampanOcrPage* page, size_t block, size_t cell, SampanOcrCell* found) {
  return as_status([&] {
    const ocr::Cell& c = item_at(item_at(non_null(page, "page")->page.blocks, block).cells, cell);
    *non_null(found, "found") =
        with_box(SampanOcrCell{c.text.c_str(), {}, c.row, c.column, c.row_span, c.column_span}, c.box);
  });
}
