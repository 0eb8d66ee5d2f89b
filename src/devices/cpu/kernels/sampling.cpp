// Weighted sums of scattered pixels, vectorised over channels.
#include "devices/cpu/kernels/functions.h"

namespace sampan::cpu::SAMPAN_ISA {
namespace {

/// Sums `Vectors` runs of `count` channels each.
template <int Vectors, class Count>
SAMPAN_INLINE void mix_channels(const float* in, const Sample* first, const Sample* end, float* out, Count count) {
  Floats sums[Vectors] = {};
  for (const Sample* sample = first; sample < end; ++sample) {
    const Floats weight = splat(sample->weight);
    const float* pixel = in + sample->offset;
    unroll<Vectors>([&](int64_t v) { sums[v] = fma(weight, load_first(pixel + v * lanes, count), sums[v]); });
  }
  unroll<Vectors>([&](int64_t v) { store_first(out + v * lanes, sums[v], count); });
}

}  // namespace

void mix(const Mixing& mixing) {
  constexpr int vectors = 4;
  constexpr int64_t block = int64_t{vectors} * lanes;
  const int64_t whole = mixing.channels / block * block;
  const Sample* first = mixing.samples;
  for (int64_t x = 0; x < mixing.width; ++x) {
    const Sample* end = mixing.samples + mixing.ends[x];
    float* out = mixing.out + x * mixing.out_step;
    for (int64_t c = 0; c < whole; c += block)
      mix_channels<vectors>(mixing.in + c, first, end, out + c, std::integral_constant<int, lanes>());
    for_each_vector(mixing.channels - whole, [&](int64_t c, auto count) SAMPAN_INLINE_LAMBDA {
      mix_channels<1>(mixing.in + whole + c, first, end, out + whole + c, count);
    });
    first = end;
  }
}

}  // namespace sampan::cpu::SAMPAN_ISA
