// Reading a page with a PP-OCR detector and recogniser, and models for its layout. docs/ocr.md describes it.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "sampan/model.h"

namespace sampan::ocr {

/// A picture in the caller's memory, from its top left corner.
struct Pixels {
  const std::uint8_t* data = nullptr;
  int width = 0;
  int height = 0;
  int channels = 3;           ///< 3 for RGB, 1 for grey
  std::int64_t row_step = 0;  ///< in bytes; 0: width * channels
};

/// In pixels from the picture's top left corner.
struct Point {
  float x = 0;
  float y = 0;
};

/// Four corners, clockwise from the top left of the text as it stands when it is read.
using Box = std::array<Point, 4>;

struct Word {
  std::string text;  ///< UTF-8
  float score = 0;   ///< the mean probability of its characters
  Box box;
};

struct Line {
  std::string text;  ///< its words, with one space between them
  float score = 0;
  Box box;
  std::vector<Word> words;
  int row = 0;  ///< lines that are read across, such as the cells of an invoice's row, share this number
};

/// Rows and columns count from 0.
struct Cell {
  std::string text;
  Box box;
  int row = 0;
  int column = 0;
  int row_span = 1;
  int column_span = 1;
};

enum class BlockKind : std::uint8_t { paragraph, title, caption, header, footer, figure, table };

/// Such as "paragraph".
const char* name_of(BlockKind kind);

/// Each line of a page is in one block. Only a figure may have none.
struct Block {
  BlockKind kind = BlockKind::paragraph;
  std::string text;  ///< its lines run together; a table's or a figure's has a line of text for each row
  Box box;
  std::size_t first_line = 0;
  std::size_t line_count = 0;
  std::vector<Cell> cells = {};  ///< of a table, row by row
};

struct Page {
  int width = 0;
  int height = 0;
  float angle = 0;            ///< the direction in which most lines run, in degrees clockwise, from -180 to 180
  std::vector<Line> lines;    ///< in reading order
  std::vector<Block> blocks;  ///< likewise

  /// One line of text for each row.
  std::string text() const;
};

/// A model takes `(pixel / 255 - mean) / deviation`. Each has one number, or one for each channel in the model's order.
struct Normalization {
  std::vector<float> mean;
  std::vector<float> deviation;
  bool bgr = true;
};

/// What a detector's inference.yml says. The defaults suit every official one.
struct DetectorOptions {
  Normalization input = {{0.485F, 0.456F, 0.406F}, {0.229F, 0.224F, 0.225F}};
  float thresh = 0.3F;        ///< a pixel above this probability is in a line's core
  float box_thresh = 0.5F;    ///< a core counts if its mean probability reaches this
  float unclip_ratio = 1.5F;  ///< a core grows on every side by this times its area over its perimeter
};

/// What a recogniser's inference.yml says.
struct RecognizerOptions {
  Normalization input = {{0.5F}, {0.5F}};
  int height = 0;  ///< of a line, unless the model fixes it. 0: 48, or 32 for a model from before PP-OCRv3
  /// The characters of the classes that follow CTC's blank; one further class is the space. A model with another order
  /// lists every class, with "" for the blank. Empty: the model's metadata "character".
  std::vector<std::string> alphabet = {};
  /// A UTF-8 file with one character on each line, to be used instead of `alphabet`.
  std::filesystem::path keys = {};
};

/// A PicoDet or PP-DocLayout model, and what its inference.yml says.
struct LayoutOptions {
  std::filesystem::path model = {};  ///< empty: paragraphs and titles come from geometry
  Normalization input = {};          ///< without means: what its family usually takes
  int width = 0;                     ///< of its picture, unless the model fixes it
  int height = 0;
  float threshold = 0.5F;                ///< the least score of a region
  std::vector<std::string> labels = {};  ///< of its classes. Empty: the model's metadata "character"
};

/// A SLANet model, and what its inference.yml says. Without a layout model, it takes the whole picture for a table.
struct TableOptions {
  std::filesystem::path model = {};  ///< empty: a table's cells come from how its text lines up
  Normalization input = DetectorOptions().input;
  int side = 488;                        ///< of its picture
  std::vector<std::string> tokens = {};  ///< empty: the model's metadata "character", or else those of SLANet_plus
};

struct ReaderOptions {
  std::string device = "cpu";
  int threads = 0;         ///< for each page; 0: `default_threads()`
  bool accurate = false;   ///< read every line in full, and search the page at a larger scale
  float min_score = 0.5F;  ///< what scores less is taken for dirt or a drawing
  DetectorOptions det = {};
  RecognizerOptions rec = {};
  LayoutOptions layout = {};
  TableOptions table = {};
};

/// Immutable: any number of threads may read with it at once, and copies share everything. What it reads depends on the
/// page alone, never on the threads or on earlier pages.
class Reader {
 public:
  /// `det` and `rec` are what `Model::load` takes.
  Reader(const std::filesystem::path& det, const std::filesystem::path& rec, const ReaderOptions& options = {});

  /// Honours the `should_stop`, `deadline` and `threads` of `options`.
  Page read(const Pixels& picture, const RunOptions& options = {}) const;

  /// Frees the models' scratch memory, as `Model::trim` does.
  void trim() const;

 private:
  struct Stages;
  std::shared_ptr<const Stages> stages_;
};

}  // namespace sampan::ocr
