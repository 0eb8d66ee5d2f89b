#include "ocr/order.h"

#include <optional>

namespace sampan::ocr {
namespace {

/// A line on the page once that is upright, and mirrored if its script runs to the left.
struct Item {
  size_t index;
  Bounds bounds;
  bool is_prose;     ///< long and mostly letters, unlike a table's usual cell
  bool is_vertical;  ///< ideographs one below the other
};
using Items = std::vector<Item>;

size_t count_of(const Reading& line, Kind kind) {
  return std::ranges::count(line.glyphs, kind, [](const Glyph& glyph) { return glyph.symbol->kind; });
}

Item to_item(const Reading& line, size_t index, Point direction, bool is_mirrored) {
  // Without the margin that the detector adds, so that neither close lines nor close columns touch.
  Rect rect = line.rect;
  rect.length = std::max(rect.length - 0.5F * rect.height, rect.length / 2);
  rect.height *= 0.7F;
  const bool is_across = std::abs(dot(rect.along, direction)) > 0.99F;
  if (is_across) rect.along = direction;
  Bounds bounds = rect.bounds(direction);
  if (is_mirrored) bounds = {-bounds.right, bounds.top, -bounds.left, bounds.bottom};
  const size_t ideographs = count_of(line, Kind::ideograph), length = line.glyphs.size() + ideographs;
  return {index, bounds, is_across && length >= 16 && 3 * count_of(line, Kind::digit) < length,
          dot(rect.along, clockwise(direction)) > 0.9F && 2 * ideographs > line.glyphs.size()};
}

/// The items on the two sides of an upright line, over some stretch of the page's height.
struct Sides {
  struct Side {
    int lines = 0;
    int prose = 0;

    bool is_column() const { return prose >= 2 && 5 * prose >= 3 * lines; }
  };
  Side left, right;
  Bounds bounds;

  void add(const Item& item, float x) {
    Side& side = item.bounds.right <= x ? left : right;
    side = {side.lines + 1, side.prose + item.is_prose};
    bounds = bounds | item.bounds;
  }
  void add(const Sides& other) {
    left = {left.lines + other.left.lines, left.prose + other.left.prose};
    right = {right.lines + other.right.lines, right.prose + other.right.prose};
    bounds = bounds | other.bounds;
  }
  bool has_prose() const { return left.is_column() || right.is_column(); }
  bool are_columns() const { return left.is_column() && right.is_column(); }
  bool is_table() const { return left.lines >= 2 && right.lines >= 2 && !are_columns(); }
};

struct Gutter {
  float x;
  Bounds between;  ///< the columns on both sides
};

/// The tallest pair of columns that an upright line parts. `items` are ordered from the top.
std::optional<Gutter> gutter_at(const Items& items, float x, float line_height) {
  std::optional<Gutter> tallest;
  // Sections are parted by wide blank bands. Those without prose count only between others: not a header or a footer.
  Sides columns, pending, section;
  const auto end_columns = [&] {
    if (columns.are_columns() && (!tallest || columns.bounds.height() > tallest->between.height()))
      tallest = {x, columns.bounds};
    columns = pending = {};
  };
  const auto end_section = [&] {
    if (section.is_table()) {
      end_columns();
    } else if (section.has_prose()) {
      columns.add(pending);
      columns.add(section);
      pending = {};
    } else if (columns.bounds.area() > 0) {
      pending.add(section);
    }
    section = {};
  };
  for (const Item& item : items) {
    const bool crosses = item.bounds.left < x && item.bounds.right > x;
    if (crosses || item.bounds.top - section.bounds.bottom > 4 * line_height) end_section();
    crosses ? end_columns() : section.add(item, x);
  }
  end_section();
  end_columns();
  return tallest;
}

std::optional<Gutter> tallest_gutter(const Items& items) {
  std::vector<float> heights, ends;
  for (const Item& item : items) {
    if (!item.is_prose) continue;
    heights.push_back(item.bounds.height());
    ends.push_back(item.bounds.right);
  }
  if (ends.empty()) return std::nullopt;
  const float line_height = quantile(heights, 0.5F);
  std::ranges::sort(ends, std::greater());
  std::optional<Gutter> tallest;
  float tried = std::numeric_limits<float>::max();
  for (const float x : ends) {
    if (tried - x < line_height / 4) continue;
    tried = x;
    const std::optional<Gutter> gutter = gutter_at(items, x, line_height);
    if (gutter && (!tallest || gutter->between.height() > tallest->between.height())) tallest = gutter;
  }
  return tallest;
}

/// Compares with the row's nearest item, so that a row may sag.
bool continues_row(const Items& row, const Item& item) {
  const auto distance = [&](const Item& other) { return -(other.bounds & item.bounds).width(); };
  const Item& nearest = *std::ranges::min_element(row, {}, distance);
  const Bounds common = nearest.bounds & item.bounds;
  const Bounds &a = nearest.bounds, &b = item.bounds;
  return common.height() > 0.4F * std::min(a.height(), b.height()) &&
         common.width() < std::min(a.width(), b.width()) / 2;
}

void add_rows(std::span<const Item> items, std::vector<Row>& rows) {
  for (size_t i = 0; i < items.size();) {
    Items row = {items[i++]};
    while (i < items.size() && continues_row(row, items[i])) row.push_back(items[i++]);
    const float sign = std::ranges::all_of(row, &Item::is_vertical) ? -1 : 1;
    std::ranges::stable_sort(row, {}, [&](const Item& item) { return sign * item.bounds.centre().x; });
    rows.emplace_back();
    for (const Item& item : row) rows.back().push_back(item.index);
  }
}

Items to_items(std::span<const Reading> lines, Point direction) {
  size_t leftward = 0, rightward = 0;
  for (const Reading& line : lines) {
    leftward += count_of(line, Kind::right_to_left);
    rightward += count_of(line, Kind::left_to_right) + count_of(line, Kind::ideograph);
  }
  Items all;
  for (const Reading& line : lines) all.push_back(to_item(line, all.size(), direction, leftward > rightward));
  return all;
}

}  // namespace

std::vector<Bounds> upright_places(std::span<const Reading> lines, Point direction) {
  std::vector<Bounds> places;
  for (const Item& item : to_items(lines, direction)) places.push_back(item.bounds);
  return places;
}

std::vector<Row> reading_order(std::span<const Reading> lines, Point direction) {
  Items all = to_items(lines, direction);
  std::ranges::stable_sort(all, {}, [](const Item& item) { return item.bounds.top; });

  std::vector<Row> rows;
  for (std::vector<Items> parts = {all}; !parts.empty();) {  // the last is read next
    const Items items = std::move(parts.back());
    parts.pop_back();
    const std::optional<Gutter> gutter = tallest_gutter(items);
    if (!gutter) {
      add_rows(items, rows);
      continue;
    }
    Items above, left, right, below;
    for (const Item& item : items) {
      const Point at = item.bounds.centre();
      const Bounds& columns = gutter->between;
      (at.y < columns.top ? above : at.y > columns.bottom ? below : at.x < gutter->x ? left : right).push_back(item);
    }
    parts.insert(parts.end(), {below, right, left, above});
  }
  return rows;
}

}  // namespace sampan::ocr
