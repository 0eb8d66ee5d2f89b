#include "ocr/table.h"

#include <charconv>
#include <map>
#include <numeric>

#include "ocr/network.h"

namespace sampan::ocr {
namespace {

constexpr float least_fit = 0.9F;
constexpr int widest_span = 100;

struct Interval {
  float from, to;

  /// Negative for the distance between them.
  float overlap(Interval other) const { return std::min(to, other.to) - std::max(from, other.from); }
};
Interval across(const Bounds& bounds) { return {bounds.left, bounds.right}; }
Interval down(const Bounds& bounds) { return {bounds.top, bounds.bottom}; }

bool share_a_row(const Bounds& a, const Bounds& b) {
  return (a & b).height() > 0.5F * std::min(a.height(), b.height());
}

/// The classes of PaddleOCR's table_structure_dict_ch.txt, which SLANet and SLANet_plus have.
std::vector<std::string> usual_tokens() {
  std::vector<std::string> tokens = {"<thead>", "</thead>", "<tbody>", "</tbody>", "<tr>",
                                     "</tr>",   "<td",      ">",       "</td>"};
  for (const std::string kind : {" colspan=\"", " rowspan=\""}) {
    for (int span = 2; span <= 20; ++span) tokens.push_back(kind + std::to_string(span) + '"');
  }
  return tokens;
}

Model load_table(const TableOptions& options, const std::string& device, const std::string& name) {
  Model model = Model::load(options.model, {.device = device});
  if (model.inputs().size() != 1 || model.inputs()[0].shape.size() != 4 || model.outputs().size() != 2)
    throw ModelError(name + " is no SLANet: one maps [N, 3, H, W] to the boxes and the scores of a table's tokens");
  return model;
}

/// The edges of each row or column, as the cells that start or end there have them.
std::vector<Interval> tracks(std::span<const Slot> slots, int Slot::* first, int Slot::* span,
                             Interval (*side)(const Bounds&)) {
  std::map<int, std::array<std::vector<float>, 2>> edges;
  for (const Slot& slot : slots) {
    edges[slot.*first][0].push_back(side(slot.bounds).from);
    edges[slot.*first + slot.*span - 1][1].push_back(side(slot.bounds).to);
  }
  std::vector<Interval> all(edges.rbegin()->first + 1, {INFINITY, -INFINITY});
  for (const auto& [track, own] : edges) {
    if (!own[0].empty() && !own[1].empty()) all[track] = {quantile(own[0], 0.5F), quantile(own[1], 0.5F)};
  }
  return all;
}

std::vector<Slot>::iterator slot_at(std::vector<Slot>& slots, int row, int column) {
  return std::ranges::find_if(slots, [&](const Slot& s) {
    return row >= s.row && row < s.row + s.row_span && column >= s.column && column < s.column + s.column_span;
  });
}

int best_track(std::span<const Interval> all, Interval own) {
  return std::ranges::max_element(all, {}, [&](Interval track) { return track.overlap(own); }) - all.begin();
}

/// Puts each phrase into its cell, and gives the share that fit there. Rows and columns decide, since the network's
/// single boxes are rough.
float fill(std::vector<Slot>& slots, std::span<const Phrase> phrases) {
  const std::vector<Interval> rows = tracks(slots, &Slot::row, &Slot::row_span, down);
  const std::vector<Interval> columns = tracks(slots, &Slot::column, &Slot::column_span, across);
  float fitting = 0;
  for (size_t i = 0; i < phrases.size(); ++i) {
    const Bounds& bounds = phrases[i].bounds;
    const int row = best_track(rows, down(bounds)), column = best_track(columns, across(bounds));
    auto slot = slot_at(slots, row, column);
    if (slot == slots.end()) slot = slots.insert(slot, {.row = row, .column = column, .bounds = bounds});
    const auto is_beside = [&](size_t other) { return share_a_row(bounds, phrases[other].bounds); };
    fitting += (slot->bounds & bounds).area() > 0 && std::ranges::none_of(slot->phrases, is_beside) ? 1 : 0;
    slot->phrases.push_back(i);
  }
  return fitting / static_cast<float>(phrases.size());
}

}  // namespace

std::vector<Slot> slots_by_alignment(std::span<const Phrase> phrases) {
  std::vector<size_t> order(phrases.size());
  std::iota(order.begin(), order.end(), 0);
  // The narrow ones found the columns, so that a heading across several does not join them.
  std::ranges::stable_sort(order, {}, [&](size_t i) { return phrases[i].bounds.width(); });
  std::vector<Interval> columns;
  for (const size_t i : order) {
    const Interval own = across(phrases[i].bounds);
    const auto meets = [&](Interval column) { return column.overlap(own) > 0; };
    if (const auto met = std::ranges::find_if(columns, meets); met == columns.end()) {
      columns.push_back(own);
    } else if (std::ranges::count_if(columns, meets) == 1) {
      *met = {std::min(met->from, own.from), std::max(met->to, own.to)};
    }
  }
  std::ranges::sort(columns, {}, &Interval::from);

  std::ranges::stable_sort(order, {}, [&](size_t i) { return phrases[i].bounds.centre().y; });
  std::vector<Slot> slots;
  for (auto first = order.begin(); first != order.end();) {
    const Bounds& leader = phrases[*first].bounds;
    const auto end =
        std::find_if(first + 1, order.end(), [&](size_t i) { return !share_a_row(leader, phrases[i].bounds); });
    std::stable_sort(first, end, [&](size_t a, size_t b) { return phrases[a].bounds.left < phrases[b].bounds.left; });
    for (const int row = slots.empty() ? 0 : slots.back().row + 1; first != end; ++first) {
      const Bounds& bounds = phrases[*first].bounds;
      const auto meets = [&](Interval column) { return column.overlap(across(bounds)) >= 0; };
      const int column = std::ranges::find_if(columns, meets) - columns.begin();
      if (slots.empty() || slots.back().row != row || column >= slots.back().column + slots.back().column_span)
        slots.push_back({.row = row, .column = column});
      Slot& slot = slots.back();
      slot.column_span = std::max<int>(slot.column_span, column + std::ranges::count_if(columns, meets) - slot.column);
      slot.bounds = slot.bounds | bounds;
      slot.phrases.push_back(*first);
    }
  }
  return slots;
}

TableFinder::TableFinder(const TableOptions& options, const std::string& device)
    : name_("table \"" + options.model.string() + '"'),
      model_(load_table(options, device, name_)),
      tokens_(options.tokens.empty() ? listed_in_metadata(model_) : options.tokens),
      input_(options.input),
      side_(options.side) {
  if (side_ < 32 || side_ > 4096) throw InputError(name_ + ": the side of its picture must lie between 32 and 4096");
  for (const std::vector<float>* numbers : {&input_.mean, &input_.deviation})
    if (numbers->size() != 1 && numbers->size() != 3) throw InputError(name_ + " needs 1 or 3 means and deviations");
  if (tokens_.empty()) tokens_ = usual_tokens();
  // The models are trained with a plain cell as one token, and with one for the start and one for the end.
  std::erase(tokens_, "<td>");
  if (std::ranges::count(tokens_, "<td></td>") == 0) tokens_.emplace_back("<td></td>");
  tokens_.insert(tokens_.begin(), "");
  tokens_.emplace_back();
}

std::optional<std::vector<Slot>> TableFinder::decode(const Tensor& boxes, const Tensor& scores) const {
  const int64_t classes = std::ssize(tokens_), numbers = boxes.shape()[2];
  std::vector<Slot> slots;
  int row = -1;
  for (int64_t step = 0; step < scores.shape()[1]; ++step) {
    const std::span<const float> own = scores.values<float>().subspan(step * classes, classes);
    const int64_t best = std::ranges::max_element(own) - own.begin();
    const std::string_view token = tokens_[best];
    if (best + 1 == classes) return slots.empty() ? std::nullopt : std::optional(slots);
    row += token == "<tr>" ? 1 : 0;
    if (token.starts_with("<td") && row >= 0) {
      Slot slot = {.row = row};
      while (slot_at(slots, row, slot.column) != slots.end()) ++slot.column;
      const std::span<const float> corners = boxes.values<float>().subspan(step * numbers, numbers);
      for (int64_t i = 0; i < numbers; i += 2)
        slot.bounds = slot.bounds | Bounds{corners[i], corners[i + 1], corners[i], corners[i + 1]};
      slots.push_back(slot);
    } else if (const size_t digits = token.find("span=\""); digits != std::string_view::npos && !slots.empty()) {
      int& span = token.find("col") < digits ? slots.back().column_span : slots.back().row_span;
      std::from_chars(token.data() + digits + 6, token.data() + token.size(), span);
      span = std::clamp(span, 1, widest_span);
    }
  }
  return std::nullopt;
}

std::optional<std::vector<Slot>> TableFinder::find(const Image& image, Point direction, const Bounds& table,
                                                   std::span<const Phrase> phrases, const RunOptions& run) const {
  const float longest = std::max(table.width(), table.height());
  const int columns = std::max(1, rounded(side_ * table.width() / longest));
  const int rows = std::max(1, rounded(side_ * table.height() / longest));
  const Tensor picture =
      image.sample(Rect::of(table, direction), columns, rows, input_.bgr ? Colours::bgr : Colours::rgb);
  // The square is filled up with zeros, which no byte stands for.
  Tensor planes(DType::float32, {1, 3, side_, side_});
  const std::span<float> numbers = planes.values<float>();
  const std::span<const uint8_t> bytes = picture.values<uint8_t>();
  std::ranges::fill(numbers, 0);
  for (size_t c = 0; c < 3; ++c) {
    const float mean = 255 * input_.mean[c % input_.mean.size()],
                deviation = 255 * input_.deviation[c % input_.deviation.size()];
    for (size_t y = 0; y < rows; ++y) {
      for (size_t x = 0; x < columns; ++x)
        numbers[(c * side_ + y) * side_ + x] = (bytes[3 * (y * columns + x) + c] - mean) / deviation;
    }
  }
  std::vector<Tensor> outputs = model_.run({planes}, run);
  const auto is_steps = [](const Tensor& output) { return output.dtype() == DType::float32 && output.rank() == 3; };
  const auto width = [](const Tensor& output) { return output.shape()[2]; };
  if (!std::ranges::all_of(outputs, is_steps)) throw ModelError(name_ + " is no SLANet: it gives no tokens");
  std::ranges::sort(outputs, {}, width);
  const Tensor &boxes = outputs[0], &scores = outputs[1];
  if ((width(boxes) != 4 && width(boxes) != 8) || boxes.shape()[1] != scores.shape()[1] ||
      width(scores) != std::ssize(tokens_)) {
    throw ModelError(name_ + " gives " + std::to_string(width(scores)) + " classes, but its tokens make " +
                     std::to_string(tokens_.size()) + "; put its inference.yml beside it");
  }
  const std::optional<std::vector<Slot>> found = decode(boxes, scores);
  if (!found) return std::nullopt;
  std::optional<std::vector<Slot>> best;
  float best_fit = least_fit;
  // SLANet measures its boxes against the table, and SLANet_plus against the square. The text tells which this is.
  for (const Point size : {Point{table.width(), table.height()}, Point{longest, longest}}) {
    std::vector<Slot> slots = *found;
    for (Slot& slot : slots) {
      const auto [left, top, right, bottom] = slot.bounds;
      slot.bounds = {table.left + size.x * left, table.top + size.y * top, table.left + size.x * right,
                     table.top + size.y * bottom};
    }
    if (const float fit = fill(slots, phrases); fit > best_fit)
      std::tie(best, best_fit) = std::pair(std::move(slots), fit);
  }
  return best;
}

}  // namespace sampan::ocr
