// Reading one line with a CTC network.
//
// The cost goes with the columns that the network sees. So a line is first skimmed: squeezed as far as its strokes
// allow, and in 8 bits. Each stretch where that leaves a doubt is read again in full, with a sure character on either
// side, which both readings must agree on. If they do not, the whole line is. Narrow type is stretched for that.
#pragma once

#include <optional>
#include <vector>

#include "ocr/ink.h"
#include "ocr/network.h"
#include "ocr/reading.h"

namespace sampan::ocr {

class Recognizer {
 public:
  Recognizer(const std::filesystem::path& path, const ReaderOptions& options);

  /// The first reading, which is enough to tell text from what is none, or is upside down.
  Reading skim(const Image& image, const Rect& line, const RunOptions& run) const;
  /// Settles what skimming left in doubt.
  Reading checked(const Image& image, Reading reading, const RunOptions& run) const;
  void trim() const;

 private:
  struct Pass {
    const Model& model;
    float squeeze;  ///< the share of its natural width at which the line is seen
  };

  Recognizer(const Network& network, const std::filesystem::path& path, const ReaderOptions& options);

  /// A stretch of any length, in overlapping pieces if it is long.
  std::vector<Glyph> read(const Image& image, const Rect& line, Ink::Stretch stretch, Pass pass,
                          const RunOptions& run) const;
  std::vector<Glyph> read_piece(const Image& image, const Rect& line, Ink::Stretch piece, Pass pass,
                                const RunOptions& run) const;

  std::string name_;
  /// None for a reader that takes no shortcut. It is compiled first, because `full_` drops the graph's plain weights.
  std::optional<Model> cheap_;
  Model full_;
  std::vector<Symbol> symbols_;
  Colours colours_;
  int rows_;
  int fixed_columns_;
  uint8_t padding_;  ///< the level that the network sees as 0
};

}  // namespace sampan::ocr
