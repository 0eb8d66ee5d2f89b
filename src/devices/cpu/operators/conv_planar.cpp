// Convolution along the planes of its channels. In a padded plane, each tap lies at one distance from every output, so
// the whole plane is one long weighted sum of shifted runs. What that gives between the rows is never read. A stride
// is undone beforehand, by dealing the positions out to a plane for each phase.
#include <algorithm>

#include "devices/cpu/lowering/windows.h"
#include "devices/cpu/operators/layout.h"
#include "devices/cpu/operators/operators.h"
#include "devices/cpu/schedule/costs.h"

namespace sampan::cpu {
namespace {

/// The outputs of one call, whose inputs stay in the nearest cache from one output channel to the next.
constexpr int64_t planar_run = 1024;

void add_zeros(Binder& binder, const View& dense) {
  binder.add({.kernel = "fill",
              .writes = {Binder::whole(dense)},
              .rows = ceil_div(dense.count(), planar_run),
              .cycles = costs::per_streamed * static_cast<double>(dense.count()),
              .run = [count = dense.count()](const Part& part) {
                std::fill(part.writes[0].as() + part.rows.begin * planar_run,
                          part.writes[0].as() + std::min(part.rows.end * planar_run, count), 0.0F);
              }});
}

/// x [N, C, ...] as [N, C, phase, ...], with planes of shape `plane`.
View in_phases(Binder& binder, const View& x, const std::vector<ir::WindowAxis>& axes, const Shape& plane) {
  Shape phases;
  for (const ir::WindowAxis& axis : axes) phases.push_back(axis.stride);
  Shape shape{x.shape[0], x.shape[1], element_count(phases)};
  shape.insert(shape.end(), plane.begin(), plane.end());
  View all = binder.temporary(x.dtype, shape, row_major(shape.size()));
  add_zeros(binder, all);
  Shape phase(axes.size());
  int64_t index = 0;
  do {
    View from = x.widened(2);
    View to = all.sliced(2, index++, 1);
    for (size_t a = 0; a < axes.size(); ++a) {
      const int64_t skipped = ceil_div(axes[a].pad_before - phase[a], axes[a].stride);
      const int64_t first = skipped * axes[a].stride + phase[a] - axes[a].pad_before;
      const int64_t count =
          std::max<int64_t>(std::min(ceil_div(x.shape[a + 2] - first, axes[a].stride), plane[a] - skipped), 0);
      from = from.sliced(a + 3, first, count, axes[a].stride);
      to = to.sliced(a + 3, skipped, count);
    }
    if (to.count() > 0) add_copy(binder, from, to);
  } while (next_index(phase, phases));
  return all;
}

void bind_planar(Binder& binder) {
  const ir::Conv& conv = binder.node().op().as<PlanarConv>()->conv;
  const View x = binder.operand(0);
  const View weights = dense(binder, binder.operand(1));
  const Shape shape = to_shape(binder.result_type().shape);
  std::vector<ir::WindowAxis> axes;
  Shape plane = ir::spatial(shape);
  for (size_t a = 0; a < plane.size(); ++a) {
    const ir::WindowAxis& axis = axes.emplace_back(conv.window.resolved(a, x.shape[a + 2], weights.shape[a + 2]));
    plane[a] += (axis.span(weights.shape[a + 2]) - 1) / axis.stride;
  }
  const View in = in_phases(binder, x, axes, plane);

  std::vector<int64_t> offsets;  // of each weight of an output channel
  Shape tap(weights.rank() - 1);
  do {
    int64_t phase = 0;
    int64_t offset = tap[0] * in.strides[1];
    for (size_t a = 0; a < axes.size(); ++a) {
      phase = phase * axes[a].stride + tap[a + 1] * axes[a].dilation % axes[a].stride;
      offset += tap[a + 1] * axes[a].dilation / axes[a].stride * in.strides[a + 3];
    }
    offsets.push_back(offset + phase * in.strides[2]);
  } while (next_index(tap, std::span(weights.shape).subspan(1)));

  Shape roomy = shape;
  std::ranges::copy(plane, roomy.begin() + 2);
  const View room = binder.temporary(x.dtype, roomy, row_major(roomy.size()));
  binder.alias(room.restrided(shape, room.strides));
  int64_t length = 1;
  for (size_t a = 2; a < shape.size(); ++a) length += (shape[a] - 1) * room.strides[a];
  const int64_t outputs = shape[1] / conv.groups;
  const double flops = 2 * static_cast<double>(element_count(shape)) * static_cast<double>(offsets.size());
  binder.add({.kernel = "planar conv",
              .reads = {{in.buffer, 0, weights.shape[1] * in.strides[1] * in.element_size()}, Binder::whole(weights)},
              .writes = {{room.buffer, 0, outputs * room.strides[1] * room.element_size()}},
              .images = shape[0] * conv.groups,
              .rows = ceil_div(length, planar_run),
              .scratch_bytes = std::ssize(offsets) * outputs * int64_t{sizeof(Sample)},
              .flops = flops,
              .cycles = flops / binder.kernels().lanes,
              .run = [mix = binder.kernels().mix, offsets, outputs, length, groups = conv.groups,
                      step = room.strides[1]](const Part& part) {
                const int64_t taps = std::ssize(offsets);
                const float* own = part.reads[1].as() + part.image % groups * outputs * taps;
                auto* samples = reinterpret_cast<Sample*>(part.scratch);
                for (int64_t i = 0; i < outputs * taps; ++i) samples[i] = {offsets[i % taps], own[i]};
                for (int64_t at = part.rows.begin * planar_run; at < part.rows.end * planar_run; at += planar_run) {
                  for (int64_t m = 0; m < outputs; ++m) {
                    mix({part.reads[0].as() + at, samples + m * taps, &taps, part.writes[0].as() + m * step + at, 0, 1,
                         std::min(planar_run, length - at)});
                  }
                }
              }});
}

void bind_unfold(Binder& binder) {
  const View x = binder.operand(0);
  const Shape shape = to_shape(binder.result_type().shape);
  binder.alias(x.restrided(shape, binder.node().op().as<Unfold>()->strides(x.strides, shape)));
}

}  // namespace

std::vector<OperatorKind> conv_planar_operators() {
  return {{is_a<PlanarConv>, stateless<bind_planar>}, {is_a<Unfold>, stateless<bind_unfold>}};
}

}  // namespace sampan::cpu
