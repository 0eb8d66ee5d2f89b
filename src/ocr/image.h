#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ocr/geometry.h"

namespace sampan::ocr {

/// The channels that a model takes.
enum class Colours { grey, rgb, bgr };

inline int channel_count(Colours colours) { return colours == Colours::grey ? 1 : 3; }

/// A page, with its halvings, so that any part can be drawn at any size and angle without aliasing.
class Image {
 public:
  /// Borrows the pixels.
  explicit Image(const Pixels& pixels);
  Image(Image&&) = default;

  /// An exact copy, turned so that `direction`, which runs along an axis, points to the right.
  Image turned(Point direction) const;

  const Pixels& pixels() const { return levels_.front(); }
  Bounds bounds() const { return {0, 0, static_cast<float>(pixels().width), static_cast<float>(pixels().height)}; }

  /// Draws `area` as uint8 [1, rows, columns, channels]. What lies beyond the page has the colour of its border.
  Tensor sample(const Rect& area, int columns, int rows, Colours colours) const;

 private:
  std::vector<Pixels> levels_;
  std::vector<Tensor> storage_;
  std::array<std::uint8_t, 3> paper_{};
};

}  // namespace sampan::ocr
