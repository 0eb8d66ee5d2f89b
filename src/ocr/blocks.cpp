#include "ocr/blocks.h"

#include "ocr/paragraphs.h"

namespace sampan::ocr {
namespace {

constexpr float title_height = 1.2F;  // times that of the page's usual line
constexpr float title_advance = 1.4F;
constexpr size_t most_title_rows = 3;
constexpr float narrowest_cell_gap = 0.8F;  // in heights of the line

/// The rows in one region, or some that follow each other outside every region.
struct Passage {
  const Region* region = nullptr;
  std::vector<Row> rows = {};

  bool is(BlockKind kind) const { return region != nullptr && region->kind == kind; }
};

/// The region that holds most of a line. Among those that hold it about equally, the surest.
const Region* region_of(const Bounds& line, std::span<const Region> regions) {
  const Region* best = nullptr;
  float least = 0.5F;
  for (const Region& region : regions) {
    const float share = (region.bounds & line).area() / line.area();
    if (share <= least) continue;
    best = &region;
    least = share + 0.2F;
  }
  if (best != nullptr) return best;
  // The edge of a paragraph's region often misses a line.
  const auto adjoins = [&](const Region& region) {
    const Bounds near = region.bounds.grown(line.height(), line.height());
    return region.kind == BlockKind::paragraph && (near & line).area() > 0.5F * line.area();
  };
  const auto found = std::ranges::find_if(regions, adjoins);
  return found != regions.end() ? &*found : nullptr;
}

/// Each passage comes where its first line does.
std::vector<Passage> to_passages(std::span<const Row> rows, std::span<const Reading> lines,
                                 std::span<const Region> regions, Point upright) {
  std::vector<Passage> passages;
  std::vector<const Row*> latest;  // of each passage, the row from which its last one came
  for (const Row& row : rows) {
    for (const size_t line : row) {
      const Region* region = region_of(lines[line].rect.bounds(upright), regions);
      size_t at = std::ranges::find(passages, region, &Passage::region) - passages.begin();
      if (region == nullptr) at = passages.size() - (!passages.empty() && passages.back().region == nullptr ? 1 : 0);
      if (at == passages.size()) {
        passages.push_back({region});
        latest.push_back(nullptr);
      }
      if (std::exchange(latest[at], &row) != &row) passages[at].rows.emplace_back();
      passages[at].rows.back().push_back(line);
    }
  }
  return passages;
}

Bounds bounds_of(std::span<const Row> rows, std::span<const Reading> lines, Point direction) {
  Bounds bounds;
  for (const Row& row : rows) {
    for (const size_t line : row) bounds = bounds | lines[line].rect.bounds(direction);
  }
  return bounds;
}

/// A figure without text goes between the passages above and below it.
void add_bare_figures(std::vector<Passage>& passages, std::span<const Reading> lines, std::span<const Region> regions,
                      Point upright) {
  for (const Region& figure : regions) {
    if (figure.kind != BlockKind::figure || std::ranges::count(passages, &figure, &Passage::region) > 0) continue;
    auto place = passages.begin();
    for (auto passage = passages.begin(); passage != passages.end(); ++passage) {
      const Bounds other =
          passage->region != nullptr ? passage->region->bounds : bounds_of(passage->rows, lines, upright);
      if ((other & figure.bounds).width() <= 0) continue;
      const bool is_above = other.centre().y < figure.bounds.centre().y;
      place = passage + (is_above ? 1 : 0);
      if (!is_above) break;
    }
    passages.insert(place, {&figure});
  }
}

/// The detector may take the text of neighbouring cells for one line.
std::vector<Phrase> phrases_of(std::span<const Row> rows, const Lines& lines, Point upright) {
  std::vector<Phrase> phrases;
  for (const Row& row : rows) {
    for (const size_t line : row) {
      const size_t first = phrases.size();
      for (const Word& word : lines.texts[line].words) {
        const Bounds own = bounds_along(word.box, upright);
        const float widest_space = narrowest_cell_gap * lines.readings[line].rect.height;
        if (phrases.size() == first || (phrases.back().bounds & own).width() < -widest_space) phrases.emplace_back();
        phrases.back().text += (phrases.back().text.empty() ? "" : " ") + word.text;
        phrases.back().bounds = phrases.back().bounds | own;
      }
    }
  }
  return phrases;
}

std::vector<Cell> to_cells(std::vector<Slot> slots, std::span<const Phrase> phrases, Point upright) {
  std::ranges::sort(slots, {}, [](const Slot& slot) { return std::pair(slot.row, slot.column); });
  std::vector<Cell> cells;
  for (const Slot& slot : slots) {
    Cell cell = {.box = Rect::of(slot.bounds, upright).corners(),
                 .row = slot.row,
                 .column = slot.column,
                 .row_span = std::min(slot.row_span, slots.back().row + 1 - slot.row),
                 .column_span = slot.column_span};
    for (const size_t phrase : slot.phrases) continue_text(cell.text, phrases[phrase].text);
    cells.push_back(std::move(cell));
  }
  return cells;
}

/// The detector's margins hardly grow with the type, so the room that a character takes tells more than a line's
/// height.
struct TypeSize {
  float height, advance;

