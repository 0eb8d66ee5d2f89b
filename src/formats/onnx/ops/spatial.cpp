// Convolution and pooling.
#include <algorithm>
#include <cmath>

#include "formats/onnx/call.h"
#include "formats/onnx/ops/helpers.h"
#include "ops/arange.h"
#include "ops/arg_extreme.h"
#include "ops/cast.h"
#include "ops/conv.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/select.h"
#include "ops/unary.h"

namespace sampan::formats::onnx {
namespace {

using namespace ir;

size_t spatial_rank(Value x) {
  require(x.rank() >= 3, "the input needs batch, channel and spatial axes, but has shape ", x.shape());
  return x.rank() - 2;
}

std::string_view auto_pad(const Call& op) {
  return op.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

/// The strides, dilations and explicit pads.
Window given_window(const Call& op) {
  const size_t rank = spatial_rank(op.x());
  const Shape strides = op.integers("strides", rank, 1);
  const Shape dilations = op.integers("dilations", rank, 1);
  const Shape pads = auto_pad(op) == "NOTSET" ? op.integers("pads", 2 * rank, 0) : Shape(2 * rank);
  Window window;
  for (size_t a = 0; a < rank; ++a) window.axes.push_back({strides[a], dilations[a], pads[a], pads[rank + a]});
  window.check(rank);
  return window;
}

/// Automatic padding becomes explicit wherever it does not depend on the input's size.
Window sliding_window(const Call& op, const Shape& kernel) {
  const Value x = op.x();
  Window window = given_window(op);
  if (!auto_pad(op).starts_with("SAME")) return window;
  Window same{window.axes, auto_pad(op) == "SAME_LOWER" ? Padding::same_lower : Padding::same};
  for (size_t a = 0; a < kernel.size(); ++a) {
    const Size& input = x.shape()[a + 2];
    if (!input.is_number() && same.axes[a].stride > 1) return same;
    window.axes[a] = same.resolved(a, input.is_number() ? input.number() : 1, kernel[a]);
  }
  return window;
}

Shape checked_kernel(const Call& op, Shape kernel) {
  const auto is_sane = [](int64_t size) { return size > 0 && size <= std::numeric_limits<std::int32_t>::max(); };
  require(kernel.size() == spatial_rank(op.x()) && std::ranges::all_of(kernel, is_sane), "the kernel ", kernel,
          " does not fit input ", op.x().shape());
  return kernel;
}

Shape conv_kernel(const Call& op) {
  const Dims& weight = op.input("W").shape();
  const Dims sizes(weight.begin() + std::min<int64_t>(2, std::ssize(weight)), weight.end());
  const Shape kernel = op.has("kernel_shape") ? op.integers("kernel_shape") : to_shape(sizes);
  require(std::ranges::equal(sizes, kernel, std::not_fn(differ)), "kernel_shape ", kernel, " does not fit weight ",
          weight);
  return checked_kernel(op, kernel);
}

std::vector<Value> conv_operands(const Call& op) {
  std::vector<Value> operands{op.x(), op.input("W")};
  if (const Value bias = op.optional_input("B")) operands.push_back(bias);
  return operands;
}

Value lower_conv(const Call& op) { return emit(convolution(op), conv_operands(op)); }

Value lower_conv_transpose(const Call& op) {
  const Value x = op.x();
  const Shape kernel = conv_kernel(op);
  ConvTranspose conv{given_window(op), op.integer("group", 1), op.integers("output_padding", kernel.size(), 0)};
  if (!op.has("output_shape") && !auto_pad(op).starts_with("SAME")) return emit(conv, conv_operands(op));
  const Shape wanted = op.integers("output_shape", kernel.size(), 0);
  for (size_t a = 0; a < kernel.size(); ++a) {
    WindowAxis& axis = conv.window.axes[a];
    const Size spread_out = x.shape()[a + 2] * axis.stride;
    const Size whole = spread_out - axis.stride + axis.span(kernel[a]) + conv.extra[a];
    const Size excess = whole - (op.has("output_shape") ? wanted[a] : spread_out);
    require<UnsupportedError>(excess.is_number(), "output_shape needs fixed sizes, not ", x.shape());
    const int64_t cut = std::max<int64_t>(excess.number(), 0);
    if (op.has("output_shape")) conv.extra[a] = (conv.extra[a] + cut - excess).number();
    axis.pad_before = auto_pad(op) == "SAME_UPPER" ? cut / 2 : cut - cut / 2;
    axis.pad_after = cut - axis.pad_before;
  }
  return emit(conv, conv_operands(op));
}

/// The windows of a pooling. `rounded` has the further padding that makes room for those of ceil mode.
struct Windows {
  explicit Windows(const Call& op)
      : kernel(checked_kernel(op, op.integers("kernel_shape"))), window(sliding_window(op, kernel)), rounded(window) {
    if (!op.flag("ceil_mode") || auto_pad(op) != "NOTSET") return;
    // Ceil mode keeps a window that sticks out, but only if it starts before the padding.
    for (size_t a = 0; a < kernel.size(); ++a) {
      WindowAxis& axis = rounded.axes[a];
      axis.pad_after = std::max(axis.pad_after, std::min(axis.pad_after + axis.stride, axis.span(kernel[a])) - 1);
    }
  }

  bool is_dilated() const {
    return std::ranges::any_of(window.axes, [](const WindowAxis& axis) { return axis.dilation > 1; });
  }

  bool may_stick_out(Value x) const {
    return std::ranges::any_of(axis_range(0, kernel.size()), [&](int a) {
      return rounded.output_size(a, x.dim(a + 2), kernel[a]) != window.output_size(a, x.dim(a + 2), kernel[a]);
    });
  }

  /// For the rare poolings that the primitive lacks: the input positions [windows, taps, 1...] along a spatial axis.
  Value taps(Value x, size_t a) const {
    require<UnsupportedError>(window.padding == Padding::given, "this kind of pooling needs fixed sizes for auto_pad");
    Measure measure(x.graph());
    const Value count = measure.list({rounded.output_size(a, measure(x)[a + 2], kernel[a])});
    const auto number = [&](int64_t n) { return integers(x.graph(), {n}); };
    const WindowAxis& axis = rounded.axes[a];
    const Value starts = unsqueeze(arange(count) * number(axis.stride) - number(axis.pad_before), 1);
    Value positions = starts + arange(number(kernel[a])) * number(axis.dilation);
    for (size_t later = a + 1; later < kernel.size(); ++later) positions = unsqueeze(positions, -1);
    return positions;
  }

  Shape kernel;
  Window window;
  Window rounded;
};

Value lies_in(Value positions, Value begin, Value end) {
  return binary(BinaryFunction::logical_and, binary(BinaryFunction::less_equal, begin, positions),
                less(positions, end));
}

/// Replaces an axis of `x` by the two of `taps`, with `outside` for padding.
Value at_taps(Value x, Value taps, int axis, double outside) {
  const Value zero = scalar_like(taps, 0);
  const Value inside = lies_in(taps, zero, length_of(x, axis));
  const Value flat = flatten(select(inside, taps, zero), 1, taps.rank());
  return select(inside, gather(x, flat, axis), scalar_like(x, outside));
}

/// The position of each element of `x` in the whole tensor, with the spatial axes in either order.
Value flat_positions(Value x, bool column_major) {
  Axes order = axis_range(0, x.rank());
  if (column_major) std::reverse(order.begin() + 2, order.end());
  Value position = scalar(x.graph(), DType::int64, 0);
  for (const int axis : order) position = position * length_of(x, axis) + positions_along(x, axis);
  return position;
}

Results lower_max_pool(const Call& op) {
  const Windows windows(op);
  const DType dtype = op.x().dtype();
  Value x = is_float(dtype) ? op.x() : cast(op.x(), DType::float64);
  if (!windows.is_dilated() && !op.has_output(1)) {
    return cast(emit(Pool{Pooling::max, windows.kernel, windows.rounded}, {x}), dtype);
  }
  Value positions = flat_positions(x, op.flag("storage_order"));
  for (int axis = static_cast<int>(x.rank()) - 1; axis >= 2; --axis) {
    const Value taps = windows.taps(x, axis - 2);
    const Value candidates = at_taps(x, taps, axis, -HUGE_VAL);
    const Value best = emit(ArgExtreme{Reduction::max, axis + 1}, {candidates});
    positions = squeeze(gather_elements(at_taps(positions, taps, axis, -1), best, axis + 1), {axis + 1});
    x = squeeze(gather_elements(candidates, best, axis + 1), {axis + 1});
  }
  return {cast(x, dtype), positions};
}

/// The sums of the windows along one spatial axis.
Value window_sums(Value x, Value taps, int axis) {
  return reduce(Reduction::sum, at_taps(x, taps, axis, 0), {axis + 1}, ReducedAxes::dropped);
}

Value lower_average_pool(const Call& op) {
  const Windows windows(op);
  Value x = op.x();
  const auto is_padded = [](const WindowAxis& axis) { return axis.pad_before + axis.pad_after > 0; };
  const bool counts_padding =
      op.flag("count_include_pad") && (windows.window.is_same() || std::ranges::any_of(windows.window.axes, is_padded));
  if (!windows.is_dilated() && (!counts_padding || windows.rounded == windows.window)) {
    return emit(Pool{counts_padding ? Pooling::padded_average : Pooling::average, windows.kernel, windows.rounded},
                {x});
  }
  require<UnsupportedError>(!windows.is_dilated() || !op.flag("count_include_pad") || !windows.may_stick_out(x),
                            "engines disagree on the divisor of a dilated window that sticks out");
  for (const int axis : axis_range(2, x.rank())) {
    const WindowAxis counted = counts_padding ? windows.window.axes[axis - 2] : WindowAxis();
    const Value taps = windows.taps(x, axis - 2);
    const Value counts = lies_in(taps, integers(op.graph(), {-counted.pad_before}),
                                 length_of(x, axis) + integers(op.graph(), {counted.pad_after}));
    const Value divisor = reduce(Reduction::sum, cast(counts, x.dtype()), {1}, ReducedAxes::dropped);
    x = window_sums(x, taps, axis) / maximum(divisor, scalar_like(x, 1));
  }
  return x;
}

Value lower_lp_pool(const Call& op) {
  const Windows windows(op);
  const auto order = static_cast<double>(op.integer("p", 2));
  require(order > 0, "p must be positive, but is ", order);
  require_float(op.x().type());
  const auto power = [](Value x, double y) { return binary(BinaryFunction::power, x, scalar_like(x, y)); };
  Value x = power(unary(UnaryFunction::abs, op.x()), order);
  for (const int axis : axis_range(2, x.rank())) x = window_sums(x, windows.taps(x, axis - 2), axis);
  return power(x, 1 / order);
}

}  // namespace

Conv convolution(const Call& op) { return {sliding_window(op, conv_kernel(op)), op.integer("group", 1)}; }

OpMappings spatial_ops() {
  return {
      {"AveragePool", "X : auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
       lower_average_pool},
      {"Conv", "X W B : auto_pad dilations group kernel_shape pads strides", lower_conv},
      {"ConvTranspose", "X W B : auto_pad dilations group kernel_shape output_padding output_shape pads strides",
       lower_conv_transpose},
      {"LpPool", "X : auto_pad ceil_mode dilations kernel_shape p pads strides", lower_lp_pool},
      {"MaxPool", "X : auto_pad ceil_mode dilations kernel_shape pads storage_order strides", lower_max_pool},
  };
}

}  // namespace sampan::formats::onnx
