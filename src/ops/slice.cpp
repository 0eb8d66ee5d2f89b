#include "ops/slice.h"

#include <algorithm>

#include "ops/constants.h"
#include "ops/expand.h"
#include "ops/sizes.h"

namespace sampan::ir {
namespace {

/// A bound as a position in [lowest, length + lowest], where `lowest` is -1 when walking backwards.
Size position(const Size& bound, const Size& length, int64_t lowest) {
  if (bound.is_number()) {
    const int64_t number = bound.number();
    if (number == Slice::beyond || number >= max_elements) return length + lowest;
    if (number == -Slice::beyond || number == INT32_MIN || number < -max_elements) return lowest;
  }
  if (bound == 0 && lowest == 0) return 0;
  if (bound.is_non_negative()) return min(bound, length + lowest);
  if (is_negative(bound)) return max(bound + length, lowest);
  return Size::signed_symbol();
}

struct Location {
  int64_t offset;
  Strides strides;
  Shape shape;
};

/// The part of `whole` that operands 1 to 3 select.
Location locate(const Slice& slice, const Tensor& whole, Tensors operands) {
  const std::array types{Type::shaped_like(whole), Type::of(operands[1]), Type::of(operands[2]), Type::of(operands[3])};
  const std::array pointers{types.data(), &types[1], &types[2], &types[3]};
  Strides strides = row_major_strides(whole.shape());
  const int64_t offset = slice.narrow(Types(pointers), strides);
  return {offset, std::move(strides), to_shape(slice.infer(Types(pointers)).shape)};
}

}  // namespace

Slice::Cut Slice::cut(const Size& length, const Size& start, const Size& end, const Size& step) {
  if (!step.is_number()) return {Size::symbol(), step, Size::symbol()};
  require(step != 0, "a slice's step must not be 0");
  const int64_t stride = std::clamp(step.number(), -max_elements, max_elements);
  const int64_t lowest = stride < 0 ? -1 : 0;
  const Size first = position(start, length, lowest);
  const Size last = position(end, length, lowest);
  const Size distance = stride < 0 ? first - last : last - first;
  return {first, stride, ceil_div(first == 0 && stride > 0 ? distance : max(distance, 0), Size(std::abs(stride)))};
}

std::vector<Slice::Cut> Slice::cuts(Types operands) const {
  const Type& x = operands[0];
  const Dims starts = list_entries(operands[1], "starts");
  const Dims ends = list_entries(operands[2], "ends");
  const Dims steps = list_entries(operands[3], "steps");
  require(starts.size() == axes.size() && ends.size() == axes.size() && steps.size() == axes.size(), "axes ", axes,
          " need as many starts, ends and steps, but these are ", starts, ", ", ends, " and ", steps);
  std::vector<Cut> all;
  all.reserve(x.rank());
  for (const Size& length : x.shape) all.push_back({0, 1, length});
  std::vector<bool> seen(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = normalize_axis(axes[i], x.rank());
    require(!seen[axis], "axes ", axes, " name one axis twice");
    seen[axis] = true;
    all[axis] = cut(x.shape[axis], starts[i], ends[i], steps[i]);
  }
  return all;
}

int64_t Slice::narrow(Types operands, Strides& strides) const {
  const std::vector<Cut> all = cuts(operands);
  int64_t offset = 0;
  for (size_t axis = 0; axis < all.size(); ++axis) {
    if (all[axis].count.number() > 0) offset += all[axis].start.number() * strides[axis];
    if (all[axis].count.number() > 1) strides[axis] *= all[axis].step.number();
  }
  return offset;
}

Type Slice::infer(Types operands) const {
  const Type& x = operands[0];
  const std::vector<Cut> all = cuts(operands);
  Type type(x.dtype, {});
  for (const Cut& kept : all) type.shape.push_back(kept.count);
  if (x.elements && x.rank() == 1 && type.is_size_list() && all[0].start.is_number()) {
    type.elements.emplace();
    for (int64_t i = 0; i < all[0].count.number(); ++i)
      type.elements->push_back((*x.elements)[(all[0].start + all[0].step * i).number()]);
  }
  return type;
}

void Slice::reference(Tensors operands, Tensor& out) const {
  const auto [offset, strides, shape] = locate(*this, operands[0], operands);
  const size_t size = size_of(out.dtype());
  copy_strided(shape, size, operands[0].bytes() + offset * size, strides, out.bytes(), row_major_strides(out.shape()));
}

Value Slice::grad(const Backward& at) const {
  const Value zeros = expand(scalar_like(at.x(), 0), shape_of(at.x()));
  return emit(ReplaceSlice{*this}, {zeros, at.x(1), at.x(2), at.x(3), at.dy()});
}

Type ReplaceSlice::infer(Types operands) const {
  const Type& x = operands[0];
  const Dims& given = operands[4].shape;
  require_same_dtype(x, operands[4]);
  const Dims part = slice.infer(operands).shape;
  const auto fits = [](const Size& from, const Size& to) { return from == 1 || !differ(from, to); };
  require(given.size() <= part.size() && std::equal(given.rbegin(), given.rend(), part.rbegin(), fits),
          "a value of shape ", given, " does not fill a slice of shape ", part);
  return {x.dtype, x.shape};
}

void ReplaceSlice::reference(Tensors operands, Tensor& out) const {
  const Tensor& value = operands[4];
  const auto [offset, strides, part] = locate(slice, out, operands);
  const size_t size = size_of(out.dtype());
  if (out.bytes() != operands[0].bytes()) copy_bytes(operands[0].bytes(), out.byte_size(), out.bytes());
  copy_strided(part, size, value.bytes(),
               broadcast_strides(value.shape(), row_major_strides(value.shape()), part.size()),
               out.bytes() + offset * size, strides);
}

Value slice(Value x, Axes axes, Value starts, Value ends, Value steps) {
  if (!steps) steps = integers(x.graph(), Shape(axes.size(), 1));
  return emit(Slice{std::move(axes)}, {x, starts, ends, steps});
}

Value slice(Value x, int axis, int64_t start, int64_t end, int64_t step) {
  Graph& graph = x.graph();
  return slice(x, {axis}, integers(graph, {start}), integers(graph, {end}), integers(graph, {step}));
}

}  // namespace sampan::ir
