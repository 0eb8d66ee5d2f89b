#include "devices/plugin/vocabulary.h"

#include <algorithm>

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

template <class Items, class Project>
ir::Attribute numbers(std::string_view name, const Items& items, Project project) {
  std::vector<std::decay_t<decltype(std::invoke(project, items[0]))>> all;
  for (const auto& item : items) all.push_back(std::invoke(project, item));
  return {name, all};
}

const ir::Window* window_of(const ir::Op& op) {
  if (const auto* conv = op.as<ir::Conv>()) return &conv->window;
  if (const auto* transposed = op.as<ir::ConvTranspose>()) return &transposed->window;
  const auto* pool = op.as<ir::Pool>();
  return pool != nullptr ? &pool->window : nullptr;
}

template <class PoolOp>
void add_extents(ir::Attributes& all, const PoolOp& pool, const Shape& input, const Shape& output) {
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const std::vector<ir::Pool::Extent> extents = pool.extents(axis, input[axis], output[axis]);
    all.push_back(numbers(text("begins", axis), extents, [](const auto& extent) { return extent.range.begin; }));
    all.push_back(numbers(text("ends", axis), extents, [](const auto& extent) { return extent.range.end; }));
    all.push_back(numbers(text("divisors", axis), extents, &ir::Pool::Extent::divisor));
  }
}

void add_taps(ir::Attributes& all, const ir::Resize& resize, ir::Types operands, const Shape& input,
              const Shape& output) {
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const std::vector<ir::Resize::Tap> taps =
        resize.taps(axis, input, output, operands.size() > 2 ? operands[2].value : std::nullopt);
    all.push_back(numbers(text("below", axis), taps, &ir::Resize::Tap::below));
    all.push_back(numbers(text("above", axis), taps, &ir::Resize::Tap::above));
    all.push_back(numbers(text("weights", axis), taps, &ir::Resize::Tap::weight));
  }
}

void add_cuts(ir::Attributes& all, const std::vector<ir::Slice::Cut>& cuts) {
  all.push_back(numbers("starts", cuts, [](const ir::Slice::Cut& cut) { return cut.start.number(); }));
  all.push_back(numbers("counts", cuts, [](const ir::Slice::Cut& cut) { return cut.count.number(); }));
  all.push_back(numbers("steps", cuts, [](const ir::Slice::Cut& cut) { return cut.step.number(); }));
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

ir::Attributes derive(const ir::Op& op, ir::Types operands, const ir::Type& result) {
  const auto spatial = [](const ir::Type& type) { return ir::spatial(ir::to_shape(type.shape)); };
  ir::Attributes all;
  const auto* pool = op.as<ir::Pool>();
  if (const ir::Window* window = window_of(op)) {
    const Shape input = spatial(operands[0]);
    const Shape kernel = pool != nullptr ? pool->kernel : spatial(operands[1]);
    std::vector<ir::WindowAxis> axes;
    for (size_t axis = 0; axis < input.size(); ++axis)
      axes.push_back(window->resolved(axis, input[axis], kernel[axis]));
    all.push_back(numbers("pads_before", axes, &ir::WindowAxis::pad_before));
    all.push_back(numbers("pads_after", axes, &ir::WindowAxis::pad_after));
  }
  if (pool != nullptr) {
    add_extents(all, *pool, spatial(operands[0]), spatial(result));
  } else if (const auto* adaptive = op.as<ir::AdaptivePool>()) {
    add_extents(all, *adaptive, spatial(operands[0]), spatial(result));
  } else if (const auto* resize = op.as<ir::Resize>()) {
    add_taps(all, *resize, operands, spatial(operands[0]), spatial(result));
  } else if (const auto* slice = op.as<ir::Slice>()) {
    add_cuts(all, slice->cuts(operands));
  } else if (const auto* replace = op.as<ir::ReplaceSlice>()) {
    add_cuts(all, replace->slice.cuts(operands));
  }
  return all;
}

}  // namespace sampan::plugin
