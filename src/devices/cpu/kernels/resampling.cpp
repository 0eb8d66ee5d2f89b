// Pooling and resizing, vectorised over channels.
#include "devices/cpu/kernels/functions.h"

namespace sampan::cpu::SAMPAN_ISA {
namespace {

/// Input rows are combined into the output row one at a time, so each is read once from left to right.
template <class Combine>
void pool(const RowResampling<Span>& row, float neutral, bool is_weighted, Combine combine) {
  const int64_t last = max(row.y.begin, row.y.end - 1);
  for (int64_t y = row.y.begin; y <= last; ++y) {
    const bool has_input = y < row.y.end;
    const float* in = has_input ? row_of(row.in, y) : nullptr;
    const int64_t pixel_step = row.in.pixel_step;
    for (int64_t x = 0; x < row.width; ++x) {
      const int64_t begin = row.x[x].begin;
      const int64_t end = has_input ? row.x[x].end : begin;
      const float weight = is_weighted && y == last ? row.y.weight * row.x[x].weight : 1;
      float* out = row.out + x * row.out_step;
      for_each_vector(row.channels, [&](int64_t c, auto count) SAMPAN_INLINE_LAMBDA {
        Floats total = y == row.y.begin ? splat(neutral) : load_first(out + c, count);
        for (int64_t at = begin; at < end; ++at) total = combine(total, load_first(in + at * pixel_step + c, count));
        store_first(out + c, is_weighted ? total * weight : total, count);
      });
    }
  }
}

SAMPAN_INLINE Floats blend(Floats below, Floats above, float weight) {
  return weight == 0 ? below : fma(above, splat(weight), below * (1 - weight));
}

}  // namespace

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
