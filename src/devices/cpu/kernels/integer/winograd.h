// 3x3 convolution of bytes by Winograd's F(2, 3), which needs 4/9 of the products. The points of input and weights fit
// int16, so nothing is rounded. It only pays where a product of bytes is no faster than one of int16.
#pragma once

#include "devices/cpu/kernels/integer/epilogue.h"

namespace sampan::cpu::SAMPAN_ISA {

static_assert(tile_rows == 4 && tile_width == lanes_of<std::int16_t>);

constexpr int winograd_points = 16;
/// The points of the input lie as [point][group of four tiles][vector of channels][tile][channel].
constexpr int64_t group_step_bytes = int64_t{tile_rows} * vector_bytes;
/// So many tiles at most pass over the weights together, and more than the least only if the weights are large.
constexpr int64_t least_block_tiles = 16;
constexpr int64_t most_block_tiles = 52;

/// The parts of the scratch.
struct WinogradRoom {
  SAMPAN_INLINE WinogradRoom(int64_t inputs, int64_t outputs)
      : tiles(min(max(outputs / 16 * 4, least_block_tiles), most_block_tiles)),
        point_bytes(tiles * inputs * 2 + 64),  // the spare line keeps a tile's points in different cache sets
        products_at(winograd_points * point_bytes),
        padding_at(products_at + winograd_points * tiles * tile_width * 4),
        spare_at(padding_at + inputs),
        bytes(spare_at + 4 * outputs) {}

  int64_t tiles, point_bytes;
  int64_t products_at;  ///< of one panel, as [tile][point][column]
  int64_t padding_at;   ///< a pixel of zero points
  int64_t spare_at;     ///< takes the results that are not wanted
  int64_t bytes;
};

inline int64_t winograd_scratch_bytes(int64_t inputs, int64_t outputs) { return WinogradRoom(inputs, outputs).bytes; }

SAMPAN_INLINE Shorts load_shorts(const std::byte* from) {
#if defined(__AVX2__) && SAMPAN_VECTOR_BYTES == 32
  return bits_as<Shorts>(_mm256_cvtepu8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i_u*>(from))));
#else
  return __builtin_convertvector((load<uint8_t, tile_width>(reinterpret_cast<const uint8_t*>(from))), Shorts);
#endif
}

/// Walks over the tiles row by row. `y` and `x` are those of a tile's first result.
struct TileCursor {
  SAMPAN_INLINE void advance(int64_t width) {
    x += 2;
    if (x < width) return;
    x = 0;
    y += 2;
  }

  int64_t y, x;
};

SAMPAN_TILE inline void transform_input(const ConvRows& p, const WinogradRoom& room, TileCursor at, std::byte* to) {
  const std::byte* pixels[4][4];
  unroll<4>([&](int i) SAMPAN_INLINE_LAMBDA {
    const int64_t y = at.y - p.y.pad + i;
    const std::byte* row = y >= 0 && y < p.y.size ? row_of(p.in, y) : nullptr;
    unroll<4>([&](int j) SAMPAN_INLINE_LAMBDA {
      const int64_t x = at.x - p.x.pad + j;
      pixels[i][j] = row != nullptr && x >= 0 && x < p.x.size ? row + x * p.in.pixel_step : p.scratch + room.padding_at;
    });
  });
  const Shorts flip = Shorts{} + flip_of(p.coding.is_signed);
  const auto zeros = static_cast<std::int16_t>(4 * flipped_zero(p.coding));
  const auto combine = [](Shorts& a, Shorts& b, Shorts& c, Shorts& d) SAMPAN_INLINE_LAMBDA {
    const Shorts sum = b + c;
    a -= c;
    d = b - d;
    c -= b;
    b = sum;
  };
  const int64_t point_bytes = room.point_bytes;
  for (int64_t c = 0, end = p.inputs; c < end; c += tile_width, to += group_step_bytes) {
    Shorts v[4][4];
    unroll<4>([&](int j) SAMPAN_INLINE_LAMBDA {
      unroll<4>([&](int i) SAMPAN_INLINE_LAMBDA { v[i][j] = load_shorts(pixels[i][j] + c) ^ flip; });
      combine(v[0][j], v[1][j], v[2][j], v[3][j]);
    });
    unroll<4>([&](int i) SAMPAN_INLINE_LAMBDA {
      combine(v[i][0], v[i][1], v[i][2], v[i][3]);
      if (i == 1) v[1][1] -= zeros;  // in every other point the zero points cancel
      unroll<4>([&](int j) { store(to + (4 * i + j) * point_bytes, v[i][j]); });
    });
  }
}

