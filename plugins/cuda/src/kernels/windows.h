// Sources for Pointwise that read a neighbourhood. Positions are (unused, image, depth, height, width, channel).
#pragma once

#include "kernels/ending.h"

namespace sampan::cuda {

constexpr int depth_axis = 2;
constexpr int height_axis = 3;
constexpr int width_axis = 4;
constexpr int max_spatial_axes = 3;

/// The offset of the channels at `position` in the first pixel of their image.
SAMPAN_INLINE int corner(const Operand& x, Position position) {
  position.at[depth_axis] = position.at[height_axis] = position.at[width_axis] = 0;
  return x.steps.offset(position);
}

SAMPAN_INLINE void add_product(Pack<float>& sum, const Pack<float>& x, const Pack<float>& y) {
  SAMPAN_UNROLL
  for (int i = 0; i < lanes; ++i) sum.at[i] += x.at[i] * y.at[i];
}

/// How a kernel moves along one axis: tap t of result i reads position i * stride - before + t * dilation.
struct Slide {
  int taps = 1;
  int stride = 1;
  int dilation = 1;
  int before = 0;
  int length = 1;  ///< of the input

  SAMPAN_INLINE int first(int result) const { return result * stride - before; }
  SAMPAN_INLINE bool covers(int position) const { return position >= 0 && position < length; }
};

struct Depthwise {
  Operand x;
  Operand weights;  ///< float32, indexed by (unused, unused, unused, tap down, tap across, channel)
  Slide down, across;

  /// With `taps` known, the loads of a whole row are in flight together.
  template <int taps, class LoadPixel, class LoadWeight>
  SAMPAN_INLINE Pack<float> sum(const Position& position, LoadPixel pixel_at, LoadWeight weight_at) const {
    Pack<float> total{};
    const int left = across.first(position.at[width_axis]);
    SAMPAN_NO_UNROLL
    for (int i = 0; i < down.taps; ++i) {
      const int y = down.first(position.at[height_axis]) + i * down.dilation;
      if (!down.covers(y)) continue;
      const int row = corner(x, position) + y * x.steps.along[height_axis];
      const int weight_row = i * weights.steps.along[height_axis] + position.at[last_axis];
      const auto pixel = [&](int j) {
        const int at = left + j * across.dilation;
        return across.covers(at) ? pixel_at(row + at * x.steps.along[width_axis]) : Pack<float>{};
      };
      const auto weight = [&](int j) { return weight_at(weight_row + j * weights.steps.along[width_axis]); };
      if constexpr (taps == 0) {
        SAMPAN_NO_UNROLL
        for (int j = 0; j < across.taps; ++j) add_product(total, pixel(j), weight(j));
      } else {
        Pack<float> pixels[taps];
        SAMPAN_UNROLL
        for (int j = 0; j < taps; ++j) pixels[j] = pixel(j);
        SAMPAN_UNROLL
        for (int j = 0; j < taps; ++j) add_product(total, pixels[j], weight(j));
      }
    }
    return total;
  }

  template <class Stored>
  SAMPAN_INLINE Pack<float> packed_sum(const Position& position) const {
    const auto pixel = [&](int at) { return x.load_packed<Stored>(at); };
    const auto weight = [&](int at) { return weights.load_packed<float>(at); };
    return across.taps == 3 ? sum<3>(position, pixel, weight) : sum<5>(position, pixel, weight);
  }

  SAMPAN_INLINE Pack<float> read(const Position& position, const Ending& ending) const {
    const int count = ending.count_at(position);
    if (x.is_packed && weights.is_packed && count == lanes && (across.taps == 3 || across.taps == 5)) {
      if (x.element == Element::float32) return packed_sum<float>(position);
      return x.element == Element::float16 ? packed_sum<Half>(position) : packed_sum<BrainHalf>(position);
    }
    return sum<0>(
        position, [&](int at) { return x.load<float>(at, count); },
        [&](int at) { return weights.load<float>(at, count); });
  }
};

struct Pool {
  struct Axis {
    Slide slide;
    int padded_end = 1;  ///< where the padding that counts ends
    int adapted_to = 0;  ///< if not 0, this many windows cover the input evenly
  };
  struct Extent {
    int begin, end, divisor;
  };

