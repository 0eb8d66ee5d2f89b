#pragma once

#include <array>

#include "graph/graph.h"

namespace sampan::ir {

/// Reads x [N, C, ...] at the points of a grid [N, ..., one coordinate for each spatial axis], giving [N, C, ...]. An
/// optional operand 2, shaped like the grid without its last axis, scales each point. A coordinate that is not finite
/// gives NaN.
struct GridSample {
  static constexpr std::string_view name = "grid_sample";

  enum class Filter : std::uint8_t {
    linear,
    nearest,       ///< a half rounds to even
    nearest_away,  ///< a half rounds away from zero
    cubic,         ///< with a = -0.75
  };
  enum class Outside : std::uint8_t { zeros, border, reflection };
  enum class Coordinates : std::uint8_t {
    edges,    ///< last axis first; -1 and 1 are the outer edges of the end pixels
    centres,  ///< last axis first; -1 and 1 are the centres of the end pixels ("align corners")
    pixels,   ///< first axis first; whole numbers are the centres of pixels
  };

  Filter filter = Filter::linear;
  Outside outside = Outside::zeros;
  Coordinates coordinates = Coordinates::edges;

  /// The positions that one coordinate reads along its axis. All lie inside it.
  template <class Real>
  struct Taps {
    int count = 0;
    std::array<int64_t, 4> positions;
    std::array<Real, 4> weights;
  };
  /// Real is float or double, and the length is positive.
  template <class Real>
  Taps<Real> taps(Real coordinate, int64_t length) const;
  /// Which of a point's coordinates belongs to a spatial axis.
  size_t coordinate_of(size_t axis, size_t axes) const {
    return coordinates == Coordinates::pixels ? axis : axes - 1 - axis;
  }

  Attributes attributes() const;
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
};

inline Value grid_sample(Value x, Value grid, GridSample op = {}) { return emit(op, {x, grid}); }

}  // namespace sampan::ir
