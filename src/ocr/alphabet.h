#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sampan/ocr.h"

namespace sampan::ocr {

/// What the layout of text needs to know of a character.
enum class Kind : std::uint8_t { blank, space, digit, left_to_right, right_to_left, ideograph, neutral };

/// One class of a recogniser.
struct Symbol {
  std::string text;
  Kind kind;
};

/// A symbol for each of the model's classes. Throws, saying what to do, if there is no alphabet or it does not fit.
std::vector<Symbol> find_alphabet(const RecognizerOptions& options, const Model& model, std::int64_t classes,
                                  const std::string& model_name);

}  // namespace sampan::ocr
