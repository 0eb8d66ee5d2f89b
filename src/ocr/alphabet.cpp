#include "ocr/alphabet.h"

#include <algorithm>
#include <bit>
#include <fstream>
#include <optional>

#include "ocr/network.h"

namespace sampan::ocr {
namespace {

/// Nothing if the text does not start with UTF-8.
std::optional<char32_t> first_code_point(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  const size_t length = std::countl_one(lead);
  if (length == 0) return lead;
  if (length == 1 || length > 4 || length > text.size()) return std::nullopt;
  char32_t code = lead & 0x7F >> length;
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return std::nullopt;
    code = code << 6 | (next & 0x3F);
  }
  return code;
}

Kind kind_of(char32_t code) {
  struct Block {
    char32_t first, last;
    Kind kind;
  };
  using enum Kind;
  // The first that holds the character counts. Kana and full-width forms are set like ideographs.
  static constexpr Block blocks[] = {{'0', '9', digit},
                                     {'A', 'Z', left_to_right},
                                     {'a', 'z', left_to_right},
                                     {0x00, 0x20, space},
                                     {0xA0, 0xA0, space},
                                     {0x21, 0xBF, neutral},
                                     {0x660, 0x66C, digit},
                                     {0x6F0, 0x6F9, digit},
                                     {0x590, 0x8FF, right_to_left},
                                     {0x3000, 0x3000, space},
                                     {0x2000, 0x2BFF, neutral},
                                     {0x2E80, 0x9FFF, ideograph},
                                     {0xF900, 0xFAFF, ideograph},
                                     {0xFB1D, 0xFDFF, right_to_left},
                                     {0xFE70, 0xFEFC, right_to_left},
                                     {0xFE30, 0xFFEF, ideograph},
                                     {0x20000, 0x3FFFF, ideograph}};
  const auto* block = std::ranges::find_if(blocks, [&](const Block& b) { return code >= b.first && code <= b.last; });
  return block != std::end(blocks) ? block->kind : left_to_right;
}

std::vector<std::string> characters(const RecognizerOptions& options, const Model& model, const std::string& name) {
  if (!options.keys.empty()) {
    std::error_code error;
    std::ifstream file(options.keys, std::ios::binary);
    if (!file || std::filesystem::is_directory(options.keys, error))
      throw InputError("cannot read the keys in \"" + options.keys.string() + '"');
    return lines_of(std::move(file));
  }
  if (!options.alphabet.empty()) return options.alphabet;
  if (std::vector<std::string> listed = listed_in_metadata(model); !listed.empty()) return listed;
  throw ModelError(name + " comes with no alphabet: give keys, a file with one character on each line, or put the " +
                   "model's inference.yml beside it");
}

}  // namespace

std::vector<Symbol> find_alphabet(const RecognizerOptions& options, const Model& model, int64_t classes,
                                  const std::string& model_name) {
  std::vector<std::string> texts = characters(options, model, model_name);
  const int64_t count = std::ssize(texts);
  if (count != classes || std::ranges::count(texts, "") != 1) {
    if (count != classes - 1 && count != classes - 2) {
      throw ModelError(model_name + " has " + std::to_string(classes) + " classes, and so needs an alphabet of " +
                       std::to_string(classes - 2) + " characters, not " + std::to_string(count) +
                       "; give as keys the dictionary that it was trained with");
    }
    texts.insert(texts.begin(), "");
    texts.resize(classes, " ");
  }
  std::vector<Symbol> symbols;
  for (const std::string& text : texts) {
    const std::optional<char32_t> code = text.empty() ? 0 : first_code_point(text);
    if (!code) throw ModelError(model_name + ": its alphabet is not in UTF-8; convert the keys to that");
    symbols.push_back({text, text.empty() ? Kind::blank : kind_of(*code)});
  }
  return symbols;
}

}  // namespace sampan::ocr
