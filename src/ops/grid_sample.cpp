#include "ops/grid_sample.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "ops/operands.h"

namespace sampan::ir {
namespace {

using Coordinates = GridSample::Coordinates;

template <class Real>
Real to_pixels(Real coordinate, Real length, Coordinates coordinates) {
  if (coordinates == Coordinates::pixels) return coordinate;
  return coordinates == Coordinates::centres ? (coordinate + 1) * ((length - 1) / 2)
                                             : (coordinate + 1) * (length / 2) - Real(0.5);
}

template <class Real>
Real reflect(Real x, Real length, Coordinates coordinates) {
  const Real margin = coordinates == Coordinates::edges ? 0.5 : 0;
  const Real period = 2 * (length - 1 + 2 * margin);
  if (period == 0) return 0;
  const Real phase = std::fmod(std::abs(x + margin), period);
  return std::min(phase, period - phase) - margin;
}

template <class Real>
Real cubic_weight(Real distance) {
  constexpr Real a = -0.75;
  return distance <= 1 ? ((a + 2) * distance - (a + 3)) * distance * distance + 1
                       : ((distance - 5) * distance + 8) * distance * a - 4 * a;
}

struct Term {
  int64_t offset;
  double weight;
};

/// Coordinates are mapped in the precision of the data, since that decides which pixel is nearest.
template <class Real>
void sample(const GridSample& op, Tensors operands, Tensor& out) {
  const Shape& shape = operands[0].shape();
  const size_t axes = shape.size() - 2;
  const int64_t channels = shape[1];
  const int64_t plane = operands[0].size() / (shape[0] * channels);
  const int64_t points = out.size() / (shape[0] * channels);
  const Working<double> x = working_copy<double>(operands[0]);
  const Working<double> grid = working_copy<double>(operands[1]);
  const Working<double> gains = operands.size() > 2 ? working_copy<double>(operands[2]) : Working<double>();
  Working<double> sums = filled<double>(out.size());
  std::vector<Term> terms;
  std::vector<Term> longer;
  for (int64_t point = 0; point < shape[0] * points; ++point) {
    terms = {{0, gains.empty() ? 1 : gains[point]}};
    for (size_t axis = 0; axis < axes; ++axis) {
      const int64_t length = shape[axis + 2];
      const auto taps = op.taps(static_cast<Real>(grid[point * axes + op.coordinate_of(axis, axes)]), length);
      longer.clear();
      for (const Term& term : terms) {
        for (int i = 0; i < taps.count; ++i)
          longer.push_back({term.offset * length + taps.positions[i], term.weight * taps.weights[i]});
      }
      terms.swap(longer);
    }
    for (int64_t c = point / points * channels; c < (point / points + 1) * channels; ++c) {
      checkpoint(std::ssize(terms) + 1);
      for (const Term& term : terms) sums[c * points + point % points] += term.weight * x[c * plane + term.offset];
    }
  }
  store(sums, out);
}

}  // namespace

template <class Real>
GridSample::Taps<Real> GridSample::taps(Real coordinate, int64_t length) const {
  const auto size = static_cast<Real>(length);
  Real x = to_pixels(coordinate, size, coordinates);
  if (!std::isfinite(x)) return {1, {0}, {NAN}};
  if (outside == Outside::reflection) x = reflect(x, size, coordinates);
  x = std::clamp<Real>(x, -3, size + 2);  // no filter reaches the image from further out

  Taps<Real> taps;
  const auto add = [&](int64_t position, Real weight) {
    if (position < 0 || position >= length) {
      if (outside == Outside::zeros) return;
      if (outside == Outside::reflection)
        position = static_cast<int64_t>(reflect(static_cast<Real>(position), size, coordinates));
      position = std::clamp<int64_t>(position, 0, length - 1);
    }
    taps.positions[taps.count] = position;
    taps.weights[taps.count++] = weight;
  };
  const auto whole = static_cast<int64_t>(x);
  const int64_t below = whole - (x < static_cast<Real>(whole) ? 1 : 0);
  const Real fraction = x - static_cast<Real>(below);
  if (filter == Filter::linear) {
    add(below, 1 - fraction);
    add(below + 1, fraction);
  } else if (filter == Filter::cubic) {
    for (int i = -1; i <= 2; ++i) add(below + i, cubic_weight(std::abs(fraction - static_cast<Real>(i))));
  } else {
    add(static_cast<int64_t>(filter == Filter::nearest ? std::nearbyint(x) : std::round(x)), 1);
  }
  return taps;
}

template GridSample::Taps<float> GridSample::taps(float, int64_t) const;
template GridSample::Taps<double> GridSample::taps(double, int64_t) const;

Attributes GridSample::attributes() const {
  constexpr std::array filters{"linear", "nearest", "nearest_away", "cubic"};
  constexpr std::array outsides{"zeros", "border", "reflection"};
  constexpr std::array systems{"edges", "centres", "pixels"};
  return {{"filter", filters[static_cast<size_t>(filter)]},
          {"outside", outsides[static_cast<size_t>(outside)]},
          {"coordinates", systems[static_cast<size_t>(coordinates)]}};
}

Type GridSample::infer(Types operands) const {
  const Type& x = operands[0];
  const Type& grid = operands[1];
  require_float(x);
  require_float(grid);
  require(x.rank() >= 3 && x.rank() <= 5, "the input must have 1 to 3 spatial axes, but has shape ", x.shape);
  require(std::count(x.shape.begin() + 2, x.shape.end(), 0) == 0, "the input ", x.shape, " has no pixels to read");
  require_rank(grid, x.rank(), "the grid");
  Dims shape = grid.shape;
  shape.front() = x.dim(0);
  shape.back() = static_cast<int64_t>(x.rank()) - 2;
  require_shape(grid, shape, "the grid");
  shape.pop_back();
  if (operands.size() > 2) {
    require_same_dtype(x, operands[2]);
    require_shape(operands[2], shape, "the mask");
  }
  shape.insert(shape.begin() + 1, x.dim(1));
  return {x.dtype, std::move(shape)};
}

void GridSample::reference(Tensors operands, Tensor& out) const {
  out.dtype() == DType::float64 ? sample<double>(*this, operands, out) : sample<float>(*this, operands, out);
}

}  // namespace sampan::ir
