#include "devices/cpu/operators/convolver.h"

#include <algorithm>

namespace sampan::cpu {

Slide slide_along(size_t axis, const ir::Window& window, const Shape& input, const Shape& weights) {
  const ir::WindowAxis resolved = window.resolved(axis, input[axis + 2], weights[axis + 2]);
  return {input[axis + 2], weights[axis + 2], resolved.stride, resolved.dilation, resolved.pad_before};
}

int64_t slice_width(int64_t channels, int64_t unit, int64_t least) {
  constexpr int64_t widest_vector = 16;
  int64_t width = round_up(least, unit);
  while (width < channels && channels % width != 0 && channels % width < widest_vector) width += unit;
  return width;
}

bool has_stored_weights(const ir::Node& node) {
  const auto is_stored = [](ir::Value value) { return value.is_constant() && value.type().count() != 0; };
  const size_t count = Fused::of(node).head_operands(node.operands().size());
  return node.result().dtype() == DType::float32 &&
         std::ranges::all_of(std::span(node.operands()).subspan(1, count - 1), is_stored);
}

Fused steps_with_bias(const ir::Node& node) {
  Fused steps = Fused::of(node);
  if (steps.head_operands(node.operands().size()) > 2) steps.bias = node.operand(2).tensor();
  return steps;
}

std::shared_ptr<const Convolver> make_convolver(ConvSpec spec, const Target& target) {
  constexpr int64_t least_rounded_channels = 32;
  const Shape& shape = spec.weights.shape();
  if (shape[1] == 1 && shape[0] == spec.conv.groups) return make_depthwise(spec);
  if (suits_winograd(spec) && target.is_allowed(winograd)) return make_winograd(spec, target.kernels);
  // A first layer's few channels make runs that are too short to round.
  if (!spec.needs_exact_sums && shape[1] >= least_rounded_channels) {
    if (const Tile* tile =
            dynamic_tile(target.dynamic_tiles, shape[1] * shape[2] * shape[3], shape[0] / spec.conv.groups))
      spec.narrow_tile = tile;
  }
  return make_direct(spec, target.kernels);
}

Convolver::Convolver(const ConvSpec& spec, std::string_view algorithm)
    : conv_(spec.conv),
      weight_shape_(spec.weights.shape()),
      epilogue_(spec.steps, 1),
      name_(text(algorithm, " ", weight_shape_[2], "x", weight_shape_[3], spec.steps.steps())) {}

Task Convolver::image_task(const Binder& binder, const View& in, RowMap rows, const ConvViews& views) const {
  const View& out = views.out;
  const int64_t weights = element_count(weight_shape_);
  Task task{.kernel = name_,
            .reads = {binder.by_image(in, rows)},
            .writes = {binder.by_image(out)},
            .images = out.shape[0],
            .rows = out.shape[2]};
  if (views.residual) task.reads.push_back(binder.by_image(*views.residual));
  task.weight_bytes = weights * out.element_size();
  task.flops = 2 * static_cast<double>(weights) * static_cast<double>(out.shape[0] * out.shape[2] * out.shape[3]);
  task.cycles = task.flops / (3.5 * binder.kernels().lanes) + 0.3 * static_cast<double>(out.count());
  return task;
}

}  // namespace sampan::cpu
