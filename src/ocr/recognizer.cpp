#include "ocr/recognizer.h"

#include <cstring>

namespace sampan::ocr {
namespace {

// Lengths are in heights of the line.
constexpr float longest_piece = 50;  // attention costs the square of it, and the networks never saw longer
constexpr float piece_overlap = 6;
constexpr float anchor_context = 0.8F;
constexpr float anchor_drift = 0.35F;
constexpr float skimmed_pitch = 0.21F;  // from stroke to stroke
constexpr float least_advance = 0.32F;  // from glyph to glyph: two steps of the network, so that a blank fits between

constexpr float tightest_squeeze = 0.55F;
constexpr float widest_stretch = 1.6F;
constexpr float sure_probability = 0.9F;
constexpr float sure_beside_glyph = 0.6F;  // a blank there mostly loses its share to that same glyph
constexpr int column_unit = 8;

bool is_sure_blank(std::span<const float> steps, bool follows_glyph, bool precedes_glyph) {
  for (size_t i = 0; i < steps.size(); ++i) {
    const bool is_beside = (i == 0 && follows_glyph) || (i + 1 == steps.size() && precedes_glyph);
    if (steps[i] < (is_beside ? sure_beside_glyph : sure_probability)) return false;
  }
  return true;
}

/// Greedy CTC decoding. `piece` is what the steps cover.
std::vector<Glyph> decode(std::span<const int64_t> classes, std::span<const float> probabilities,
                          std::span<const Symbol> symbols, Ink::Stretch piece) {
  const float step_length = (piece.to - piece.from) / static_cast<float>(classes.size());
  std::vector<Glyph> glyphs;
  bool is_clear = true;  // nothing may have been missed since the latest glyph
  for (size_t first = 0, end = 0; first < classes.size(); first = end) {
    while (end < classes.size() && classes[end] == classes[first]) ++end;
    const std::span<const float> steps = probabilities.subspan(first, end - first);
    const Symbol& symbol = symbols[classes[first]];
    const bool follows_digit = first > 0 && symbols[classes[first - 1]].kind == Kind::digit;
    if (symbol.kind == Kind::blank) {
      // The blank between two like characters is all that keeps them apart.
      const bool parts_twins = first > 0 && end < classes.size() && classes[first - 1] == classes[end];
      const bool is_lenient = !follows_digit && !(parts_twins && steps.size() == 1);
      is_clear = is_sure_blank(steps, is_lenient && first > 0, is_lenient && end < classes.size());
      if (end == classes.size() && !glyphs.empty()) glyphs.back().is_sure &= is_clear;
    } else {
      // No context restores a figure, so one with no room for a blank may hide a twin or a point.
      const bool is_crowded = symbol.kind == Kind::digit && follows_digit;
      const float score = std::ranges::max(steps), position = piece.from + (first + end) * step_length / 2;
      glyphs.push_back({&symbol, position, score, is_clear && !is_crowded && score >= sure_probability});
      is_clear = true;
    }
  }
  return glyphs;
}

/// Whether another reading of the same line can be matched to this one at a glyph.
bool is_anchor(std::span<const Glyph> glyphs, size_t index) {
  if (!glyphs[index].is_sure || glyphs[index].is_space()) return false;
  for (size_t i = index - std::min<size_t>(index, 2); i < std::min(index + 3, glyphs.size()); ++i)
    if (i != index && glyphs[i].symbol == glyphs[index].symbol) return false;
  return true;
}

std::span<const Glyph>::iterator find_twin(std::span<const Glyph> glyphs, const Glyph& anchor, float height) {
  return std::ranges::find_if(glyphs, [&](const Glyph& glyph) {
    return glyph.symbol == anchor.symbol && std::abs(glyph.position - anchor.position) < anchor_drift * height;
  });
}

/// Continues a reading with one that overlaps it around `middle`.
void continue_with(std::vector<Glyph>& glyphs, std::span<const Glyph> next, float middle, float reach, float height) {
  for (ptrdiff_t i = std::ssize(glyphs) - 1; i >= 0 && glyphs[i].position > middle - reach; --i) {
    if (glyphs[i].position > middle + reach || !is_anchor(glyphs, i)) continue;
    const auto twin = find_twin(next, glyphs[i], height);
    if (twin == next.end()) continue;
    glyphs.resize(i);
    glyphs.insert(glyphs.end(), twin, next.end());
    return;
  }
  // Without an anchor, the cut goes halfway between two glyphs, where a drift does least harm.
  const auto after = std::ranges::upper_bound(glyphs, middle, {}, &Glyph::position);
  if (after != glyphs.begin() && after != glyphs.end())
    middle = std::clamp((after[-1].position + after->position) / 2, middle - reach, middle + reach);
  glyphs.erase(after, glyphs.end());
  glyphs.insert(glyphs.end(), std::ranges::upper_bound(next, middle, {}, &Glyph::position), next.end());
}

/// The glyphs from `begin` up to `end` are to be read again. An anchor or the line's end lies on either side.
struct Doubt {
  size_t begin, end;
  Ink::Stretch stretch;
};

std::vector<Doubt> find_doubts(const Reading& reading) {
  const std::span<const Glyph> glyphs = reading.glyphs;
  const float context = anchor_context * reading.rect.height, length = reading.rect.length;
  std::vector<Doubt> doubts;
  for (size_t i = 0; i < glyphs.size(); ++i) {
    if (glyphs[i].is_sure) continue;
    size_t begin = i - std::min<size_t>(i, 1), end = std::min(i + 2, glyphs.size());
    while (begin > 0 && !is_anchor(glyphs, begin - 1)) --begin;
    while (end < glyphs.size() && !is_anchor(glyphs, end)) ++end;
    const float from = begin > 0 ? std::max(glyphs[begin - 1].position - context, 0.0F) : 0;
    const float to = end < glyphs.size() ? std::min(glyphs[end].position + context, length) : length;
    if (doubts.empty() || from > doubts.back().stretch.to) doubts.push_back({begin, end, {from, to}});
    doubts.back().end = end;
    doubts.back().stretch.to = to;
  }
  return doubts;
}

/// Replaces the doubtful glyphs by those that `patch` has between the same anchors. False if it lacks one of those.
bool mend(Reading& reading, const Doubt& doubt, std::span<const Glyph> patch) {
  std::vector<Glyph>& glyphs = reading.glyphs;
  if (doubt.begin > 0) {
    const auto twin = find_twin(patch, glyphs[doubt.begin - 1], reading.rect.height);
    if (twin == patch.end()) return false;
    patch = {twin + 1, patch.end()};
  }
  if (doubt.end < glyphs.size()) {
    const auto twin = find_twin(patch, glyphs[doubt.end], reading.rect.height);
    if (twin == patch.end()) return false;
    patch = {patch.begin(), twin};
  }
  glyphs.insert(glyphs.erase(glyphs.begin() + doubt.begin, glyphs.begin() + doubt.end), patch.begin(), patch.end());
  return true;
}

Tensor padded(const Tensor& picture, int64_t columns, uint8_t level) {
  const Shape& shape = picture.shape();
  if (shape[2] == columns) return picture;
  Tensor wider(DType::uint8, {1, shape[1], columns, shape[3]});
  std::ranges::fill(wider.values<uint8_t>(), level);
  for (int64_t y = 0; y < shape[1]; ++y)
    std::memcpy(wider.bytes() + y * columns * shape[3], picture.bytes() + y * shape[2] * shape[3], shape[2] * shape[3]);
  return wider;
}

LoadOptions with_argmax(LoadOptions options) {
  options.argmax = {{}};
  return options;
}

Model in_8_bits(const Network& network) {
  LoadOptions options = with_argmax(network.options);
  options.precision = "int8-dynamic";
  return network.graph.compile(options);
}

/// A graph lacks the metadata, so the file is read again if the alphabet must come from there.
Model load_in_full(const Network& network, const std::filesystem::path& path, const RecognizerOptions& options) {
  const bool has_alphabet = !options.alphabet.empty() || !options.keys.empty();
  const LoadOptions load = with_argmax(network.options);
  return has_alphabet ? network.graph.compile(load) : Model::load(path, load);
}

/// PP-OCR's recognisers take 48 rows and make a step for every 8 columns. Before v3 it was 32 and 4, and those read a
/// line of 48 rows without complaint, but as nonsense.
int usual_rows(const Model& model, const Network& network) {
  const int64_t columns = network.columns > 0 ? network.columns : 96;
  Tensor blank(DType::uint8, {1, 48, columns, network.colours == Colours::grey ? 1 : 3});
  std::ranges::fill(blank.values<uint8_t>(), 0);
  try {
    return columns / std::max<int64_t>(model.run({blank}, {.threads = 1})[0].shape().at(1), 1) > 4 ? 48 : 32;
  } catch (const InputError&) {
    return 32;
  }
}

}  // namespace

Recognizer::Recognizer(const std::filesystem::path& path, const ReaderOptions& options)
    : Recognizer(Network(Role::rec, path, options.rec.input, options.device), path, options) {}

Recognizer::Recognizer(const Network& network, const std::filesystem::path& path, const ReaderOptions& options)
    : name_(network.name),
      cheap_(options.accurate || network.columns > 0 || options.device != "cpu" ? std::nullopt
                                                                                : std::optional(in_8_bits(network))),
      full_(load_in_full(network, path, options.rec)),
      symbols_(find_alphabet(options.rec, full_, network.output[2], name_)),
      colours_(network.colours),
      rows_(network.rows > 0          ? network.rows
            : options.rec.height != 0 ? options.rec.height
                                      : usual_rows(full_, network)),
      fixed_columns_(network.columns),
      padding_(rounded(std::clamp(options.rec.input.mean.front(), 0.0F, 1.0F) * 255)) {
  if (rows_ < 8 || rows_ > 512) throw InputError(name_ + ": the height of a line must lie between 8 and 512");
  if (full_.outputs().back().dtype != DType::float32) throw ModelError(name_ + " does not give float32 probabilities");
  if (!cheap_ && !options.accurate && fixed_columns_ == 0) cheap_ = full_;
}

std::vector<Glyph> Recognizer::read_piece(const Image& image, const Rect& line, Ink::Stretch piece, Pass pass,
                                          const RunOptions& run) const {
  const float natural = (piece.to - piece.from) / line.height * rows_;
  int columns = std::max(1, rounded(natural * pass.squeeze / column_unit)) * column_unit;
  if (fixed_columns_ > 0) columns = std::min(columns, fixed_columns_);
  const int seen = fixed_columns_ > 0 ? fixed_columns_ : std::max(columns, rows_);
  const Tensor picture = image.sample(line.part(piece.from, piece.to), columns, rows_, colours_);
  const std::vector<Tensor> best = pass.model.run({padded(picture, seen, padding_)}, run);
  const std::span<const float> probabilities = best[1].values<float>();
  if (!std::ranges::all_of(probabilities, [](float p) { return p >= 0 && p < 1.01F; }))
    throw ModelError(name_ + " does not give probabilities; export it with its softmax");
  piece.to = piece.from + (piece.to - piece.from) * seen / columns;
  return decode(best[0].values<int64_t>(), probabilities, symbols_, piece);
}

std::vector<Glyph> Recognizer::read(const Image& image, const Rect& line, Ink::Stretch stretch, Pass pass,
                                    const RunOptions& run) const {
  const float longest = line.height * (fixed_columns_ > 0 ? static_cast<float>(fixed_columns_) / rows_ : longest_piece);
  const float overlap = std::min(piece_overlap * line.height, longest / 2), rest = stretch.to - stretch.from - overlap;
  const int count = std::max(1, rounded_up(rest / (longest - overlap)));
  std::vector<Glyph> glyphs;
  for (int i = 0; i < count; ++i) {
    const float from = stretch.from + rest * i / count, to = stretch.from + rest * (i + 1) / count + overlap;
    const std::vector<Glyph> piece = read_piece(image, line, {from, to}, pass, run);
    if (i == 0) {
      glyphs = piece;
    } else {
      continue_with(glyphs, piece, from + overlap / 2, overlap / 4, line.height);
    }
  }
  return glyphs;
}

void Recognizer::trim() const {
  full_.trim();
  if (cheap_) cheap_->trim();
}

Reading Recognizer::skim(const Image& image, const Rect& line, const RunOptions& run) const {
  if (!cheap_) return {line, read(image, line, {0, line.length}, {full_, 1}, run)};
  const float pitch = std::max(Ink(image, line).stroke_pitch(), skimmed_pitch);
  return {line, read(image, line, {0, line.length}, {*cheap_, std::max(skimmed_pitch / pitch, tightest_squeeze)}, run)};
}

Reading Recognizer::checked(const Image& image, Reading reading, const RunOptions& run) const {
  const Rect& line = reading.rect;
  const float advance = line.length / line.height / static_cast<float>(std::max<size_t>(reading.glyphs.size(), 1));
  const Pass full = {full_, fixed_columns_ > 0 ? 1 : std::clamp(least_advance / advance, 1.0F, widest_stretch)};
  if (!cheap_ && full.squeeze == 1) return reading;
  std::vector<Doubt> doubts = find_doubts(reading);
  float doubted = 0;
  for (const Doubt& doubt : doubts) doubted += doubt.stretch.to - doubt.stretch.from;
  std::ranges::reverse(doubts);  // so that mending one moves none of the others
  const auto mends = [&](const Doubt& d) { return mend(reading, d, read(image, line, d.stretch, full, run)); };
  if (reading.glyphs.empty() || doubted > 0.7F * line.length || !std::ranges::all_of(doubts, mends))
    reading.glyphs = read(image, line, {0, line.length}, full, run);
  return reading;
}

}  // namespace sampan::ocr
