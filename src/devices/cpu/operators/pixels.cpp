// Bytes to floats in one pass. It works row by row, so the first convolution reads the floats while they are in cache.
#include "devices/cpu/lowering/ports.h"
#include "devices/cpu/operators/operators.h"
#include "devices/cpu/schedule/costs.h"

namespace sampan::cpu {
namespace {

template <int Channels>
void look_up_pixels(const float* table, const std::uint8_t* from, int64_t channel_step, int64_t from_step, float* to,
                    int64_t to_step, int64_t width) {
  for (int64_t x = 0; x < width; ++x, from += from_step, to += to_step) {
#pragma GCC unroll 4
    for (int c = 0; c < Channels; ++c) to[c] = table[c * Pixels::levels + from[c * channel_step]];
  }
}

void bind_pixels(Binder& binder) {
  constexpr std::array by_channels{look_up_pixels<1>, look_up_pixels<2>, look_up_pixels<3>, look_up_pixels<4>};
  static_assert(by_channels.size() == Pixels::most_channels);
  const View in = binder.operand(0);
  const View out = binder.result(channels_last());
  binder.add({.kernel = Pixels::name,
              .reads = {binder.by_image(in)},
              .writes = {binder.by_image(out)},
              .images = out.shape[0],
              .rows = out.shape[2],
              .granule = granule_for(least_band_elements, out.shape[1] * out.shape[3]),
              .cycles = costs::per_computed * static_cast<double>(out.count()),
              .run = [look_up = by_channels.at(in.shape[1] - 1), from = ImageSteps(in), to = ImageSteps(out),
                      channel_step = in.strides[1], width = in.shape[3],
                      table = binder.node().op().as<Pixels>()->table.values<float>().data()](const Part& part) {
                for (int64_t y = part.rows.begin; y < part.rows.end; ++y) {
                  look_up(table, part.reads[0].as<std::uint8_t>() + part.reads[0].row(y) * from.row, channel_step,
                          from.pixel, part.writes[0].as() + part.writes[0].row(y) * to.row, to.pixel, width);
                }
              }});
}

}  // namespace

std::vector<OperatorKind> pixel_operators() { return {{is_a<Pixels>, stateless<bind_pixels>}}; }

}  // namespace sampan::cpu