  Operand x;
  Axis axes[max_spatial_axes];
  bool takes_max;
  bool counts_padding;

  SAMPAN_INLINE Extent extent(const Axis& axis, int result) const {
    const int length = axis.slide.length;
    if (axis.adapted_to != 0) {
      const auto begin = static_cast<int>(int64_t{result} * length / axis.adapted_to);
      const auto end = static_cast<int>(((int64_t{result} + 1) * length + axis.adapted_to - 1) / axis.adapted_to);
      return {begin, end, end - begin};
    }
    const int from = axis.slide.first(result);
    const int to = least(from + axis.slide.taps, axis.padded_end);
    const int begin = greatest(least(from, length), 0);
    const int end = greatest(least(to, length), 0);
    return {begin, end, greatest(counts_padding ? to - from : end - begin, 1)};
  }

  SAMPAN_INLINE Pack<float> read(const Position& position, const Ending& ending) const {
    const Extent deep = extent(axes[0], position.at[depth_axis]);
    const Extent high = extent(axes[1], position.at[height_axis]);
    const Extent wide = extent(axes[2], position.at[width_axis]);
    Pack<float> total = splat(takes_max ? -INFINITY : 0.0F);
    Position from = position;
    for (from.at[depth_axis] = deep.begin; from.at[depth_axis] < deep.end; ++from.at[depth_axis]) {
      for (from.at[height_axis] = high.begin; from.at[height_axis] < high.end; ++from.at[height_axis]) {
        SAMPAN_NO_UNROLL
        for (from.at[width_axis] = wide.begin; from.at[width_axis] < wide.end; ++from.at[width_axis]) {
          const Pack<float> next = x.load<float>(from, ending.count_at(position));
          SAMPAN_UNROLL
          for (int i = 0; i < lanes; ++i) {
            total.at[i] = takes_max ? larger(total.at[i], next.at[i]) : total.at[i] + next.at[i];
          }
        }
      }
    }
    if (takes_max) return total;
    const float divisor = static_cast<float>(deep.divisor) * high.divisor * wide.divisor;
    return {{total.at[0] / divisor, total.at[1] / divisor, total.at[2] / divisor, total.at[3] / divisor}};
  }
};

struct Resize {
  /// The result is (1 - weight) x[below] + weight x[above].
  struct Tap {
    int below, above;
    float weight;
  };

  Operand x;
  const Tap* table;
  int first[max_spatial_axes];  ///< where the taps of each axis begin in the table

  SAMPAN_INLINE Pack<float> read(const Position& position, const Ending& ending) const {
    Tap taps[max_spatial_axes];
    int blended = 0;  // a bit for each axis on which two neighbours count
    SAMPAN_UNROLL
    for (int a = 0; a < max_spatial_axes; ++a) {
      taps[a] = table[first[a] + position.at[depth_axis + a]];
      if (taps[a].weight > 0) blended |= 1 << a;
    }
    Pack<float> total = splat(-0.0F);  // the one number that changes nothing when it is added
    SAMPAN_NO_UNROLL
    for (int above = 0; above <= blended; ++above) {
      if ((above & ~blended) != 0) continue;
      Position from = position;
      float weight = 1;
      SAMPAN_UNROLL
      for (int a = 0; a < max_spatial_axes; ++a) {
        const bool is_above = (above >> a & 1) != 0;
        from.at[depth_axis + a] = is_above ? taps[a].above : taps[a].below;
        weight *= is_above ? taps[a].weight : 1 - taps[a].weight;
      }
      add_product(total, x.load<float>(from, ending.count_at(position)), splat(weight));
    }
    return total;
  }
};

}  // namespace sampan::cuda
