// The input and output transforms of Winograd's F(2x2, 3x3), F(3x3, 3x3) and F(4x4, 3x3), vectorised over channels. The
// points are 0, 1, -1 and infinity, and for the larger tiles also 2, and then -2.
#include "devices/cpu/kernels/epilogue.h"

namespace sampan::cpu::SAMPAN_ISA {
namespace {

SAMPAN_INLINE void to_points(Floats (&d)[4]) {
  const Floats first = d[0] - d[2];
  const Floats sum = d[1] + d[2];
  d[3] = d[1] - d[3];
  d[2] = d[2] - d[1];
  d[1] = sum;
  d[0] = first;
}

SAMPAN_INLINE void to_points(Floats (&d)[5]) {
  const Floats two = splat(2.0F);
  const Floats odd = d[3] - d[1];
  const Floats first = fma(two, d[0] - d[2], odd);
  const Floats sum = d[1] + d[2];
  d[4] = fma(-two, odd, d[4] - d[2]);
  d[2] = fma(splat(3.0F), d[1] - d[2], odd);
  d[1] = odd - sum;
  d[3] = odd;
  d[0] = first;
}

SAMPAN_INLINE void to_points(Floats (&d)[6]) {
  const Floats four = splat(4.0F);
  const Floats two = splat(2.0F);
  const Floats even_one = fma(-four, d[2], d[4]);
  const Floats odd_one = fma(-four, d[1], d[3]);
  const Floats even_two = d[4] - d[2];
  const Floats odd_two = d[3] - d[1];
  d[0] = fma(four, d[0] - d[2], even_two);
  d[5] = fma(-four, odd_two, d[5] - d[3]);
  d[1] = even_one + odd_one;
  d[2] = even_one - odd_one;
  d[3] = fma(two, odd_two, even_two);
  d[4] = fma(-two, odd_two, even_two);
}

// These leave the results in the first entries.
SAMPAN_INLINE void from_points(Floats (&m)[4]) {
  m[0] = m[0] + m[1] + m[2];
  m[1] = m[1] - m[2] - m[3];
}

SAMPAN_INLINE void from_points(Floats (&m)[5]) {
  const Floats even = m[1] + m[2];
  m[0] = m[0] + even + m[3];
  m[1] = fma(splat(2.0F), m[3], m[1] - m[2]);
  m[2] = fma(splat(4.0F), m[3], even) + m[4];
}

SAMPAN_INLINE void from_points(Floats (&m)[6]) {
  const Floats even_one = m[1] + m[2];
  const Floats odd_one = m[1] - m[2];
  const Floats even_two = m[3] + m[4];
  const Floats odd_two = m[3] - m[4];
  m[0] = m[0] + even_one + even_two;
  m[1] = fma(splat(2.0F), odd_two, odd_one);
  m[2] = fma(splat(4.0F), even_two, even_one);
  m[3] = fma(splat(8.0F), odd_two, odd_one) + m[5];
}

/// `rows` point at the tile's first column, or are null outside the picture. Columns in [begin, end) are inside.
template <int Points, bool AtEdge>
SAMPAN_TILE void input_tile(const WinogradBlock& block, const float* const* rows, int64_t begin, int64_t end,
                            float* out) {
  const int64_t step = block.image.pixel_step;
  const int64_t point_step = block.point_step;
  const int64_t channels = block.channels;
  for (int64_t next = 0; next < channels; next += lanes) {
    const int64_t c = min(next, channels - lanes);  // the last vector overlaps the one before it
    Floats across[Points][Points];
#pragma GCC unroll 1
    for (int y = 0; y < Points; ++y) {
      Floats d[Points];
      unroll<Points>([&](int x) {
        d[x] = !AtEdge || (rows[y] != nullptr && x >= begin && x < end) ? load(rows[y] + x * step + c) : Floats{};
      });
      // The next tile's new pixels follow this one's, and are asked for a little with each vector.
      unroll<((Points - 2) * lanes + 15) / 16>([&](int line) {
        if (!AtEdge || rows[y] != nullptr)
          __builtin_prefetch(rows[y] + Points * step + next * (Points - 2) + int64_t{line} * 16, 0, 2);
      });
      to_points(d);
      unroll<Points>([&](int x) { across[x][y] = d[x]; });
    }
#pragma GCC unroll 1
    for (int x = 0; x < Points; ++x) {
      Floats d[Points];
      unroll<Points>([&](int y) { d[y] = across[x][y]; });
      to_points(d);
      unroll<Points>([&](int y) { store(out + (x * Points + y) * point_step + c, d[y]); });
    }
  }
}

template <int Size>
void transform_input(const WinogradBlock& block, int64_t top_pad, int64_t left_pad) {
  constexpr int points = Size + 2;
  for (int64_t i = 0; i < block.count; ++i) {
    const int64_t top = (block.first + i) / block.tiles_per_row * Size - top_pad;
    const int64_t left = (block.first + i) % block.tiles_per_row * Size - left_pad;
    const float* rows[points];
    for (int y = 0; y < points; ++y) {
      rows[y] = top + y >= block.first_row && top + y < block.end_row
                    ? row_of(block.image, top + y) + left * block.image.pixel_step
                    : nullptr;
    }
    const bool at_edge =
        top < block.first_row || top + points > block.end_row || left < 0 || left + points > block.width;
    (at_edge ? input_tile<points, true> : input_tile<points, false>)(block, rows, -left, block.width - left,
                                                                     block.points + i * block.channels);
  }
}

/// The sums of squares, over the channels, of a tile's results and of what cancels in them. Every pixel's rounding
/// error is in proportion to the total, where a direct sum's would be in proportion to the pixel's own share.
template <int Size>
struct Energies {
  /// A pixel this far below the total has lost four or five bits more than in a tile of even magnitude.
  static constexpr float least_share = 0x1p-13F;

