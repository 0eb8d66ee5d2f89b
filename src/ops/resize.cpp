#include "ops/resize.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "ops/resample.h"
#include "ops/window.h"

namespace sampan::ir {

namespace {

/// The general form of a nearest Resize.
Resample as_resample(const Resize& op) {
  using enum Resample::Rounding;
  using enum Resample::Grid;
  constexpr std::array roundings{down, half_up, down, half_down, up};
  constexpr std::array grids{from_origin, half_pixel, align_corners};
  return {.grid = grids.at(static_cast<size_t>(op.mapping)),
          .rounding = roundings.at(static_cast<size_t>(op.interpolation))};
}

}  // namespace

std::vector<Resize::Tap> Resize::taps(size_t axis, const Shape& inputs, const Shape& outputs,
                                      const std::optional<Tensor>& scales) const {
  const int64_t input = inputs[axis];
  const int64_t output = outputs[axis];
  if (output == 1 && !centres_lone_output) return {{0, 0, 0}};
  const float scale =
      scales && inputs != outputs && mapping != Mapping::align_corners ? scales->values<float>()[axis] : 0;
  std::vector<Tap> all;
  all.reserve(output);
  if (interpolation != Interpolation::linear &&
      (scale <= 0 || divides_by_scale || interpolation > Interpolation::linear)) {
    const Resample general = as_resample(*this);
    for_each_index(output, [&](int64_t i) {
      const int64_t position = general.nearest(i, input, output, scale);
      all.push_back({position, position, 0});
    });
    return all;
  }
  // These positions are computed in float32, as Paddle does.
  const auto real = [](int64_t n) { return static_cast<float>(n); };
  float ratio = scale > 0 ? 1 / scale : real(input) / real(output);
  if (mapping == Mapping::align_corners) ratio = real(input - 1) / real(std::max<int64_t>(output - 1, 1));
  for_each_index(output, [&](int64_t i) {
    float at = mapping == Mapping::half_pixel ? ratio * (real(i) + 0.5F) - 0.5F : ratio * real(i);
    if (interpolation == Interpolation::nearest) at += 0.5F;
    at = at > 0 ? std::min(at, real(input - 1)) : 0;
    const int64_t below = std::min(static_cast<int64_t>(at), input - 1);
    const float weight = interpolation == Interpolation::linear ? at - real(below) : 0;
    all.push_back({below, weight > 0 ? std::min(below + 1, input - 1) : below, weight});
  });
  return all;
}

Attributes Resize::attributes() const {
  constexpr std::array interpolations{"nearest_below", "nearest", "linear", "nearest_half_down", "nearest_above"};
  constexpr std::array mappings{"from_origin", "half_pixel", "align_corners"};
  Attributes all{{"interpolation", interpolations.at(static_cast<size_t>(interpolation))},
                 {"mapping", mappings.at(static_cast<size_t>(mapping))},
                 {"centres_lone_output", centres_lone_output}};
  if (divides_by_scale) all.emplace_back("divides_by_scale", true);
  return all;
}

Type Resize::infer(Types operands) const {
  const Type& x = operands[0];
  if (interpolation == Interpolation::linear) require_float(x);
  const Dims sizes = list_entries(operands[1], "the output size");
  require(sizes.size() + 2 == x.rank(), "the output size ", sizes, " does not fit the spatial axes of ", x.shape);
  if (operands.size() > 2) {
    require(operands[2].dtype == DType::float32 && operands[2].shape == Dims{std::ssize(sizes)},
            "needs one float32 scale for each spatial axis, not ", operands[2]);
  }
  Type type(x.dtype, x.shape);
  for (size_t a = 0; a < sizes.size(); ++a) {
    require(x.shape[a + 2] != 0 && sizes[a] != 0, "cannot resize ", x.shape, " to ", sizes);
    type.shape[a + 2] = sizes[a];
  }
  return type;
}

void Resize::reference(Tensors operands, Tensor& out) const {
  with_number_type(out.dtype(), [&]<class Number>(Number) {
    Working<Number> x = working_copy<Number>(operands[0]);
    Shape shape = operands[0].shape();
    for (size_t axis = 2; axis < shape.size(); ++axis) {
      const Around around(shape, axis);
      shape[axis] = out.shape()[axis];
      const Reservation table(shape[axis] * sizeof(Tap));
      const std::vector<Tap> all = taps(axis - 2, spatial(operands[0].shape()), spatial(out.shape()),
                                        operands.size() > 2 ? std::optional(operands[2]) : std::nullopt);
      Working<Number> y;
      y.reserve(element_count(shape));
      for (int64_t o = 0; o < around.outer; ++o) {
        for (const Tap& tap : all) {
          const Number* below = &x[(o * around.length + tap.below) * around.inner];
          const Number* above = &x[(o * around.length + tap.above) * around.inner];
          const auto weight = static_cast<Number>(tap.weight);
          for_each_index(around.inner, [&](int64_t i) {
            y.push_back(weight == 0 ? below[i] : (1 - weight) * below[i] + weight * above[i]);
          });
        }
      }
      x = std::move(y);
    }
    store(x, out);
  });
}

}  // namespace sampan::ir
