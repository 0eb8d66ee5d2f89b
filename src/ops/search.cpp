#include "ops/search.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/elements.h"
#include "ops/cast.h"
#include "ops/reshape.h"
#include "ops/scatter.h"
#include "ops/sizes.h"

namespace sampan::ir {
namespace {

/// Integers that are ordered as the elements are.
Working<int64_t> sort_keys(const Tensor& x) {
  if (!is_float(x.dtype())) return working_copy<int64_t>(x);
  Working<int64_t> keys;
  keys.reserve(x.size());
  for (const double value : working_copy<double>(x)) {
    checkpoint();
    const auto magnitude = std::bit_cast<int64_t>(std::abs(value));
    keys.push_back(std::isnan(value) ? std::numeric_limits<int64_t>::max() : value < 0 ? -magnitude : magnitude);
  }
  return keys;
}

Tensor vector_of(const Working<int64_t>& numbers) { return tensor_of({std::ssize(numbers)}, numbers); }

}  // namespace

Type TopK::infer(Types operands) const {
  const Type& x = operands[0];
  const Dims k = list_entries(operands[1], "k");
  require(k.size() == 1, "k must be one number, but has ", k.size());
  require(!is_negative(k[0]) && !is_negative(x.dim(axis) - k[0]), "cannot take k=", k[0], " elements from axis ", axis,
          " of ", x.shape);
  Type type(DType::int64, x.shape);
  type.shape[axis] = k[0];
  return type;
}

void TopK::reference(Tensors operands, Tensor& out) const {
  const auto [outer, length, inner] = Around(operands[0].shape(), axis);
  const int64_t k = out.shape()[axis];
  const Working<int64_t> keys = sort_keys(operands[0]);
  const std::span<int64_t> positions = out.values<int64_t>();
  auto line = filled<std::pair<int64_t, int64_t>>(length);
  for (int64_t at = 0; at < outer * inner; ++at) {
    for (int64_t i = 0; i < length; ++i) {
      checkpoint();
      const int64_t key = keys[(at / inner * length + i) * inner + at % inner];
      line[i] = {direction == Direction::descending ? ~key : key, i};
    }
    std::nth_element(line.begin(), line.begin() + k, line.end(), with_checkpoints());
    std::sort(line.begin(), line.begin() + k, with_checkpoints());
    const int64_t first = at / inner * k * inner + at % inner;
    for_each_index(k, [&, step = inner](int64_t i) { positions[first + i * step] = line[i].second; });
  }
}

Ranking top_k(Value x, Value k, int64_t axis, Direction direction) {
  const Value positions = emit(TopK{normalize_axis(axis, x.rank()), direction}, {x, cast(as_vector(k), DType::int64)});
  return {gather_elements(x, positions, axis), positions};
}

Ranking sort(Value x, int64_t axis, Direction direction) {
  Measure measure(x.graph());
  const Size length = measure(x)[normalize_axis(axis, x.rank())];
  return top_k(x, measure.list({length}), axis, direction);
}

Type NonZero::infer(Types operands) const { return {DType::int64, {Size::symbol(), std::ssize(operands[0].shape)}}; }

std::vector<Tensor> NonZero::compute(Tensors operands) const {
  const Reservation copy(operands[0].size());
  const Tensor truths = converted(operands[0], DType::boolean);
  const std::span<const std::byte> bytes(truths.bytes(), truths.size());
  int64_t count = 0;
  for_each_index(truths.size(), [&](int64_t i) { count += bytes[i] != std::byte{0}; });
  Shape index(truths.rank());
  // Each index is written, and only a true one is kept: a branch here would often be mispredicted.
  Working<int64_t> coordinates = filled<int64_t>((count + 1) * std::ssize(index));
  int64_t* next = coordinates.data();
  for_each_index(truths.size(), [&](int64_t i) {
    for (size_t axis = 0; axis < index.size(); ++axis) next[axis] = index[axis];
    next += index.size() * static_cast<size_t>(bytes[i] != std::byte{0});
    next_index(index, truths.shape());
  });
  coordinates.resize(count * index.size());
  return {tensor_of({count, std::ssize(index)}, coordinates)};
}

Attributes Unique::attributes() const {
  constexpr std::array groupings{"sorted", "first_seen", "consecutive"};
  return {{"axis", axis}, {"grouping", groupings.at(static_cast<size_t>(grouping))}};
}

std::vector<Type> Unique::infer(Types operands) const {
  const Type per_group(DType::int64, {Size::symbol()});
  return {per_group, Type(DType::int64, {operands[0].dim(axis)}), per_group};
}

std::vector<Tensor> Unique::compute(Tensors operands) const {
  Axes order = axis_range(0, operands[0].rank());
  std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
  const Reservation copy(operands[0].byte_size());
  const Working<int64_t> keys = sort_keys(transposed(operands[0], order));
  const int64_t length = operands[0].shape()[axis];
  const int64_t width = length == 0 ? 0 : std::ssize(keys) / length;
  const auto row = [&](int64_t i) {
    checkpoint(width + 1);
    return std::span(keys).subspan(i * width, width);
  };
  Working<int64_t> sorted = filled<int64_t>(length);
  std::iota(sorted.begin(), sorted.end(), 0);
  if (grouping != Grouping::consecutive) {
    std::ranges::stable_sort(
        sorted, [&](int64_t a, int64_t b) { return std::ranges::lexicographical_compare(row(a), row(b)); });
  }
  Working<int64_t> first;
  Working<int64_t> leaders = filled<int64_t>(length);
  for (const int64_t i : sorted) {
    if (first.empty() || !std::ranges::equal(row(first.back()), row(i))) first.push_back(i);
    leaders[i] = first.back();
  }
  if (grouping == Grouping::first_seen) std::ranges::sort(first, with_checkpoints());
  Working<int64_t> inverse = filled<int64_t>(length);
  Working<int64_t> counts = filled<int64_t>(std::ssize(first));
  for_each_index(std::ssize(first), [&](int64_t group) { inverse[first[group]] = group; });
  for (int64_t i = 0; i < length; ++i) {
    checkpoint();
    inverse[i] = inverse[leaders[i]];
    ++counts[inverse[i]];
  }
  return {vector_of(first), vector_of(inverse), vector_of(counts)};
}

Groups unique(Value x, int64_t axis, Grouping grouping) {
  const std::vector<Value> found = x.graph().add(Unique{normalize_axis(axis, x.rank()), grouping}, {x});
  return {gather(x, found[0], axis), found[0], found[1], found[2]};
}

}  // namespace sampan::ir
