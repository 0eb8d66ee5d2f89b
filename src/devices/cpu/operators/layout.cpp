#include "devices/cpu/operators/layout.h"

#include "devices/cpu/operators/sweep.h"
#include "devices/cpu/schedule/costs.h"
#include "ops/transpose.h"

namespace sampan::cpu {

void add_copy(Binder& binder, const View& from, const View& to) {
  add_sweep(binder, "copy", std::span(&from, 1), to, costs::per_copied,
            [copy = binder.kernels().copy, size = to.element_size()](const Matrix* in, Plane out) {
              copy(size, in[0], out);
            });
}

View copied(Binder& binder, const View& view, const Axes& order) {
  View copy = binder.temporary(view.dtype, view.shape, order);
  add_copy(binder, view, copy);
  return copy;
}

View as_matrices(View view, bool transpose) {
  if (transpose) {
    std::swap(view.shape.end()[-2], view.shape.back());
    std::swap(view.strides.end()[-2], view.strides.back());
  }
  return view;
}

Axes order_for_reader(ir::Value result) {
  const auto* next =
      result.readers().size() == 1 && !result.is_output() ? result.readers()[0]->op().as<ir::Transpose>() : nullptr;
  return next != nullptr && result.rank() > 0 && next->order.back() + 1 == std::ssize(next->order)
             ? next->order
             : row_major(result.rank());
}

View reshaped(Binder& binder, const View& view, const Shape& shape) {
  if (std::optional<View> same = view.reshaped(shape)) return *same;
  const View copy = copied(binder, view, row_major(view.rank()));
  return {copy.buffer, 0, copy.dtype, shape, row_major_strides(shape)};
}

View in_step_with(Binder& binder, const View& view, const View& out) {
  const int axis = innermost_axis(out);
  return axis < 0 || view.strides[axis] == 1 ? view : copied(binder, view, out.order());
}

void add_conversion(Binder& binder, const View& from, const View& to) {
  const View source = in_step_with(binder, from, to);
  add_sweep(binder, "convert", std::span(&source, 1), to, costs::per_streamed,
            [convert = binder.kernels().convert, a = from.dtype, b = to.dtype](const Matrix* in, Plane out) {
              convert(a, b, in[0], out);
            });
}

}  // namespace sampan::cpu
