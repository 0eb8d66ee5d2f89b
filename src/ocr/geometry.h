// Points and rectangles on a page. Pixel (x, y) covers the square from (x, y) to (x + 1, y + 1).
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "sampan/ocr.h"

namespace sampan::ocr {

inline Point operator+(Point a, Point b) { return {a.x + b.x, a.y + b.y}; }
inline Point operator-(Point a, Point b) { return {a.x - b.x, a.y - b.y}; }
inline Point operator*(Point a, float factor) { return {a.x * factor, a.y * factor}; }
inline float dot(Point a, Point b) { return a.x * b.x + a.y * b.y; }
/// A quarter turn clockwise, as y runs down.
inline Point clockwise(Point a) { return {-a.y, a.x}; }
inline int rounded(float number) { return static_cast<int>(std::lround(number)); }
inline int rounded_up(float number) { return static_cast<int>(std::ceil(number)); }

/// A rectangle along the axes. It starts empty.
struct Bounds {
  float left = std::numeric_limits<float>::max();
  float top = std::numeric_limits<float>::max();
  float right = std::numeric_limits<float>::lowest();
  float bottom = std::numeric_limits<float>::lowest();

  float width() const { return right - left; }
  float height() const { return bottom - top; }
  float area() const { return std::max(width(), 0.0F) * std::max(height(), 0.0F); }
  Point centre() const { return {(left + right) / 2, (top + bottom) / 2}; }
  Bounds grown(float x, float y) const { return {left - x, top - y, right + x, bottom + y}; }
  Bounds operator|(const Bounds& b) const {
    return {std::min(left, b.left), std::min(top, b.top), std::max(right, b.right), std::max(bottom, b.bottom)};
  }
  Bounds operator&(const Bounds& b) const {
    return {std::max(left, b.left), std::max(top, b.top), std::min(right, b.right), std::min(bottom, b.bottom)};
  }
};

/// Around some points, in the frame whose x axis runs along `direction`.
Bounds bounds_along(std::span<const Point> points, Point direction);

/// A rectangle at any angle, with a direction in which it is read.
struct Rect {
  Point centre;
  Point along = {1, 0};  ///< of length 1
  float length = 0;
  float height = 0;

  /// From bounds in the frame whose x axis runs along `direction`.
  static Rect of(const Bounds& bounds, Point direction = {1, 0});

  float area() const { return length * height; }
  bool contains(Point point) const;
  Box corners() const;
  /// In the frame whose x axis runs along `direction`.
  Bounds bounds(Point direction = {1, 0}) const;
  /// The stretch between two distances from its start.
  Rect part(float from, float to) const {
    return {centre + along * ((from + to - length) / 2), along, to - from, height};
  }
  /// The same area, read in the direction a quarter turn clockwise from this one's.
  Rect turned() const { return {centre, clockwise(along), height, length}; }
  Rect reversed() const { return turned().turned(); }
  /// The same area, read in whichever of its four directions is nearest to `direction`.
  Rect facing(Point direction) const;
};

/// The smallest rectangle around some points, or the upright one if that is nearly as small. Its length is its long
/// side.
Rect enclose(std::vector<Point> points);

/// The share of `a` that lies in `b`, if the two are about parallel or at right angles.
float share_inside(const Rect& a, const Rect& b);

/// The value that this share of the others lies below. There must be one.
inline float quantile(std::vector<float> values, float share) {
  const auto nth = values.begin() + rounded(share * static_cast<float>(values.size() - 1));
  std::ranges::nth_element(values, nth);
  return *nth;
}

}  // namespace sampan::ocr
