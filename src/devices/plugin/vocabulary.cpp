#include "devices/plugin/vocabulary.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "ops/conv.h"
#include "ops/matmul.h"
#include "ops/pool.h"
#include "ops/reshape.h"
#include "ops/resize.h"
#include "ops/sizes.h"
#include "ops/slice.h"

namespace sampan::plugin {
namespace {

bool is_plain(const ir::MatMul& op, ir::Value x, ir::Value y) {
  return !op.has_views() && op.batching == ir::Batching::broadcast && x.rank() > 1 && y.rank() > 1;
}

ir::Value plain_product(ir::MatMul op, ir::Value x, ir::Value y) {
  if (op.has_views()) return op.expand_views(x, y);
  if (x.rank() == 1) {
    op.transpose_x = false;
    return squeeze(plain_product(op, unsqueeze(x, 0), y), {y.rank() == 1 ? -1 : -2});
  }
  if (y.rank() == 1) {
    op.transpose_y = false;
    return squeeze(plain_product(op, x, unsqueeze(y, -1)), {-1});
  }
  const bool is_paired = op.batching == ir::Batching::paired && x.rank() > 2 && y.rank() > 2;
  if (is_paired && !std::equal(x.shape().begin(), x.shape().end() - 2, y.shape().begin(), y.shape().end() - 2)) {
    ir::Measure measure(x.graph());
    ir::Dims dims = measure(x);
    const ir::Dims own = measure(y);
    std::copy(own.end() - 2, own.end(), dims.end() - 2);
    y = reshape(y, measure.list(dims));
  }
  op.batching = ir::Batching::broadcast;
  return matmul(x, y, op);
}

void add_number(Setting& setting, double number) {
  setting.reals.push_back(number);
  if (number == std::trunc(number) && std::abs(number) < 0x1p63)
    setting.integers.push_back(static_cast<int64_t>(number));
}

template <class Items, class Project>
Setting numbers(std::string name, const Items& items, Project project) {
  Setting setting{std::move(name)};
  for (const auto& item : items) add_number(setting, static_cast<double>(std::invoke(project, item)));
  return setting;
}

template <class Number>
std::optional<Number> parse_number(std::string_view word) {
  Number number{};
  const auto [end, fault] = std::from_chars(word.data(), word.data() + word.size(), number);
  return fault == std::errc() && end == word.data() + word.size() ? std::optional(number) : std::nullopt;
}

/// An attribute's text round-trips its value: a flag, a number, a list of those, or else words.
Setting parse_setting(const ir::Attribute& attribute) {
  Setting setting{std::string(attribute.name)};
  std::string_view rest = attribute.value;
  if (rest.starts_with('[') && rest.ends_with(']')) rest = rest.substr(1, rest.size() - 2);
  while (!rest.empty()) {
    const std::string_view word = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    if (word == "true" || word == "false") {
      add_number(setting, word == "true" ? 1 : 0);
    } else if (const auto whole = parse_number<int64_t>(word); whole && word != "-0") {
      setting.reals.push_back(static_cast<double>(*whole));
      setting.integers.push_back(*whole);
    } else if (const auto real = parse_number<double>(word)) {
      add_number(setting, *real);
    } else {
      return {std::string(attribute.name), attribute.value};
    }
  }
  return setting;
}

const ir::Window* window_of(const ir::Op& op) {
  if (const auto* conv = op.as<ir::Conv>()) return &conv->window;
  if (const auto* transposed = op.as<ir::ConvTranspose>()) return &transposed->window;
  const auto* pool = op.as<ir::Pool>();
  return pool != nullptr ? &pool->window : nullptr;
}

void add_pads(Settings& all, const std::vector<ir::WindowAxis>& axes) {
  all.push_back(numbers("pads_before", axes, &ir::WindowAxis::pad_before));
  all.push_back(numbers("pads_after", axes, &ir::WindowAxis::pad_after));
}

void add_window(Settings& all, const ir::Window& window) {
  constexpr std::array paddings{"given", "ceil", "same"};
  all.push_back(numbers("strides", window.axes, &ir::WindowAxis::stride));
  all.push_back(numbers("dilations", window.axes, &ir::WindowAxis::dilation));
  add_pads(all, window.axes);
  all.push_back({"padding", paddings.at(static_cast<size_t>(window.padding))});
}

template <class PoolOp>
void add_extents(Settings& all, const PoolOp& pool, const Shape& input, const Shape& output) {
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const std::vector<ir::Pool::Extent> extents = pool.extents(axis, input[axis], output[axis]);
    all.push_back(numbers(text("begins", axis), extents, [](const auto& extent) { return extent.range.begin; }));
    all.push_back(numbers(text("ends", axis), extents, [](const auto& extent) { return extent.range.end; }));
    all.push_back(numbers(text("divisors", axis), extents, &ir::Pool::Extent::divisor));
  }
}

void add_taps(Settings& all, const ir::Resize& resize, ir::Types operands, const Shape& input, const Shape& output) {
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const std::vector<ir::Resize::Tap> taps =
        resize.taps(axis, input, output, operands.size() > 2 ? operands[2].value : std::nullopt);
    all.push_back(numbers(text("below", axis), taps, &ir::Resize::Tap::below));
    all.push_back(numbers(text("above", axis), taps, &ir::Resize::Tap::above));
    all.push_back(numbers(text("weights", axis), taps, &ir::Resize::Tap::weight));
  }
}

}  // namespace