/// Multiplies every point of `groups` groups by its part of a panel.
SAMPAN_TILE inline void multiply_points(const std::byte* points, int64_t point_bytes, int64_t groups, int64_t inputs,
                                        const std::int16_t* weights, std::uint32_t* products) {
  constexpr int64_t step_bytes = tile_width * tile_width * 2;
  const int64_t upcoming_step = min((step_bytes + groups - 1) / groups, 64);
  for (int point = 0; point < winograd_points; ++point, weights += inputs * tile_width) {
    const std::byte* a = points + point * point_bytes;
    const std::int16_t* const end = weights + inputs * tile_width;
    const auto* upcoming = reinterpret_cast<const std::byte*>(end);
    for (int64_t group = 0; group < groups; ++group) {
      SumTile sums = {};
      const std::int16_t* b = weights;
      do {
        __builtin_prefetch(upcoming, 0, 2);
        upcoming += upcoming_step;
        unroll<lanes>([&](int pair) SAMPAN_INLINE_LAMBDA {
          Shorts taps[tile_vectors];
          unroll<tile_vectors>([&](int c) { taps[c] = pinned(load(b + (pair * tile_vectors + c) * tile_width)); });
          unroll<tile_rows>([&](int r) SAMPAN_INLINE_LAMBDA {
            const auto values = bits_as<Shorts>(splat_quad(a + r * vector_bytes + 4 * pair));
            unroll<tile_vectors>([&](int c)
                                     SAMPAN_INLINE_LAMBDA { sums[r][c] = dot_pairs(sums[r][c], taps[c], values); });
          });
        });
        a += group_step_bytes;
      } while ((b += tile_width * tile_width) != end);
      for_each_cell([&](int r, int c) {
        store(products + ((group * tile_rows + r) * winograd_points + point) * tile_width + c * lanes, sums[r][c]);
      });
    }
  }
}

/// The four results of each of `count` tiles are the rows of a register tile.
SAMPAN_TILE inline void transform_output(const ConvRows& p, const WinogradRoom& room, TileCursor at, int64_t count,
                                         Columns columns) {
  const auto* products = reinterpret_cast<const std::uint32_t*>(p.scratch + room.products_at);
  for (; count > 0; --count, products += winograd_points * tile_width, at.advance(p.width)) {
    SumTile sums;
    unroll<tile_vectors>([&](int c) SAMPAN_INLINE_LAMBDA {
      Words half[2][4];
      unroll<4>([&](int j) SAMPAN_INLINE_LAMBDA {
        const auto point = [&](int i) { return load(products + (4 * i + j) * tile_width + c * lanes); };
        half[0][j] = point(0) + point(1) + point(2);
        half[1][j] = point(1) - point(2) - point(3);
      });
      // The weights' points are four times their true size.
      unroll<2>([&](int i) SAMPAN_INLINE_LAMBDA {
        sums[2 * i][c] = bits_as<Words>(bits_as<Ints>(half[i][0] + half[i][1] + half[i][2]) >> 2);
        sums[2 * i + 1][c] = bits_as<Words>(bits_as<Ints>(half[i][1] - half[i][2] - half[i][3]) >> 2);
      });
    });
    std::byte* out[tile_rows];
    const std::byte* residual[tile_rows];
    unroll<2>([&](int i) SAMPAN_INLINE_LAMBDA {
      const int64_t y = at.y + i;
      std::byte* const out_row = row_of(p.out, y);
      const std::byte* const residual_row = row_of(p.residual, y);
      unroll<2>([&](int j) SAMPAN_INLINE_LAMBDA {
        const bool is_wanted = y >= p.first_row && y < p.end_row && at.x + j < p.width;
        out[2 * i + j] = is_wanted ? out_row + (at.x + j) * p.out.pixel_step : p.scratch + room.spare_at;
        residual[2 * i + j] = is_wanted ? residual_row + (at.x + j) * p.residual.pixel_step : p.scratch + room.spare_at;
      });
    });
    finish(sums, *p.epilogue, {out, residual}, columns);
  }
}

inline void winograd(const ConvRows& p, int64_t first_column, int64_t end_column) {
  const WinogradRoom room(p.inputs, p.outputs);
  __builtin_memset(p.scratch + room.padding_at, p.coding.zero, p.inputs);
  int64_t left = ((p.end_row + 1) / 2 - p.first_row / 2) * ((p.width + 1) / 2);
  const int64_t blocks = (left + room.tiles - 1) / room.tiles;
  const int64_t even_block = (left + blocks * tile_rows - 1) / (blocks * tile_rows) * tile_rows;
  for (TileCursor next{p.first_row / 2 * 2, 0}; left > 0; left -= even_block) {
    const int64_t count = min(left, even_block);
    const TileCursor first = next;
    for (int64_t i = 0; i < count; ++i, next.advance(p.width))
      transform_input(p, room, next,
                      p.scratch + i / tile_rows * tile_rows * p.inputs * 2 + i % tile_rows * vector_bytes);
    for (int64_t column = first_column; column < end_column; column += tile_width) {
      multiply_points(p.scratch, room.point_bytes, (count + tile_rows - 1) / tile_rows, p.inputs,
                      p.weights + column * winograd_points * p.inputs,
                      reinterpret_cast<std::uint32_t*>(p.scratch + room.products_at));
      transform_output(p, room, first, count, {column, min(end_column - column, tile_width)});
    }
  }
}

}  // namespace sampan::cpu::SAMPAN_ISA
