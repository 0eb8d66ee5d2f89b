// Random layers for cases to build from.
#pragma once

#include "ops/binary.h"
#include "ops/conv.h"
#include "ops/unary.h"
#include "support/draw.h"

namespace sampan::test {

inline int64_t channels_of(ir::Value x) { return x.dim(1).number(); }

/// A convolution with a bias, whose weights keep the size of the numbers about the same.
inline ir::Value conv(Draw& d, ir::Value x, int64_t outputs, const Shape& kernel, ir::Window window,
                      int64_t groups = 1) {
  Shape shape{outputs, channels_of(x) / groups};
  shape.insert(shape.end(), kernel.begin(), kernel.end());
  const double spread = std::sqrt(3.0 * static_cast<double>(outputs) / static_cast<double>(element_count(shape)));
  return emit(ir::Conv{std::move(window), groups},
              {x, d.weight(shape, x.dtype(), spread), d.weight({outputs}, x.dtype())});
}

/// A square one, padded by half its kernel.
inline ir::Value conv(Draw& d, ir::Value x, int64_t outputs, int64_t kernel = 1, int64_t stride = 1,
                      int64_t groups = 1) {
  const ir::WindowAxis axis{stride, 1, kernel / 2, kernel / 2};
  return conv(d, x, outputs, {kernel, kernel}, {{axis, axis}}, groups);
}

inline ir::Value depthwise(Draw& d, ir::Value x, int64_t kernel, int64_t stride = 1) {
  return conv(d, x, channels_of(x), kernel, stride, channels_of(x));
}

/// Some of the steps that a kernel's epilogue can take, along `axis`.
inline ir::Value any_epilogue(Draw& d, ir::Value y, int axis) {
  using F = ir::UnaryFunction;
  Shape along(y.rank(), 1);
  along[normalize_axis(axis, y.rank())] = y.dim(axis).number();
  const int64_t residual = y.type().is_static() ? d.between(0, 3) : 0;
  if (d.coin()) y = y + d.weight(along);
  if (residual == 1) y = y + d.input(to_shape(y.shape()));
  if (d.between(0, 3) > 0)
    y = unary(d.one_of({F::relu, F::clip, F::hard_swish, F::gelu, F::silu, F::leaky_relu}), y, 0.25, 0.75);
  if (d.coin()) y = y * d.weight(d.coin() ? along : Shape{1}) + d.weight(along);
  return residual == 2 ? d.input(to_shape(y.shape())) + y : y;
}

}  // namespace sampan::test
