#include "ops/resample.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"

namespace sampan::ir {
namespace {

using Filter = Resample::Filter;
using Grid = Resample::Grid;
using Rounding = Resample::Rounding;

/// How one axis changes.
struct Stretch {
  double input;
  double output;
  double scale;
  float stated_scale = 0;  ///< 0 if the sizes give the scale
  double start = 0;
  double end = 1;
};

struct Tap {
  int64_t position;
  double weight;
};

template <class Real>
Real position_of(Grid grid, const Stretch& axis, Real i) {
  const Real quotient = (i + Real(0.5)) / static_cast<Real>(axis.scale);
  const Real half_pixel = quotient - Real(0.5);
  const double last = axis.input - 1;
  switch (grid) {
    case Grid::half_pixel: return half_pixel;
    case Grid::half_pixel_centred: return half_pixel + static_cast<Real>((axis.input - axis.output / axis.scale) / 2);
    case Grid::half_pixel_unless_alone: return axis.output > 1 ? half_pixel : 0;
    case Grid::half_pixel_or_edge: return axis.output > 1 ? half_pixel : Real(-0.5);
    case Grid::align_corners: return axis.output > 1 ? static_cast<Real>(i * last / (axis.output - 1)) : 0;
    case Grid::from_origin: return i / static_cast<Real>(axis.scale);
    case Grid::region: break;
  }
  return static_cast<Real>(last *
                           (axis.start + (axis.end - axis.start) * (axis.output > 1 ? i / (axis.output - 1) : 0.5)));
}

/// The same as a numerator and a denominator, where the sizes give the scale.
std::pair<int64_t, int64_t> exact_position_of(Grid grid, int64_t input, int64_t output, int64_t i) {
  if (grid == Grid::from_origin) return {checked_multiply(i, input), output};
  if (grid == Grid::align_corners) return {checked_multiply(i, input - 1), std::max<int64_t>(output - 1, 1)};
  if (output == 1 && (grid == Grid::half_pixel_unless_alone || grid == Grid::half_pixel_or_edge)) return {0, 1};
  return {checked_multiply(2 * i + 1, input) - output, 2 * output};
}

/// Picks for the position `below + rest / unit`, whose fraction lies in [0, 1).
template <class Number>
int64_t picked(Rounding rounding, int64_t below, Number rest, Number unit) {
  switch (rounding) {
    case Rounding::half_down: return below + (2 * rest > unit ? 1 : 0);
    case Rounding::half_up: return below + (2 * rest >= unit ? 1 : 0);
    case Rounding::up: return below + (rest > 0 ? 1 : 0);
    default: return below;
  }
}

int64_t picked(Rounding rounding, float at, int64_t length) {
  const double inside = std::fmin(std::fmax(at, 0.0), static_cast<double>(length - 1));
  return picked(rounding, static_cast<int64_t>(inside), inside - std::floor(inside), 1.0);
}

double weight_at(const Resample& op, double distance) {
  const double d = std::abs(distance);
  const double a = op.cubic_slope;
  if (op.filter == Filter::linear) return std::max(1 - d, 0.0);
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

/// The weighted inputs of one output; none where a region leaves the input.
Working<Tap> taps_of(const Resample& op, const Stretch& axis, int64_t i) {
  const double last = axis.input - 1;
  const double unbounded = position_of(op.grid, axis, static_cast<double>(i));
  if (op.grid == Grid::region && !(unbounded >= 0 && unbounded <= last)) return {};
  const double at = std::clamp(unbounded, -axis.input, 2 * axis.input);
  const auto inside = [&](double position) { return static_cast<int64_t>(std::clamp(position, 0.0, last)); };
  if (op.filter == Filter::nearest) {
    const auto input = static_cast<int64_t>(axis.input);
    if (op.grid == Grid::region) return {{picked(op.rounding, static_cast<float>(at), input), 1}};
    return {{op.nearest(i, input, static_cast<int64_t>(axis.output), axis.stated_scale), 1}};
  }
  const double narrowing = op.antialias ? std::clamp(axis.scale, 0.5 / axis.input, 1.0) : 1;
  const double reach = (op.filter == Filter::cubic ? 2 : 1) / narrowing;
  Working<Tap> taps;
  double total = 0;
  for (auto tap = static_cast<int64_t>(std::ceil(at - reach)); static_cast<double>(tap) <= at + reach; ++tap) {
    checkpoint();
    const auto position = static_cast<double>(tap);
    const double weight = weight_at(op, (position - at) * narrowing);
    if (weight == 0 || (op.excludes_outside && inside(position) != tap)) continue;
    taps.push_back({inside(position), weight});
    total += weight;
  }
  for (Tap& tap : taps) tap.weight /= total;
  return taps;
}

/// Resamples one axis of `x`, whose `shape` it updates.
template <class Number>
Working<Number> resampled_axis(const Resample& op, const Stretch& stretch, const Working<Number>& x, Shape& shape,
                               size_t axis) {
  const auto [outer, length, inner] = Around(shape, axis);
  shape[axis] = static_cast<int64_t>(stretch.output);
  Working<Number> y = filled<Number>(element_count(shape));
  for (int64_t i = 0; i < shape[axis]; ++i) {
    const Working<Tap> taps = taps_of(op, stretch, i);
    for (int64_t o = 0; o < outer; ++o) {
      Number* to = &y[(o * shape[axis] + i) * inner];
      if (taps.empty()) for_each_index(inner, [&](int64_t k) { to[k] = static_cast<Number>(op.outside); });
      for (const Tap& tap : taps) {
        const Number* from = &x[(o * length + tap.position) * inner];
        for_each_index(inner, [&](int64_t k) { to[k] += static_cast<Number>(tap.weight) * from[k]; });
      }
    }
  }
  return y;
}

}  // namespace

int64_t Resample::nearest(int64_t i, int64_t input, int64_t output, float scale) const {
  if (scale > 0 && grid != Grid::align_corners) {
    const Stretch axis{static_cast<double>(input), static_cast<double>(output), scale};
    return picked(rounding, position_of(grid, axis, static_cast<float>(i)), input);
  }
  const auto [numerator, denominator] = exact_position_of(grid, input, output, i);
  const int64_t inside = std::max<int64_t>(numerator, 0);
  return std::min(picked(rounding, inside / denominator, inside % denominator, denominator), input - 1);
}

Attributes Resample::attributes() const {
  constexpr std::array filters{"nearest", "linear", "cubic"};
  constexpr std::array grids{"half_pixel",        "half_pixel_centred", "half_pixel_unless_alone",
                             "align_corners",     "from_origin",        "region",
                             "half_pixel_or_edge"};
  constexpr std::array roundings{"half_down", "half_up", "down", "up"};
  return {{"axes", axes},
          {"filter", filters.at(static_cast<size_t>(filter))},
          {"grid", grids.at(static_cast<size_t>(grid))},
          {"rounding", roundings.at(static_cast<size_t>(rounding))},
          {"cubic_slope", cubic_slope},
          {"antialias", antialias},
          {"excludes_outside", excludes_outside},
          {"outside", outside}};
}

Type Resample::infer(Types operands) const {
  const Type& x = operands[0];
  if (filter != Filter::nearest || grid == Grid::region) require_float(x);
  const Dims sizes = list_entries(operands[1], "the output size");
  const int64_t count = std::ssize(axes);
  require(sizes.size() == axes.size(), "the output size ", sizes, " does not fit axes ", axes);
  const auto holds = [](const Type& list, int64_t length) {
    return list.dtype == DType::float32 && list.rank() == 1 && !differ(list.shape[0], length);
  };
  require(holds(operands[2], 0) || holds(operands[2], count), "needs ", count, " float32 scales, not ", operands[2]);
  require(holds(operands[3], grid == Grid::region ? 2 * count : 0), "the region ", operands[3], " does not fit axes ",
          axes);
  Type type(x.dtype, x.shape);
  for (size_t i = 0; i < axes.size(); ++i) {
    require(!is_negative(sizes[i]) && (x.dim(axes[i]) != 0 || !differ(sizes[i], 0)), "cannot resize ", x.shape, " to ",
            sizes);
    type.shape[axes[i]] = sizes[i];
  }
  return type;
}

void Resample::reference(Tensors operands, Tensor& out) const {
  std::vector<double> scales = elements<double>(operands[2]);
  const std::vector<double> region = elements<double>(operands[3]);
  require(std::ranges::all_of(scales, [](double scale) { return scale > 0; }), "the scales ", scales,
          " must be positive");
  if (out.shape() == operands[0].shape()) scales.clear();
  with_number_type(out.dtype(), [&]<class Number>(Number) {
    Working<Number> x = working_copy<Number>(operands[0]);
    Shape shape = operands[0].shape();
    for (size_t i = 0; i < axes.size(); ++i) {
      const auto input = static_cast<double>(shape[axes[i]]);
      const auto output = static_cast<double>(out.shape()[axes[i]]);
      Stretch stretch{input, output, output / input};
      if (!scales.empty()) stretch = {input, output, scales[i], static_cast<float>(scales[i])};
      if (!region.empty()) std::tie(stretch.start, stretch.end) = std::pair(region[i], region[axes.size() + i]);
      const bool stays = input == output && stretch.scale == 1 && stretch.start == 0 && stretch.end == 1;
      if (!stays) x = resampled_axis(*this, stretch, x, shape, axes[i]);
    }
    store(x, out);
  });
}

}  // namespace sampan::ir
