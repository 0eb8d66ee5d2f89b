// Reading pages from C, under the conventions of c_api.h. sampan/ocr.h and docs/ocr.md say what everything means.
#ifndef SAMPAN_C_OCR_H
#define SAMPAN_C_OCR_H

#include "c_api.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// NOLINTBEGIN(modernize-use-using)

/// Immutable: any number of threads may read with it at once.
typedef struct SampanOcrReader SampanOcrReader;
/// What was read. It may outlive the reader.
typedef struct SampanOcrPage SampanOcrPage;

/// A model takes (pixel / 255 - mean) / deviation. One with a single channel takes the first of each.
typedef struct SampanOcrNormalization {
  float mean[3];
  float deviation[3];
  bool bgr;
} SampanOcrNormalization;

/// Start from `sampan_ocr_default_options`.
typedef struct SampanOcrOptions {
  const char* device;
  int threads;
  bool accurate;
  float min_score;
  SampanOcrNormalization det_input;
  float thresh;
  float box_thresh;
  float unclip_ratio;
  SampanOcrNormalization rec_input;
  int height;
  const char* keys;    ///< a file with the alphabet; null: the recogniser's metadata has it
  const char* layout;  ///< a model, or null; likewise the next
  const char* table;
  const char* const* layout_labels;  ///< of its classes, and then null; null: its metadata has them
} SampanOcrOptions;

/// A line or a word. Its text is UTF-8, and lasts as long as its page.
typedef struct SampanOcrText {
  const char* text;
  float score;
  float box[4][2];    ///< x and y of each corner
  int row;            ///< of the line
  size_t word_count;  ///< 0 for a word
} SampanOcrText;

typedef struct SampanOcrBlock {
  const char* kind;  ///< such as "paragraph"
  const char* text;
  float box[4][2];
  size_t first_line;
  size_t line_count;
  size_t cell_count;
} SampanOcrBlock;

typedef struct SampanOcrCell {
  const char* text;
  float box[4][2];
  int row;
  int column;
  int row_span;
  int column_span;
} SampanOcrCell;

// NOLINTEND(modernize-use-using)

SampanOcrOptions sampan_ocr_default_options(void);
/// `det` and `rec` are what `sampan_model_load` takes. `options` may be null.
SampanStatus sampan_ocr_reader_create(const char* det, const char* rec, const SampanOcrOptions* options,
                                      SampanOcrReader** reader);
void sampan_ocr_reader_destroy(SampanOcrReader* reader);

/// Reads RGB pixels, or grey ones if `channels` is 1. A `row_step` of 0 bytes is width * channels. `options` may be
/// null.
SampanStatus sampan_ocr_read(const SampanOcrReader* reader, const uint8_t* pixels, int width, int height, int channels,
                             int64_t row_step, const SampanRunOptions* options, SampanOcrPage** page);
void sampan_ocr_page_destroy(SampanOcrPage* page);

/// These four give "" or 0 for a null page.
const char* sampan_ocr_page_text(const SampanOcrPage* page);
float sampan_ocr_page_angle(const SampanOcrPage* page);
size_t sampan_ocr_page_line_count(const SampanOcrPage* page);
size_t sampan_ocr_page_block_count(const SampanOcrPage* page);
SampanStatus sampan_ocr_page_line(const SampanOcrPage* page, size_t line, SampanOcrText* text);
SampanStatus sampan_ocr_page_word(const SampanOcrPage* page, size_t line, size_t word, SampanOcrText* text);
SampanStatus sampan_ocr_page_block(const SampanOcrPage* page, size_t block, SampanOcrBlock* found);
SampanStatus sampan_ocr_page_cell(const SampanOcrPage* page, size_t block, size_t cell, SampanOcrCell* found);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif  // SAMPAN_C_OCR_H
