// Pooling and resizing, vectorised over channels or along a line.
#include "devices/cpu/kernels/functions.h"

namespace sampan::cpu::SAMPAN_ISA {
namespace {

/// A tall window is pooled a few input rows at a time, each pass going on from the output row.
template <class Combine>
SAMPAN_TILE void pool(const RowResampling<Span>& row, float neutral, bool is_weighted, Combine combine) {
  constexpr int64_t most_rows = 16;
  const int64_t pixel_step = row.in.pixel_step;
  int64_t top = row.y.begin;
  do {
    const int64_t height = min(row.y.end - top, most_rows);
    const float* in[most_rows];
    for (int64_t y = 0; y < height; ++y) in[y] = row_of(row.in, top + y);
    const bool is_first = top == row.y.begin;
    top += height;
    for (int64_t x = 0; x < row.width; ++x) {
      const int64_t begin = row.x[x].begin * pixel_step;
      const int64_t columns = row.x[x].end - row.x[x].begin;
      const float weight = is_weighted && top == row.y.end ? row.y.weight * row.x[x].weight : 1;
      float* out = row.out + x * row.out_step;
      const auto pool_channels = [&]<int Vectors>(int64_t c, auto count, std::integral_constant<int, Vectors>) {
        Floats total[Vectors];
        unroll<Vectors>(
            [&](int v) { total[v] = is_first ? splat(neutral) : load_first(out + c + int64_t{v} * lanes, count); });
        for (int64_t y = 0; y < height; ++y) {
          const float* pixel = in[y] + begin + c;
          for (int64_t i = 0; i < columns; ++i, pixel += pixel_step) {
            unroll<Vectors>(
                [&](int v) { total[v] = combine(total[v], load_first(pixel + int64_t{v} * lanes, count)); });
          }
        }
        unroll<Vectors>([&](int v) {
          store_first(out + c + int64_t{v} * lanes, is_weighted ? total[v] * weight : total[v], count);
        });
      };
      constexpr int together = 3;
      int64_t c = 0;
      for (; c + int64_t{together} * lanes <= row.channels; c += int64_t{together} * lanes) {
        pool_channels(c, std::integral_constant<int, lanes>(), std::integral_constant<int, together>());
      }
      for_each_vector(row.channels - c,
                      [&](int64_t i, auto count) { pool_channels(c + i, count, std::integral_constant<int, 1>()); });
    }
  } while (top < row.y.end);
}

SAMPAN_INLINE Floats blend(Floats below, Floats above, float weight) {
  return weight == 0 ? below : fma(above, splat(weight), below * (1 - weight));
}

SAMPAN_INLINE Floats picked(Floats x, Ints from) {
#ifdef __clang__
  Floats y{};
  unroll<lanes>([&](int i) { y[i] = x[from[i] & (lanes - 1)]; });
  return y;
#else
  return __builtin_shuffle(x, from);
#endif
}

template <class Combine>
SAMPAN_TILE void combine_picks(const LineMixing line, float neutral, Combine combine) {
  const int64_t* end = line.ends + line.begin / lanes;
  const Picking* picking = line.pickings + (line.begin > 0 ? end[-1] : 0);
  for_each_vector(line.end - line.begin, [&](int64_t i, auto count) {
    Floats total = splat(neutral);
    for (const Picking* last = line.pickings + *end++; picking != last; ++picking) {
      const float* first = line.in + picking->first;
      const Floats near = line.in_length >= lanes ? load(first) : load_first(first, line.in_length);
      const Ints from = load(picking->lanes);
      total = from >= 0 ? combine(total, picked(near, from), load(picking->weights)) : total;
    }
    store_first(line.out + line.begin + i, total, count);
  });
}

}  // namespace

void mix_line(const LineMixing& line) {
  if (line.only_picks && line.in_length >= lanes) {
    return for_each_vector(line.end - line.begin,
                           [in = line.in, out = line.out + line.begin, picking = line.pickings + line.begin / lanes](
                               int64_t i, auto count) mutable {
                             store_first(out + i, picked(load(in + picking->first), load(picking->lanes)), count);
                             ++picking;
                           });
  }
  if (line.is_max)
    return combine_picks(line, -__builtin_inff(), [](Floats a, Floats x, Floats) { return maximum(a, x); });
  combine_picks(line, -0.0F, [](Floats sum, Floats x, Floats weight) { return fma(x, weight, sum); });
}

void max_pool(const RowResampling<Span>& row) {
  pool(row, -__builtin_inff(), false, [](Floats a, Floats b) { return maximum(a, b); });
}

void average_pool(const RowResampling<Span>& row) {
  pool(row, 0, true, [](Floats a, Floats b) { return a + b; });
}

void resize(const RowResampling<Blend>& row) {
  const float* top = row_of(row.in, row.y.below);
  const float* bottom = row_of(row.in, row.y.above);
  const float down = row.y.weight;
  const int64_t channels = row.channels;
  for (int64_t x = 0; x < row.width; ++x) {
    const int64_t left = row.x[x].below * row.in.pixel_step;
    const int64_t right = row.x[x].above * row.in.pixel_step;
    const float across = row.x[x].weight;
    float* out = row.out + x * row.out_step;
    if (down == 0 && across == 0) {
      for_each_vector(channels,
                      [&](int64_t c, auto count) { store_first(out + c, load_first(top + left + c, count), count); });
      continue;
    }
    for_each_vector(channels, [&](int64_t c, auto count) SAMPAN_INLINE_LAMBDA {
      const auto along = [&](const float* in) SAMPAN_INLINE_LAMBDA {
        return blend(load_first(in + left + c, count), load_first(in + right + c, count), across);
      };
      store_first(out + c, blend(along(top), along(bottom), down), count);
    });
  }
}

}  // namespace sampan::cpu::SAMPAN_ISA
