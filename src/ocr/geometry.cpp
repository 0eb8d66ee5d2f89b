#include "ocr/geometry.h"

#include <tuple>

namespace sampan::ocr {
namespace {

Rect rect_along(std::span<const Point> points, Point direction) {
  return Rect::of(bounds_along(points, direction), direction);
}

/// Andrew's monotone chain. The first point is repeated at the end.
std::vector<Point> convex_hull(std::vector<Point> points) {
  std::ranges::sort(points, {}, [](Point p) { return std::tuple(p.x, p.y); });
  std::vector<Point> hull;
  for (int side = 0; side < 2; ++side) {
    const size_t start = hull.size();
    for (const Point point : points) {
      while (hull.size() >= start + 2 && dot(clockwise(hull.back() - hull.end()[-2]), point - hull.back()) <= 0)
        hull.pop_back();
      hull.push_back(point);
    }
    std::ranges::reverse(points);
  }
  return hull;
}

}  // namespace

Bounds bounds_along(std::span<const Point> points, Point direction) {
  Bounds bounds;
  for (const Point point : points) {
    const float x = dot(point, direction), y = dot(point, clockwise(direction));
    bounds = bounds | Bounds{x, y, x, y};
  }
  return bounds;
}

Rect Rect::of(const Bounds& bounds, Point direction) {
  const auto [x, y] = bounds.centre();
  return {direction * x + clockwise(direction) * y, direction, bounds.width(), bounds.height()};
}

bool Rect::contains(Point point) const {
  const Point offset = point - centre;
  return std::abs(dot(offset, along)) <= length / 2 && std::abs(dot(offset, clockwise(along))) <= height / 2;
}

Box Rect::corners() const {
  const Point right = along * (length / 2), down = clockwise(along) * (height / 2);
  return {centre - right - down, centre + right - down, centre + right + down, centre - right + down};
}

Bounds Rect::bounds(Point direction) const { return bounds_along(corners(), direction); }

Rect Rect::facing(Point direction) const {
  const Rect parallel =
      std::abs(dot(along, direction)) >= std::abs(dot(clockwise(along), direction)) ? *this : turned();
  return dot(parallel.along, direction) >= 0 ? parallel : parallel.reversed();
}

Rect enclose(std::vector<Point> points) {
  const std::vector<Point> hull = convex_hull(std::move(points));
  Rect best = rect_along(hull, {1, 0});
  float least_area = best.area() * 0.9F;  // a round blob fits a tilted rectangle a little better by chance
  for (size_t i = 1; i < hull.size(); ++i) {
    const Point edge = hull[i] - hull[i - 1];
    if (dot(edge, edge) == 0) continue;
    const Rect rect = rect_along(hull, edge * (1 / std::hypot(edge.x, edge.y)));
    if (rect.area() >= least_area) continue;
    best = rect;
    least_area = rect.area();
  }
  return best.length >= best.height ? best : best.turned();
}

float share_inside(const Rect& a, const Rect& b) {
  if ((a.bounds() & b.bounds()).area() == 0) return 0;
  const Point direction = (a.length > b.length ? a : b).along;
  const Bounds own = a.bounds(direction);
  return (own & b.bounds(direction)).area() / own.area();
}

}  // namespace sampan::ocr
