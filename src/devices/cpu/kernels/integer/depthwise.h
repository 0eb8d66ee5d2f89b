// Depthwise convolution of bytes. A tile's width of channels is staged as int16, less the zero point and with zeros for
// padding, each pixel paired with the one under the next tap. One instruction then takes two taps, for any window.
#pragma once

#include "devices/cpu/kernels/integer/epilogue.h"

namespace sampan::cpu::SAMPAN_ISA {

/// So many output pixels of a row are staged together, which keeps a window's rows in the level-1 cache.
constexpr int64_t most_strip_pixels = 48;
constexpr int64_t staged_pixel_bytes = int64_t{tile_vectors} * vector_bytes;

/// Which pixels of a row are staged. Only every `pitch`-th one can come first in a pair.
struct PairLayout {
  SAMPAN_INLINE explicit PairLayout(const Slide& x)
      : pairs((x.kernel + 1) / 2),
        pitch(x.stride % 2 == 0 ? 2 : 1),
        pixel_step(x.stride / pitch),
        pair_step(2 * x.dilation / pitch) {}
  SAMPAN_INLINE int64_t staged_for(int64_t pixels) const {
    return (pixels - 1) * pixel_step + (pairs - 1) * pair_step + 1;
  }

  int64_t pairs, pitch, pixel_step, pair_step;
};

SAMPAN_INLINE int64_t rows_under(const Slide& y) { return (y.kernel - 1) * y.dilation + 1; }
SAMPAN_INLINE int64_t staged_rows(const Slide& y) { return min(rows_under(y), y.size); }

inline int64_t depthwise_scratch_bytes(const Slide& y, const Slide& x) {
  constexpr int64_t beyond_any_memory = int64_t{1} << 60;  // in place of a product that would overflow
  const int64_t row_bytes = PairLayout(x).staged_for(most_strip_pixels) * staged_pixel_bytes;
  return min(staged_rows(y), beyond_any_memory / row_bytes) * row_bytes;
}

/// Stages `count` pairs of one input row, from pixel `x` on.
SAMPAN_TILE inline void stage_pairs(const ConvRows& p, int64_t y, int64_t x, int64_t count, Columns channels,
                                    std::byte* to) {
  const std::byte* row = row_of(p.in, y) + channels.column;
  const int64_t pitch = PairLayout(p.x).pitch;
  const int64_t step = p.in.pixel_step;
  const int64_t gap = p.x.dilation;
  const Shorts flip = Shorts{} + flip_of(p.coding.is_signed);
  const Shorts zero = Shorts{} + static_cast<std::int16_t>(flipped_zero(p.coding));
  const auto put = [&](const std::byte* first, const std::byte* second) SAMPAN_INLINE_LAMBDA {
    unroll<tile_vectors>([&](int c) SAMPAN_INLINE_LAMBDA {
      const Ints pair = load_widened(first + c * lanes) | load_widened(second + c * lanes) << 16;
      store(to + c * vector_bytes, (bits_as<Shorts>(pair) ^ flip) - zero);
    });
    to += staged_pixel_bytes;
  };
  const int64_t end = x + count * pitch;
  const int64_t inner_end = channels.count == tile_width ? min(end, p.x.size - gap) : 0;
  std::byte padding[vector_bytes];
  store(padding, Bytes{} + static_cast<uint8_t>(p.coding.zero));
  std::byte few[2][tile_width] = {};
  const auto pixel = [&](int64_t at, std::byte* room) -> const std::byte* {
    if (at < 0 || at >= p.x.size) return padding;
    if (channels.count == tile_width) return row + at * step;
    copy_few<tile_width / 2>(room, row + at * step, channels.count);
    return room;
  };
  while (x < end) {
    if (x < 0 || x >= inner_end) {
      put(pixel(x, few[0]), pixel(x + gap, few[1]));
      x += pitch;
      continue;
    }
    for (const std::byte* at = row + x * step; x < inner_end; x += pitch, at += pitch * step) put(at, at + gap * step);
  }
}

/// Adds the products of `Pairs` pairs of taps, whose staged pixels are `pair_step` apart. The tile runs from right to
/// left, so that a row's last pixel is stored after those beyond it, and over them.
template <int Pairs>
SAMPAN_INLINE void add_pairs(SumTile& sums, const std::byte* in, int64_t pixel_step, int64_t pair_step,
                             const std::int16_t* weights, int64_t weight_step) {
  unroll<tile_vectors>([&](int c) SAMPAN_INLINE_LAMBDA {
    unroll<Pairs>([&](int pair) SAMPAN_INLINE_LAMBDA {
      const Shorts taps = pinned(load(weights + pair * weight_step + c * lanes * 2));
      unroll<tile_rows>([&](int r) SAMPAN_INLINE_LAMBDA {
        const std::byte* pixel = in + (r * pixel_step + pair * pair_step) * staged_pixel_bytes + c * vector_bytes;
        Words& sum = sums[tile_rows - 1 - r][c];
        sum = dot_pairs(sum, taps, load(reinterpret_cast<const std::int16_t*>(pixel)));
      });
    });
  });
}

/// The output pixels from `first` to `end` of all rows, in one window of channels. The scratch is a ring of rows.
SAMPAN_TILE inline void depthwise_strip(const ConvRows& p, int64_t first, int64_t end, Columns channels) {
  const PairLayout layout(p.x);
  const int64_t ring = staged_rows(p.y);
  const int64_t staged = layout.staged_for((end - first + tile_rows - 1) / tile_rows * tile_rows);
  const int64_t row_bytes = staged * staged_pixel_bytes;
  const int64_t ring_bytes = ring * row_bytes;
  const int64_t gap_bytes = p.y.dilation * row_bytes;
  const bool is_dense = layout.pixel_step == 1 && layout.pair_step == 2;
  const int64_t weight_step = 2 * p.inputs;
  int64_t next_row = 0;
  for (int64_t y = p.first_row; y < p.end_row; ++y) {
    const int64_t top = y * p.y.stride - p.y.pad;
    const int64_t bottom = min(top + rows_under(p.y), p.y.size);
    for (next_row = max(next_row, top); next_row < bottom; ++next_row) {
      stage_pairs(p, next_row, first * p.x.stride - p.x.pad, staged, channels, p.scratch + next_row % ring * row_bytes);
    }
    const int64_t first_tap = top < 0 ? (p.y.dilation - 1 - top) / p.y.dilation : 0;
    const int64_t first_row = top + first_tap * p.y.dilation;
    const int64_t first_at = first_row % ring * row_bytes;
    const int64_t rows = (bottom - first_row + p.y.dilation - 1) / p.y.dilation;
    const std::int16_t* const first_weights = p.weights + first_tap * layout.pairs * weight_step + 2 * channels.column;
    std::byte* const out_row = row_of(p.out, y);
    const std::byte* const residual_row = row_of(p.residual, y);
    for (int64_t x = first; x < end; x += tile_rows) {
      SumTile sums = {};
      const auto for_each_row = [&](auto add) SAMPAN_INLINE_LAMBDA {
        const std::int16_t* weights = first_weights;
        const std::byte* const in = p.scratch + (x - first) * layout.pixel_step * staged_pixel_bytes;
        for (int64_t left = rows, at = first_at; left > 0; --left, weights += layout.pairs * weight_step) {
          add(in + at, weights);
          at += gap_bytes;
          if (at >= ring_bytes) at -= ring_bytes;
        }
      };
      // With constant steps, a staged pixel is loaded once for all its taps.
      if (is_dense && layout.pairs == 2) {
        for_each_row([&](auto* in, auto* weights) { add_pairs<2>(sums, in, 1, 2, weights, weight_step); });
      } else if (is_dense && layout.pairs == 3) {
        for_each_row([&](auto* in, auto* weights) { add_pairs<3>(sums, in, 1, 2, weights, weight_step); });
      } else {
        for_each_row([&](auto* in, auto* weights) {
          for (int64_t pair = 0; pair < layout.pairs; ++pair) {
            add_pairs<1>(sums, in + pair * layout.pair_step * staged_pixel_bytes, layout.pixel_step, 0,
                         weights + pair * weight_step, 0);
          }
        });
      }
      std::byte* out[tile_rows];
      const std::byte* residual[tile_rows];
      unroll<tile_rows>([&](int r) {
        const int64_t pixel = min(x + tile_rows - 1 - r, end - 1);
        out[r] = out_row + pixel * p.out.pixel_step;
        residual[r] = residual_row + pixel * p.residual.pixel_step;
      });
      finish(sums, *p.epilogue, {out, residual}, channels);
    }
  }
}

inline void depthwise(const ConvRows& p) {
  static_assert(most_strip_pixels % tile_rows == 0);
  const int64_t count = min(p.inputs, tile_width);
  for (int64_t x = 0; x < p.width; x += most_strip_pixels) {
    // The last window overlaps the one before it.
    for (int64_t c = 0; c < p.inputs; c += tile_width)
      depthwise_strip(p, x, min(x + most_strip_pixels, p.width), {min(c, p.inputs - count), count});
  }
}

}  // namespace sampan::cpu::SAMPAN_ISA