  static TypeSize of(const Reading& line) { return {line.rect.height, line.rect.length / (line.glyphs.size() + 1)}; }
};

TypeSize usual_type(std::span<const Reading> lines) {
  std::vector<float> heights = {0}, advances = {0};
  for (const Reading& line : lines) {
    heights.insert(heights.end(), line.glyphs.size(), line.rect.height);
    advances.insert(advances.end(), line.glyphs.size(), TypeSize::of(line).advance);
  }
  return {quantile(heights, 0.5F), quantile(advances, 0.5F)};
}

bool is_large(std::span<const Row> rows, std::span<const Reading> lines, TypeSize usual) {
  const auto is_large_line = [&](size_t i) {
    const auto [height, advance] = TypeSize::of(lines[i]);
    return height > title_height * usual.height && advance > title_advance * usual.advance;
  };
  const auto is_large_row = [&](const Row& row) { return std::ranges::all_of(row, is_large_line); };
  return rows.size() <= most_title_rows && std::ranges::all_of(rows, is_large_row);
}

std::string text_of(std::span<const Row> rows, const Lines& lines, bool keeps_rows) {
  std::string text;
  for (const Row& row : rows) {
    std::string own;
    for (const size_t line : row) own += (own.empty() ? "" : " ") + lines.texts[line].text;
    if (keeps_rows) {
      text += (text.empty() ? "" : "\n") + own;
    } else {
      continue_text(text, own);
    }
  }
  return text;
}

}  // namespace

Arranger::Arranger(const ReaderOptions& options) {
  if (!options.layout.model.empty()) layout_.emplace(options.layout, options.device);
  if (!options.table.model.empty()) table_.emplace(options.table, options.device);
}

void Arranger::trim() const {
  if (layout_) layout_->model().trim();
  if (table_) table_->model().trim();
}

void Arranger::arrange(const Image& image, std::span<const Reading> readings, std::vector<Line> texts, Point direction,
                       Point upright, const Work& work, Page& page) const {
  const Lines lines = {readings, texts, upright_places(readings, direction)};
  std::vector<Region> regions;
  if (layout_) {
    regions = layout_->find(image, upright, work.whole());
  } else if (table_) {
    regions = {{BlockKind::table, Rect::of(image.bounds()).bounds(upright), 1}};
  }
  std::vector<Passage> passages = to_passages(reading_order(readings, direction), readings, regions, upright);
  add_bare_figures(passages, readings, regions, upright);

  const TypeSize usual = usual_type(readings);
  std::vector<std::pair<size_t, int>> order;  // each line, with its row
  const auto add_block = [&](BlockKind kind, std::span<const Row> rows, const Rect& area) {
    const bool keeps_rows = kind == BlockKind::table || kind == BlockKind::figure;
    Block block = {kind, text_of(rows, lines, keeps_rows), area.corners(), order.size()};
    for (const Row& row : rows) {
      const int number = order.empty() ? 0 : order.back().second + 1;
      for (const size_t line : row) order.emplace_back(line, number);
    }
    block.line_count = order.size() - block.first_line;
    page.blocks.push_back(std::move(block));
  };
  const auto around = [&](std::span<const Row> rows) {
    return Rect::of(bounds_of(rows, readings, direction), direction);
  };
  for (const Passage& passage : passages) {
    if (passage.region == nullptr || passage.is(BlockKind::paragraph)) {
      for (const std::span<const Row> rows : paragraphs(passage.rows, lines))
        add_block(is_large(rows, readings, usual) ? BlockKind::title : BlockKind::paragraph, rows, around(rows));
    } else if (passage.is(BlockKind::table) || passage.is(BlockKind::figure)) {
      const Bounds area = passage.region->bounds | bounds_of(passage.rows, readings, upright);
      add_block(passage.region->kind, passage.rows, Rect::of(area, upright));
      if (passage.is(BlockKind::figure)) continue;
      const std::vector<Phrase> phrases = phrases_of(passage.rows, lines, upright);
      const Bounds seen = layout_ ? area.grown(usual.height / 4, usual.height / 4) : area;  // with its outer rules
      const auto slots = table_ ? table_->find(image, upright, seen, phrases, work.whole()) : std::nullopt;
      page.blocks.back().cells = to_cells(slots ? *slots : slots_by_alignment(phrases), phrases, upright);
    } else {
      add_block(passage.region->kind, passage.rows, around(passage.rows));
    }
  }
  for (const auto& [line, row] : order) page.lines.emplace_back(std::move(texts[line])).row = row;
}

}  // namespace sampan::ocr