void expand_products(ir::Graph& graph) {
  const auto is_to_expand = [](const ir::Node& node) {
    const auto* op = node.op().as<ir::MatMul>();
    return op != nullptr && !is_plain(*op, node.operand(0), node.operand(1));
  };
  // Views go in one sweep, and what they hid in a second.
  while (std::ranges::any_of(graph.nodes(), is_to_expand)) {
    for (const ir::Node& node : graph.nodes()) {
      if (!is_to_expand(node)) continue;
      graph.insert_before(&node);
      graph.set_origin(node.origin());
      graph.replace(node.result(), plain_product(*node.op().as<ir::MatMul>(), node.operand(0), node.operand(1)));
    }
    graph.insert_before(nullptr);
    graph.remove_unused();
  }
}

Settings attributes_of(const ir::Op& op) {
  Settings all;
  for (const ir::Attribute& attribute : op.attributes()) {
    if (attribute.name == "window" && window_of(op) != nullptr) {
      add_window(all, *window_of(op));
    } else {
      all.push_back(parse_setting(attribute));
    }
  }
  return all;
}

Settings derive(const ir::Op& op, ir::Types operands, const ir::Type& result) {
  const auto spatial = [](const ir::Type& type) { return ir::spatial(ir::to_shape(type.shape)); };
  Settings all;
  const auto* pool = op.as<ir::Pool>();
  if (const ir::Window* window = window_of(op)) {
    const Shape input = spatial(operands[0]);
    const Shape kernel = pool != nullptr ? pool->kernel : spatial(operands[1]);
    std::vector<ir::WindowAxis> axes;
    for (size_t axis = 0; axis < input.size(); ++axis)
      axes.push_back(window->resolved(axis, input[axis], kernel[axis]));
    add_pads(all, axes);
  }
  if (pool != nullptr) {
    add_extents(all, *pool, spatial(operands[0]), spatial(result));
  } else if (const auto* adaptive = op.as<ir::AdaptivePool>()) {
    add_extents(all, *adaptive, spatial(operands[0]), spatial(result));
  } else if (const auto* resize = op.as<ir::Resize>()) {
    add_taps(all, *resize, operands, spatial(operands[0]), spatial(result));
  } else if (const auto* slice = op.as<ir::Slice>()) {
    const std::vector<ir::Slice::Cut> cuts = slice->cuts(operands);
    all.push_back(numbers("starts", cuts, [](const ir::Slice::Cut& cut) { return cut.start.number(); }));
    all.push_back(numbers("steps", cuts, [](const ir::Slice::Cut& cut) { return cut.step.number(); }));
  }
  return all;
}

}  // namespace sampan::plugin
