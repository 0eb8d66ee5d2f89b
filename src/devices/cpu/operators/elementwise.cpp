// Elementwise ops. A result takes the layout of its largest operand, so channels-last flows through them.
#include <algorithm>

#include "devices/cpu/operators/layout.h"
#include "devices/cpu/operators/operators.h"
#include "devices/cpu/operators/pipeline.h"
#include "devices/cpu/operators/sweep.h"

namespace sampan::cpu {
namespace {

static_assert(Formula::max_operands <= max_sweep_inputs);

void bind_elementwise(Binder& binder, const Pipeline& pipeline) {
  const Shape shape = to_shape(binder.result_type().shape);
  std::vector<View> in;
  for (size_t i = 0; i < binder.node().operands().size(); ++i) in.push_back(binder.operand(i));
  const View& leader =
      *std::ranges::max_element(in, {}, [](const View& view) { return std::pair(view.count(), view.is_image()); });
  const View out = binder.result(leader.broadcast_to(shape).order());
  const int inner = innermost_axis(out);
  for (View& view : in) {
    while (view.rank() < shape.size()) view = view.widened(0);
    // A copy turns a whole matrix far sooner than the chunks would gather it.
    if (inner >= 0 && view.strides[inner] != 0 && !view.is_contiguous_along(inner))
      view = copied(binder, view, out.order());
    view = view.broadcast_to(shape);
  }
  add_sweep(binder, pipeline.name(), in, out, pipeline.cycles_per_element(),
            [&pipeline](const Matrix* x, Plane y) { pipeline.run(x, y); });
}

Operator make_elementwise(const ir::Node& node, const Target& target) {
  return [pipeline = std::make_shared<const Pipeline>(target.kernels, node)](Binder& binder) {
    bind_elementwise(binder, *pipeline);
  };
}

}  // namespace

std::vector<OperatorKind> elementwise_operators() { return {{is_elementwise, make_elementwise}}; }

}  // namespace sampan::cpu
