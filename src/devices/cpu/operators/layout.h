// Getting a view into the layout that a kernel needs, with a copy only where strides cannot do it.
#pragma once

#include "devices/cpu/schedule/binder.h"

namespace sampan::cpu {

/// An image of one long row, as that of a convolution along one axis, joins no chain. A convolution computes it this
/// many pixels at a time, which the heights of all register tiles divide.
constexpr int64_t stretch_pixels = 240;
inline bool is_one_long_row(const View& image) { return image.shape[2] == 1 && image.shape[3] > 2 * stretch_pixels; }

/// The views have one shape and dtype.
void add_copy(Binder& binder, const View& from, const View& to);

View copied(Binder& binder, const View& view, const Axes& order);
/// `view` if it is dense in `order`, else such a copy.
inline View dense(Binder& binder, const View& view, const Axes& order) {
  return view.is_dense(order) ? view : copied(binder, view, order);
}
inline View dense(Binder& binder, const View& view) { return dense(binder, view, row_major(view.rank())); }
inline View as_image(Binder& binder, const View& view) {
  return view.is_image() ? view : copied(binder, view, channels_last());
}
inline View with_contiguous_rows(Binder& binder, const View& view) {
  return view.is_contiguous_along(view.rank() - 1) ? view : copied(binder, view, row_major(view.rank()));
}
/// An operand of a product, after its transpose flag.
View as_matrices(View view, bool transpose);
/// Row-major, unless the only reader transposes the leading axes: then that result is the row-major one.
Axes order_for_reader(ir::Value result);
/// The same elements in row-major order under another shape.
View reshaped(Binder& binder, const View& view, const Shape& shape);

/// Converts between the dtypes that `Kernels::convert` has. The views have one shape.
void add_conversion(Binder& binder, const View& from, const View& to);

/// `view`, or a copy of it if it is not contiguous along the innermost axis of `out`.
View in_step_with(Binder& binder, const View& view, const View& out);

}  // namespace sampan::cpu
