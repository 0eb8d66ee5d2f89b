#include "ops/window.h"

#include <algorithm>

namespace sampan::ir {
namespace {

/// Keeps all index arithmetic on windows far from overflow.
constexpr int64_t max_setting = 1 << 20;

}  // namespace

std::string to_string(const WindowAxis& axis) {
  return text("stride ", axis.stride, axis.dilation == 1 ? "" : text(" dilation ", axis.dilation), " pad ",
              axis.pad_before, "+", axis.pad_after);
}

std::string to_string(const Window& window) {
  return text(window.axes, window.padding == Padding::same         ? " same"
                           : window.padding == Padding::given_ceil ? " ceil"
                                                                   : "");
}

Attributes Window::attributes(const Attributes& others) const {
  constexpr std::array paddings{"given", "ceil", "same", "same_lower"};
  const auto each = [&](int64_t WindowAxis::* member) {
    Shape all;
    for (const WindowAxis& axis : axes) all.push_back(axis.*member);
    return all;
  };
  Attributes all{{"strides", each(&WindowAxis::stride)},
                 {"dilations", each(&WindowAxis::dilation)},
                 {"pads_before", each(&WindowAxis::pad_before)},
                 {"pads_after", each(&WindowAxis::pad_after)},
                 {"padding", paddings.at(static_cast<size_t>(padding))}};
  all.insert(all.end(), others.begin(), others.end());
  return all;
}

void Window::check(size_t rank) const {
  require(axes.size() == rank, "the input has ", rank, " spatial axes, but the window has ", axes.size());
  for (const WindowAxis& axis : axes) {
    require(axis.stride > 0 && axis.dilation > 0, "strides and dilations must be positive, but the window is ", *this);
    require(axis.pad_before >= 0 && axis.pad_after >= 0, "padding must not be negative, but the window is ", *this);
    require(std::max({axis.stride, axis.dilation, axis.pad_before, axis.pad_after}) <= max_setting, "the window ",
            *this, " is too large");
  }
}

Size Window::output_size(size_t axis, const Size& input, const Size& kernel) const {
  const WindowAxis& a = axes[axis];
  require(kernel != 0 && !is_negative(kernel), "the kernel size must be positive, but is ", kernel);
  const Size span = (kernel - 1) * a.dilation + 1;
  require(!is_negative(max_elements - span), "a kernel of ", kernel, " with ", a, " is too large");
  if (padding == Padding::same) return ceil_div(input, Size(a.stride));
  const Size room = input + a.pad_before + a.pad_after - span;
  Size size = (padding == Padding::given_ceil ? ceil_div(room, Size(a.stride)) : floor_div(room, Size(a.stride))) + 1;
  require(!is_negative(size - 1), "spatial axis ", axis, " of size ", input, " is too short for a kernel of ", kernel,
          " with ", a);
  return size;
}

WindowAxis Window::resolved(size_t axis, int64_t input, int64_t kernel) const {
  WindowAxis a = axes[axis];
  if (padding == Padding::same) {
    const int64_t total = std::max<int64_t>((ceil_div(input, a.stride) - 1) * a.stride + a.span(kernel) - input, 0);
    a.pad_before = total / 2;
    a.pad_after = total - a.pad_before;
  }
  return a;
}

Working<int64_t> tap_positions(const Window& window, const Shape& input, const Shape& kernel, const Shape& output,
                               const Shape& tap) {
  std::vector<WindowAxis> axes;
  for (size_t axis = 0; axis < input.size(); ++axis) axes.push_back(window.resolved(axis, input[axis], kernel[axis]));
  Working<int64_t> positions = filled<int64_t>(element_count(output));
  Shape at(output.size());
  for (int64_t& position : positions) {
    checkpoint();
    for (size_t a = 0; a < axes.size() && position >= 0; ++a) {
      const int64_t i = at[a] * axes[a].stride + tap[a] * axes[a].dilation - axes[a].pad_before;
      position = i >= 0 && i < input[a] ? position * input[a] + i : -1;
    }
    next_index(at, output);
  }
  return positions;
}

}  // namespace sampan::ir
