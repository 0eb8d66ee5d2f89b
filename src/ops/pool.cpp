#include "ops/pool.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/elements.h"

namespace sampan::ir {
namespace {

/// A box is pooled one axis at a time: both the maximum and the mean separate that way.
template <class PoolOp>
void pool_each_axis(const PoolOp& op, const Tensor& input, Tensor& out) {
  const bool is_max = op.pooling == Pooling::max;
  Working<double> x = working_copy<double>(input);
  Shape shape = input.shape();
  for (size_t axis = 2; axis < shape.size(); ++axis) {
    const auto [outer, length, inner] = Around(shape, axis);
    shape[axis] = out.shape()[axis];
    Working<double> y;
    y.reserve(element_count(shape));
    const Reservation table(shape[axis] * sizeof(Pool::Extent));
    const std::vector<Pool::Extent> extents = op.extents(axis - 2, length, shape[axis]);
    for (int64_t o = 0; o < outer; ++o) {
      for (const auto& [range, divisor] : extents) {
        for (int64_t i = 0; i < inner; ++i) {
          checkpoint();
          double total = is_max ? -HUGE_VAL : 0;
          for (int64_t at = range.begin; at < range.end; ++at) {
            checkpoint();
            const double value = x[(o * length + at) * inner + i];
            total = !is_max ? total + value : value > total || std::isnan(value) ? value : total;
          }
          y.push_back(is_max ? total : total / static_cast<double>(divisor));
        }
      }
    }
    x = std::move(y);
  }
  store(x, out);
}

Type pooled_type(const Type& x, const Shape& sizes) {
  require_float(x);
  require(x.rank() == sizes.size() + 2, "pooling by ", sizes, " needs an input of rank ", sizes.size() + 2, ", not ",
          x.shape);
  return {x.dtype, x.shape};
}

}  // namespace

Type Pool::infer(Types operands) const {
  Type type = pooled_type(operands[0], kernel);
  window.check(kernel.size());
  for (size_t a = 0; a < kernel.size(); ++a) {
    require(window.axes[a].dilation == 1, "pooling takes no dilation");
    const WindowAxis& axis = window.axes[a];
    Size& size = type.shape[a + 2];
    const Size least = Size(kernel[a]) - axis.pad_before - axis.pad_after;
    const bool may_be_short =
        keeps_short_window && window.padding == Padding::given && axis.stride > 1 && least.number() > 1;
    if (may_be_short && size != 0 && !is_negative(size - least + axis.stride - 1)) size = max(size, least);
    size = window.output_size(a, size, kernel[a]);
  }
  return type;
}

std::vector<Pool::Extent> Pool::extents(size_t axis, int64_t input, int64_t output) const {
  const WindowAxis a = window.resolved(axis, input, kernel[axis]);
  std::vector<Extent> all;
  all.reserve(output);
  for (int64_t i = 0; i < output; ++i) {
    checkpoint();
    const int64_t begin = i * a.stride - a.pad_before;
    const int64_t end = std::min(begin + kernel[axis], input + (counts_symmetric_padding ? a.pad_before : a.pad_after));
    const Range inside{std::clamp<int64_t>(begin, 0, input), std::clamp<int64_t>(end, 0, input)};
    all.push_back({inside, std::max<int64_t>(pooling == Pooling::padded_average ? end - begin : inside.size(), 1)});
  }
  return all;
}

void Pool::reference(Tensors operands, Tensor& out) const { pool_each_axis(*this, operands[0], out); }

Type AdaptivePool::infer(Types operands) const {
  Type type = pooled_type(operands[0], output);
  std::copy(output.begin(), output.end(), type.shape.begin() + 2);
  return type;
}

std::vector<Pool::Extent> AdaptivePool::extents(size_t, int64_t input, int64_t output) const {
  std::vector<Pool::Extent> all;
  all.reserve(output);
  for (int64_t i = 0; i < output; ++i) {
    checkpoint();
    const Range range{checked_multiply(i, input) / output, ceil_div(checked_multiply(i + 1, input), output)};
    all.push_back({range, range.size()});
  }
  return all;
}

void AdaptivePool::reference(Tensors operands, Tensor& out) const { pool_each_axis(*this, operands[0], out); }

Attributes MaxPoolPositions::attributes() const {
  return std::visit([](const auto& op) { return op.attributes(); }, pool);
}

Type MaxPoolPositions::infer(Types operands) const {
  return {DType::int64, std::visit([&](const auto& op) { return op.infer(operands).shape; }, pool)};
}

void MaxPoolPositions::reference(Tensors operands, Tensor& out) const {
  const Working<double> x = working_copy<double>(operands[0]);
  const Shape input = spatial(operands[0].shape());
  const Shape output = spatial(out.shape());
  const Strides strides = row_major_strides(input);
  const Reservation tables(std::accumulate(output.begin(), output.end(), int64_t{0}) * sizeof(Pool::Extent));
  std::vector<std::vector<Pool::Extent>> extents;
  for (size_t a = 0; a < input.size(); ++a) {
    extents.push_back(std::visit([&](const auto& op) { return op.extents(a, input[a], output[a]); }, pool));
  }
  const std::span<int64_t> positions = out.values<int64_t>();
  Shape at(output.size());
  Shape box(output.size());
  Shape tap(output.size());
  for (int64_t i = 0; i < out.size(); ++i, next_index(at, output)) {
    checkpoint();
    const double* plane = x.data() + i / element_count(output) * element_count(input);
    for (size_t a = 0; a < box.size(); ++a) box[a] = std::max<int64_t>(extents[a][at[a]].range.size(), 0);
    int64_t& best = positions[i] = -1;
    for (int64_t left = element_count(box); left > 0; --left, next_index(tap, box)) {
      checkpoint();
      int64_t position = 0;
      for (size_t a = 0; a < box.size(); ++a) position += (extents[a][at[a]].range.begin + tap[a]) * strides[a];
      if (best < 0 || (!std::isnan(plane[best]) && !(plane[position] <= plane[best]))) best = position;
    }
  }
}

}  // namespace sampan::ir
