#include "ops/conv.h"

#include "base/elements.h"

namespace sampan::ir {
namespace {

void check_operands(Types operands, const Window& window, int64_t groups) {
  const Type& x = operands[0];
  const Type& w = operands[1];
  require_float(x);
  require_same_dtype(x, w);
  require(x.rank() >= 3 && w.rank() == x.rank(), "input ", x.shape, " and weight ", w.shape,
          " need one rank of at least 3");
  window.check(x.rank() - 2);
  require(groups > 0 && (!w.shape[0].is_number() || w.shape[0].number() % groups == 0), "groups=", groups,
          " does not divide weight ", w.shape);
}

void check_channels(Types operands, int64_t groups, const Size& taken, const Size& made) {
  const Type& x = operands[0];
  require(!differ(x.shape[1], taken), "input ", x.shape, " has ", x.shape[1], " channels, but weight ",
          operands[1].shape, " with groups=", groups, " takes ", taken);
  if (operands.size() < 3) return;
  require_same_dtype(x, operands[2]);
  require(operands[2].rank() == 1 && !differ(operands[2].shape[0], made), "bias ", operands[2].shape, " does not fit ",
          made, " channels");
}

/// The result before any product is added: the bias, or zeros.
Working<double> biased_result(Tensors operands, const Tensor& out) {
  Working<double> y = filled<double>(out.size());
  if (operands.size() < 3) return y;
  const Working<double> bias = working_copy<double>(operands[2]);
  const int64_t area = element_count(spatial(out.shape()));
  for_each_index(out.size(), [&](int64_t i) { y[i] = bias[i / area % bias.size()]; });
  return y;
}

/// Calls `visit(coarse, fine, weight)` with the element offsets of each product of a convolution that takes an array
/// of shape `fine` to one of shape `coarse`. Transposed convolution has the same products.
template <class Visit>
void for_each_product(const Window& window, int64_t groups, const Shape& fine, const Shape& weight, const Shape& coarse,
                      Visit visit) {
  const Shape kernel = spatial(weight);
  const int64_t taps = element_count(kernel);
  const int64_t fine_area = element_count(spatial(fine));
  const int64_t coarse_area = element_count(spatial(coarse));
  if (element_count(coarse) == 0 || weight[1] == 0) return;
  Shape at_tap(kernel.size());
  for (int64_t tap = 0; tap < taps; ++tap, next_index(at_tap, kernel)) {
    const Working<int64_t> positions = tap_positions(window, spatial(fine), kernel, spatial(coarse), at_tap);
    for (int64_t plane = 0; plane < coarse[0] * coarse[1]; ++plane) {
      const int64_t m = plane % coarse[1];
      const int64_t first_channel = plane / coarse[1] * fine[1] + m / (coarse[1] / groups) * weight[1];
      for (int64_t c = 0; c < weight[1]; ++c) {
        const int64_t channel = (first_channel + c) * fine_area;
        for_each_index(coarse_area, [&](int64_t at) {
          if (positions[at] >= 0)
            visit(plane * coarse_area + at, channel + positions[at], (m * weight[1] + c) * taps + tap);
        });
      }
    }
  }
}

}  // namespace

Type Conv::infer(Types operands) const {
  check_operands(operands, window, groups);
  const Type& x = operands[0];
  const Type& w = operands[1];
  check_channels(operands, groups, w.shape[1] * groups, w.shape[0]);
  Type type(x.dtype, x.shape);
  type.shape[1] = w.shape[0];
  for (size_t a = 2; a < x.rank(); ++a) type.shape[a] = window.output_size(a - 2, x.shape[a], w.shape[a]);
  return type;
}

void Conv::reference(Tensors operands, Tensor& out) const {
  const Working<double> x = working_copy<double>(operands[0]);
  const Working<double> w = working_copy<double>(operands[1]);
  Working<double> y = biased_result(operands, out);
  for_each_product(window, groups, operands[0].shape(), operands[1].shape(), out.shape(),
                   [&](int64_t to, int64_t from, int64_t weight) { y[to] += x[from] * w[weight]; });
  store(y, out);
}

Type ConvTranspose::infer(Types operands) const {
  check_operands(operands, window, groups);
  const Type& x = operands[0];
  const Type& w = operands[1];
  require(window.padding == Padding::given && extra.size() == window.axes.size(),
          "needs explicit padding for each spatial axis");
  check_channels(operands, groups, w.shape[0], w.shape[1] * groups);
  Type type(x.dtype, x.shape);
  type.shape[1] = w.shape[1] * groups;
  for (size_t a = 2; a < x.rank(); ++a) {
    const WindowAxis& axis = window.axes[a - 2];
    require(w.shape[a] != 0 && x.shape[a] != 0, "input ", x.shape, " and weight ", w.shape,
            " must not be empty in space");
    require(extra[a - 2] >= 0 && extra[a - 2] < std::max(axis.stride, axis.dilation), "the output padding ", extra,
            " must be below the strides");
    type.shape[a] = (x.shape[a] - 1) * axis.stride + (w.shape[a] - 1) * axis.dilation + 1 - axis.pad_before -
                    axis.pad_after + extra[a - 2];
  }
  return type;
}

void ConvTranspose::reference(Tensors operands, Tensor& out) const {
  const Working<double> x = working_copy<double>(operands[0]);
  const Working<double> w = working_copy<double>(operands[1]);
  Working<double> y = biased_result(operands, out);
  for_each_product(window, groups, out.shape(), operands[1].shape(), operands[0].shape(),
                   [&](int64_t from, int64_t to, int64_t weight) { y[to] += x[from] * w[weight]; });
  store(y, out);
}

}  // namespace sampan::ir