  /// One row and one column of points see every input that several results depend on, even under weights of zero.
  SAMPAN_INLINE void add_points(const float* in, int64_t point_step) {
    constexpr int points = Size + 2;
    const auto add = [&](int i, int point) SAMPAN_INLINE_LAMBDA {
      const Floats m = load(in + point * point_step);
      // The point at infinity is larger than the others by its nature.
      cancelling[i % 2] = fma(i + 1 < points ? m : m * (1.0F / 16), m, cancelling[i % 2]);
    };
    unroll<points>([&](int i) SAMPAN_INLINE_LAMBDA {
      add(i, points + i);
      if (i != 1) add(i, i * points + 1);
    });
  }

  SAMPAN_INLINE std::uint16_t unsound_pixels() const {
    Floats all = cancelling[0] + cancelling[1];
    Floats weakest = pixels[0];
    unroll<Size * Size>([&](int i) {
      all += pixels[i];
      weakest = at_most(weakest, pixels[i]);
    });
    const float least = sum_lanes(all)[0] * least_share;
    const auto is_sound = [&](Floats pixel) { return least < __builtin_inff() && sum_lanes(pixel)[0] >= least; };
    if (is_sound(weakest)) return 0;
    std::uint16_t unsound = 0;
    for (int i = 0; i < Size * Size; ++i) unsound |= is_sound(pixels[i]) ? 0 : 1 << i;
    return unsound;
  }

  Floats pixels[Size * Size];
  Floats cancelling[2];
};

template <int Size>
SAMPAN_TILE void transform_output(const WinogradBlock& block, int64_t first, int64_t end, const Epilogue& epilogue,
                                  const Image& residual, std::uint16_t* unsound) {
  constexpr int points = Size + 2;
  const int64_t point_step = block.point_step;
  const int64_t channels = block.channels;
  const bool is_short = fits_registers(epilogue);
  for (int64_t i = 0; i < block.count; ++i) {
    const int64_t top = (block.first + i) / block.tiles_per_row * Size;
    const int64_t left = (block.first + i) % block.tiles_per_row * Size;
    const int64_t pixels = min(Size, block.width - left);
    const int64_t first_row = max(block.first_row - top, 0);
    const int64_t end_row = min(block.end_row - top, Size);
    float* out[Size];
    const float* added[Size];
    for (int64_t y = first_row; y < end_row; ++y) {
      out[y] = row_of(block.image, top + y) + left * block.image.pixel_step;
      added[y] = residual.data != nullptr ? row_of(residual, top + y) + left * residual.pixel_step : nullptr;
    }
    Energies<Size> energies;
    unroll<Size * Size>([&](int pixel) { energies.pixels[pixel] = Floats{}; });
    energies.cancelling[0] = energies.cancelling[1] = Floats{};
    for (int64_t next = first; next < end; next += lanes) {
      const int64_t c = min(next, end - lanes);
      const float* in = block.points + i * channels + c;
      Floats down[Size][points];
#pragma GCC unroll 1
      for (int x = 0; x < points; ++x) {
        Floats m[points];
        unroll<points>([&](int y) { m[y] = load(in + (x * points + y) * point_step); });
        from_points(m);
        unroll<Size>([&](int y) { down[y][x] = m[y]; });
      }
      energies.add_points(in, point_step);
      const Floats bias = bias_of(epilogue, c);
#pragma GCC unroll 1
      for (int64_t y = 0; y < Size; ++y) {
        Floats m[points];
        unroll<points>([&](int x) { m[x] = down[y][x]; });
        from_points(m);
        // The rows outside the band count too, or its bounds would decide which pixels are sound.
        Floats* energy = energies.pixels + y * Size;
        unroll<Size>([&](int x) { energy[x] = fma(m[x], m[x], energy[x]); });
        if (y < first_row || y >= end_row) continue;
        Floats sums[Size][1];
        unroll<Size>([&](int x) { sums[x][0] = m[x] + bias; });
        const Destination to{out[y] + c, block.image.pixel_step, added[y] != nullptr ? added[y] + c : nullptr,
                             residual.pixel_step};
        pixels == Size&& is_short ? finish_in_registers<float>(sums, epilogue, c, to)
                                  : spill_and_finish<float>(sums, pixels, lanes, epilogue, c, to, DType::float32);
      }
    }
    unsound[i] = energies.unsound_pixels();
  }
}

}  // namespace

void winograd_input(const WinogradBlock& block, int64_t top_pad, int64_t left_pad) {
  (block.size == 2   ? transform_input<2>
   : block.size == 3 ? transform_input<3>
                     : transform_input<4>)(block, top_pad, left_pad);
}

void winograd_output(const WinogradBlock& block, int64_t first, int64_t end, const Epilogue& epilogue,
                     const Image& residual, std::uint16_t* unsound) {
  (block.size == 2   ? transform_output<2>
   : block.size == 3 ? transform_output<3>
                     : transform_output<4>)(block, first, end, epilogue, residual, unsound);
}

}  // namespace sampan::cpu::SAMPAN_ISA
