// Depthwise convolution. A tile is a few neighbouring pixels by one vector of channels, and each input vector that it
// loads serves every pixel whose window covers it.
#include "devices/cpu/kernels/epilogue.h"

namespace sampan::cpu::avx2 {
void depthwise(const Depthwise&);
}

namespace sampan::cpu::SAMPAN_ISA {
namespace {

constexpr int max_tiled_height = 9;
/// Tiles walk down this many rows before they move right, so that the rows of a window are still in cache.
constexpr int block_rows = 8;
constexpr int64_t most_window_bytes = 20 << 10;

/// One output row, with the input rows that lie inside the picture.
struct Row {
  const float* in[max_tiled_height];
  int64_t in_count;
  const float* weights;  ///< of the first of those rows
  float* out;
  const float* residual;
};

SAMPAN_INLINE Destination destination(const Depthwise& p, float* out, const float* residual, int64_t x,
                                      int64_t channel) {
  return {out + x * p.out.pixel_step + channel, p.out.pixel_step,
          residual != nullptr ? residual + x * p.residual.pixel_step + channel : nullptr, p.residual.pixel_step};
}

/// `Pixels` pixels from `x` on, in a range of channels. At an edge, some columns of the window are padding.
template <int Kernel, int Stride, int Pixels, bool AtEdge>
SAMPAN_TILE void tile(const Depthwise& p, const Row& row, int64_t x, int64_t first_channel, int64_t end_channel,
                      const float* upcoming) {
  constexpr int columns = (Pixels - 1) * Stride + Kernel;
  const int64_t left = x * Stride - p.x.pad;
  const int64_t first_inside = -left;
  const int64_t end_inside = p.x.size - left;
  const int64_t step = p.in.pixel_step;
  const int64_t channels = p.channels;
  const Epilogue& epilogue = *p.epilogue;
  const bool is_short = fits_registers(epilogue);
  for (int64_t next = first_channel; next < end_channel; next += lanes) {
    const int64_t c = min(next, p.end_channel - lanes);  // the last vector overlaps the one before it
    Floats sums[Pixels][1];
    const Floats bias = bias_of(epilogue, c);
    unroll<Pixels>([&](int i) { sums[i][0] = bias; });
    if (next % 16 == 0) {
      const float* line = upcoming + (next - first_channel);
      unroll<columns>([&](int) {
        __builtin_prefetch(line);
        line = pinned(line + step);
      });
    }
    const float* w = row.weights + c;
    for (int64_t ky = 0; ky < row.in_count; ++ky) {
      Floats weights[Kernel];
      unroll<Kernel>([&](int k) SAMPAN_INLINE_LAMBDA {
        weights[k] = load(w);
        w += channels;
      });
      const float* in = row.in[ky] + (AtEdge ? max(left, 0) : left) * step + c;
      unroll<columns>([&](int column) SAMPAN_INLINE_LAMBDA {
        if (AtEdge && (column < first_inside || column >= end_inside)) return;
        const Floats value = pinned(load(in));
        in = pinned(in + step);
        unroll<Kernel>([&](int k) SAMPAN_INLINE_LAMBDA {
          const int pixel = (column - k) / Stride;
          if (column >= k && (column - k) % Stride == 0 && pixel < Pixels)
            sums[pixel][0] = fma(value, weights[k], sums[pixel][0]);
        });
      });
    }
    const Destination to = destination(p, row.out, row.residual, x, c);
    is_short ? finish_in_registers<float>(sums, epilogue, c, to)
             : spill_and_finish<float>(sums, Pixels, lanes, epilogue, c, to, DType::float32);
  }
}

template <int Kernel, int Stride>
void tiled_rows(const Depthwise& p, const Row* rows, int64_t count) {
  constexpr int wide = Kernel <= 5 || registers > 16 ? 8 : 6;
  constexpr int narrow = 4;
  // As many channels as keep a window in the level-1 cache, in even blocks of whole lines.
  const int64_t window_bytes =
      (p.y.kernel + p.y.stride) * ((wide - 1) * Stride + Kernel) * p.channels * int64_t{sizeof(float)};
  const int64_t block = max((p.channels / (window_bytes / most_window_bytes + 1) + 15) / 16 * 16, 16);
  for (int64_t next = 0; next < p.width;) {
    const bool is_wide = p.width >= wide && p.width - next > narrow;
    const int64_t pixels = is_wide ? wide : narrow;
    const int64_t x = min(next, p.width - pixels);  // the last tile overlaps the one before it
    const int64_t left = x * Stride - p.x.pad;
    const bool at_edge = left < 0 || left + (pixels - 1) * Stride + Kernel > p.x.size;
    const auto run = !is_wide  ? tile<Kernel, Stride, narrow, true>
                     : at_edge ? tile<Kernel, Stride, wide, true>
                               : tile<Kernel, Stride, wide, false>;
    for (int64_t first = p.first_channel; first < p.end_channel; first += block) {
      const int64_t end = min(first + block, p.end_channel);
      for (int64_t i = 0; i < count; ++i) {
        // The tiles' strided loads defeat the hardware's prefetcher, so each asks for the new row of the next one.
        const Row& below = rows[i + 1 < count ? i + 1 : 0];
        const int64_t ahead = i + 1 < count         ? first
                              : end < p.end_channel ? end
                                                    : pixels * Stride * p.in.pixel_step + p.first_channel;
        run(p, rows[i], x, first, end,
            (below.in_count > 0 ? below.in[below.in_count - 1] : p.in.data) + left * p.in.pixel_step + ahead);
      }
    }
    next += pixels;
  }
}

/// The kernel positions whose input lies inside the picture.
struct Taps {
  int64_t begin, end, origin;
};

SAMPAN_INLINE Taps taps_at(const Slide& slide, int64_t position) {
  const int64_t origin = position * slide.stride - slide.pad;
  const auto reaching = [&](int64_t distance) {
    return distance <= 0 ? 0 : min((distance + slide.dilation - 1) / slide.dilation, slide.kernel);
  };
  return {reaching(-origin), reaching(slide.size - origin), origin};
}

/// Any kernel, stride, dilation and channel count, one pixel at a time.
void general_row(const Depthwise& p, const Taps& rows, float* out, const float* residual) {
  for (int64_t x = 0; x < p.width; ++x) {
    const Taps columns = taps_at(p.x, x);
    for_each_vector(p.end_channel - p.first_channel, [&](int64_t offset, auto count) {
      const int64_t c = p.first_channel + offset;
      Floats sum[1][1] = {{bias_of(*p.epilogue, c)}};
      for (int64_t ky = rows.begin; ky < rows.end; ++ky) {
        const float* in = row_of(p.in, rows.origin + ky * p.y.dilation) + c;
        for (int64_t kx = columns.begin; kx < columns.end; ++kx) {
          const Floats weight = load_first(p.weights + (ky * p.x.kernel + kx) * p.channels + c, count);
          sum[0][0] =
              fma(load_first(in + (columns.origin + kx * p.x.dilation) * p.in.pixel_step, count), weight, sum[0][0]);
        }
      }
      const Destination to = destination(p, out, residual, x, c);
      count == lanes&& fits_registers(*p.epilogue)
          ? finish_in_registers<float>(sum, *p.epilogue, c, to)
          : spill_and_finish<float>(sum, 1, count, *p.epilogue, c, to, DType::float32);
    });
  }
}

using TiledRows = void (*)(const Depthwise&, const Row*, int64_t);

TiledRows find_tiled_rows(const Depthwise& p) {
  if (p.x.dilation != 1 || p.x.stride > 2 || p.y.kernel > max_tiled_height || p.channels < lanes || p.width < 4)
    return nullptr;
  const bool dense = p.x.stride == 1;
  switch (p.x.kernel) {
    case 3: return dense ? tiled_rows<3, 1> : tiled_rows<3, 2>;
    case 5: return dense ? tiled_rows<5, 1> : tiled_rows<5, 2>;
    case 7: return dense ? tiled_rows<7, 1> : nullptr;
    default: return nullptr;
  }
}

}  // namespace

void depthwise(const Depthwise& p) {
#if SAMPAN_VECTOR_BYTES == 64
  if (p.channels < lanes) return avx2::depthwise(p);  // whose vectors they may still fill
#endif
  const TiledRows tiled = find_tiled_rows(p);
  Row rows[block_rows];
  int64_t count = 0;
  for (int64_t y = p.first_row; y < p.end_row; ++y) {
    const Taps taps = taps_at(p.y, y);
    Row& row = rows[count];
    row.out = row_of(p.out, y);
    row.residual = p.residual.data != nullptr ? row_of(p.residual, y) : nullptr;
    if (tiled == nullptr) {
      general_row(p, taps, row.out, row.residual);
      continue;
    }
    row.in_count = taps.end - taps.begin;
    row.weights = p.weights + taps.begin * p.x.kernel * p.channels;
    for (int64_t i = 0; i < row.in_count; ++i) row.in[i] = row_of(p.in, taps.origin + (taps.begin + i) * p.y.dilation);
    if (++count < block_rows && y + 1 < p.end_row) continue;
    tiled(p, rows, count);
    count = 0;
  }
}

}  // namespace sampan::cpu::SAMPAN_ISA
