#include "devices/cpu/lowering/windows.h"

#include <algorithm>

#include "base/elements.h"
#include "devices/cpu/operators/operators.h"
#include "ops/binary.h"
#include "ops/matmul.h"
#include "ops/pad.h"
#include "ops/reshape.h"
#include "ops/sizes.h"
#include "ops/slice.h"
#include "ops/transpose.h"

namespace sampan::cpu {
namespace {

using namespace ir;

/// It bounds the nodes that one convolution becomes, and the copies of a planar one.
constexpr int64_t most_window_parts = 128;

Value with_channels_last(Value x) { return transpose(x, channels_last(x.rank())); }
Value with_channels_first(Value x) { return transpose(x, inverse(channels_last(x.rank()))); }

Value moved_axis(Value x, int from, int to) {
  Axes order = row_major(x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return transpose(x, std::move(order));
}

Value at_index(Value x, int axis, int64_t index) { return squeeze(slice(x, axis, index, index + 1), {axis}); }

/// With the axis split in two, of which the outer has this size.
Value split_axis(Value x, int axis, int64_t outer) {
  return reshape_by(x, [&](Dims dims) {
    dims[axis] = floor_div(dims[axis], Size(outer));
    dims.insert(dims.begin() + axis, outer);
    return dims;
  });
}

/// Undoes `flatten(like, 0, 2)` on the first axis of `x`.
Value with_batch_of(Value x, Value like) {
  Measure measure(x.graph());
  Dims dims = measure(x);
  const Dims leading = measure(like);
  dims[0] = leading[1];
  dims.insert(dims.begin(), leading[0]);
  return reshape(x, measure.list(std::move(dims)));
}

/// x [N, C, ...] as a dense [N, ..., C], padded along the first `count` spatial axes.
Value padded_pixels(Value x, Value w, const Window& window, size_t count) {
  const Value turned = with_channels_last(x);
  const Value pixels = reshape_like(flatten(turned, 1, x.rank()), turned);
  Measure measure(x.graph());
  const Dims sizes = measure(x);
  Dims before(x.rank(), 0);
  Dims after(x.rank(), 0);
  for (size_t a = 0; a < count; ++a) {
    const WindowAxis& axis = window.axes[a];
    before[a + 1] = axis.pad_before;
    after[a + 1] = axis.pad_after;
    if (!window.is_same()) continue;
    const Size reach = (ceil_div(sizes[a + 2], Size(axis.stride)) - 1) * axis.stride + axis.span(w.dim(a + 2).number());
    const Size total = max(reach - sizes[a + 2], Size(0));
    before[a + 1] = floor_div(total + (window.padding == Padding::same ? 0 : 1), Size(2));
    after[a + 1] = total - before[a + 1];
  }
  const bool is_bare = before == Dims(x.rank(), 0) && after == before;
  return is_bare ? pixels : pad(pixels, measure.list(before), measure.list(after));
}

Value unfolded(Value pixels, int axis, int64_t taps, const WindowAxis& window) {
  return emit(Unfold{axis, taps, window.stride, window.dilation}, {pixels});
}

/// A sum of one convolution for each tap along the first spatial axis, whose positions join the batch.
Value as_sum_of_planes(Value x, Value w, Conv conv) {
  const Value windows = unfolded(padded_pixels(x, w, conv.window, 1), 1, w.dim(2).number(), conv.window.axes[0]);
  conv.window.axes.erase(conv.window.axes.begin());
  Value total;
  for (int64_t tap = 0; tap < w.dim(2).number(); ++tap) {
    const Value planes = with_channels_first(flatten(at_index(windows, 2, tap), 0, 2));
    const Value term = emit(conv, {planes, at_index(w, 2, tap)});
    total = total ? term + total : term;
  }
  return moved_axis(with_batch_of(total, windows), 1, 2);
}

/// Adds to `total` a matrix product for each tap of the spatial axes from `axis` on, the last aside: along that one, a
/// window's pixels lie in one run. The weights are [taps..., groups, inputs, outputs], and the result is
/// [N, positions..., groups, last positions, outputs].
Value add_products(Value total, Value pixels, Value weights, const Conv& conv, int axis) {
  const Value windows = unfolded(pixels, axis + 1, weights.dim(0).number(), conv.window.axes[axis]);
  if (axis + 1 == std::ssize(conv.window.axes)) {
    const Value rows =
        flatten(moved_axis(split_axis(windows, axis + 3, conv.groups), axis + 3, axis + 1), axis + 3, axis + 5);
    const Value term = matmul(rows, flatten(moved_axis(weights, 0, 1), 1, 3));
    return total ? term + total : term;
  }
  for (int64_t tap = 0; tap < weights.dim(0).number(); ++tap)
    total = add_products(total, at_index(windows, axis + 2, tap), at_index(weights, 0, tap), conv, axis + 1);
  return total;
}

Value as_sum_of_products(Value x, Value w, const Conv& conv) {
  const auto count = static_cast<int>(conv.window.axes.size());
  Axes order = axis_range(3, w.rank() + 1);
  order.insert(order.end(), {0, 2, 1});
  const Value weights = transpose(split_axis(w, 0, conv.groups), order);
  const Value sums = add_products({}, padded_pixels(x, w, conv.window, count), weights, conv, 0);
  return with_channels_first(flatten(moved_axis(sums, count, count + 1), count + 1, count + 3));
}

/// What each position along the first spatial axis gives for each tap, added up where they overlap.
Value as_overlaps(Value x, Value w, ConvTranspose op) {
  const OverlapAdd add{op.window.axes[0], op.extra[0]};
  const Value by_position = moved_axis(x, 2, 1);
  const Value by_tap = flatten(moved_axis(w, 2, 1), 1, 3);
  Value terms;  // [N, positions, ..., groups, taps x outputs]
  if (x.rank() == 3) {
    terms = moved_axis(
        matmul(moved_axis(split_axis(by_position, 2, op.groups), 2, 1), split_axis(by_tap, 0, op.groups)), 1, 2);
  } else {
    op.window.axes.erase(op.window.axes.begin());
    op.extra.erase(op.extra.begin());
    const Value planes = with_channels_last(emit(op, {flatten(by_position, 0, 2), by_tap}));
    terms = split_axis(with_batch_of(planes, by_position), static_cast<int>(x.rank()) - 1, op.groups);
  }
  const auto last = static_cast<int>(x.rank());
  const Value sums = emit(add, {moved_axis(split_axis(terms, last, w.dim(2).number()), last, 2)});
  return with_channels_first(flatten(sums, last - 1, last + 1));
}

/// A convolution along one axis is one over images of a single row.
Value on_single_rows(Value x, Value w, ConvTranspose op, Value bias) {
  op.window.axes.insert(op.window.axes.begin(), WindowAxis{});
  op.extra.insert(op.extra.begin(), 0);
  std::vector operands{unsqueeze(x, 2), unsqueeze(w, 2)};
  if (bias) operands.push_back(bias);
  const Value images = emit(std::move(op), std::move(operands));
  return has_operator(images.node()) ? squeeze(images, {2}) : Value();
}

bool suits_planes(Value x, Value w, const Conv& conv) {
  constexpr int64_t most_outputs = 4;  // of a group
  constexpr int64_t least_channels_of_a_vector = 8;
  constexpr int64_t least_positions = 256;
  double phases = 1;
  for (const WindowAxis& axis : conv.window.axes) phases *= static_cast<double>(axis.stride);
  const Size positions = product(std::span(x.shape()).subspan(2));
  const int64_t inputs = w.dim(1).number();
  const bool has_few_channels = inputs * conv.groups < least_channels_of_a_vector;
  return x.dtype() == DType::float32 && w.dim(0).number() <= most_outputs * conv.groups &&
         phases <= most_window_parts &&
         (w.is_constant() ? has_few_channels && (!positions.is_number() || positions.number() >= least_positions)
                          : has_few_channels || inputs == 1);
}

Value expanded_conv(Value x, Value w, Value bias, const Conv& conv, bool is_served) {
  if (suits_planes(x, w, conv)) return emit(PlanarConv{conv}, {x, w});
  if (is_served || conv.window.padding == Padding::given_ceil) return {};
  const Shape kernel = spatial(to_shape(w.shape()));
  if (element_count(std::span(kernel).first(kernel.size() - 1)) > most_window_parts) return {};
  if (!w.is_constant() || x.dtype() != DType::float32) return as_sum_of_products(x, w, conv);
  if (x.rank() > 4) return as_sum_of_planes(x, w, conv);
  return bias ? emit(conv, {x, w}) : Value();
}

Value expanded_window(const Match& match) {
  const Node& node = match.root().node();
  const Value x = node.operand(0);
  const Value w = node.operand(1);
  const Value bias = node.operands().size() > 2 ? node.operand(2) : Value();
  Value sums;
  if (const auto* conv = node.op().as<Conv>()) {
    sums = expanded_conv(x, w, bias, *conv, has_operator(node));
  } else if (!has_operator(node) && x.dtype() == DType::float32) {
    const auto& op = *node.op().as<ConvTranspose>();
    if (const Value rows = x.rank() == 3 ? on_single_rows(x, w, op, bias) : Value()) return rows;
    sums = bias && !bias.is_constant() ? emit(op, {x, w}) : as_overlaps(x, w, op);
  }
  return sums && bias ? sums + along_axis(bias, sums, 1) : sums;
}

bool is_expandable_window(Value value) {
  if (value.producer<Conv>() == nullptr && value.producer<ConvTranspose>() == nullptr) return false;
  const Type& w = value.node().operand(1).type();
  return size_of(w.dtype) >= sizeof(float) && w.is_static() && w.count() != 0 && w.rank() >= 3 &&
         w.rank() + 2 <= max_rank;
}

}  // namespace

Strides Unfold::strides(Strides given, const Shape& shape) const {
  given.insert(given.begin() + axis + 1, taps > 1 ? given[axis] * dilation : 0);
  if (shape[axis] > 1) given[axis] *= stride;
  return given;
}

Type Unfold::infer(Types operands) const {
  Type type(operands[0].dtype, operands[0].shape);
  const Window window{std::vector<WindowAxis>(axis, {stride, dilation})};
  type.shape[axis] = window.output_size(axis - 1, type.shape[axis], taps);
  type.shape.insert(type.shape.begin() + axis + 1, taps);
  return type;
}

void Unfold::reference(Tensors operands, Tensor& out) const {
  copy_strided(out.shape(), size_of(out.dtype()), operands[0].bytes(),
               strides(row_major_strides(operands[0].shape()), out.shape()), out.bytes(),
               row_major_strides(out.shape()));
}

Type OverlapAdd::infer(Types operands) const {
  Type type(operands[0].dtype, operands[0].shape);
  const Type x(type.dtype, {1, 1, type.shape[1]});
  const Type w(type.dtype, {1, 1, type.shape[2]});
  type.shape[1] = ConvTranspose{{{window}}, 1, {extra}}.infer(Types(std::array{&x, &w})).shape[2];
  type.shape.erase(type.shape.begin() + 2);
  return type;
}

void OverlapAdd::reference(Tensors operands, Tensor& out) const {
  const Around around(out.shape(), 1);
  const int64_t positions = operands[0].shape()[1];
  const int64_t taps = operands[0].shape()[2];
  const Working<double> terms = working_copy<double>(operands[0]);
  Working<double> sums = filled<double>(out.size());
  for_each_index(out.size(), [&](int64_t i) {
    const int64_t first = i / around.inner / around.length * positions * taps;
    for_each_term(i / around.inner % around.length, positions, taps,
                  [&](int64_t term) { sums[i] += terms[(first + term) * around.inner + i % around.inner]; });
  });
  store(sums, out);
}

Rule window_expansion() { return {"expand_window", Pattern::node(is_expandable_window, {}), expanded_window}; }

}  // namespace sampan::cpu
