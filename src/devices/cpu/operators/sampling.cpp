// Reading images at computed places. The op says which pixels make an output pixel, and one kernel sums them.
#include <algorithm>

#include "devices/cpu/operators/layout.h"
#include "devices/cpu/operators/operators.h"
#include "devices/cpu/schedule/costs.h"
#include "ops/grid_sample.h"
#include "ops/roi.h"

namespace sampan::cpu {
namespace {

bool samples_images(const ir::Node& node) {
  return is_float32<ir::GridSample>(node) && node.result().rank() == 4 && node.operand(1).dtype() == DType::float32;
}

/// An access to one item at a time along the first axis.
Access by_item(const View& view) {
  return {view.buffer, view.offset * view.element_size(), view.strides[0] * view.element_size()};
}

struct GridSampler {
  static constexpr int64_t chunk = 64;  ///< points for each call of the kernel
  static constexpr int64_t max_samples = 16;

  ir::GridSample op;
  void (*mix)(const Mixing&);
  View in, grid, out;
  std::optional<View> gains;

  void operator()(const Part& part) const {
    std::array<Sample, chunk * max_samples> samples;
    std::array<int64_t, chunk> ends;
    const int64_t y_offset = static_cast<int64_t>(op.coordinate_of(0, 2)) * grid.strides[3];
    const int64_t x_offset = static_cast<int64_t>(op.coordinate_of(1, 2)) * grid.strides[3];
    for (int64_t y = part.rows.begin; y < part.rows.end; ++y) {
      float* row = part.writes[0].as() + part.writes[0].row(y) * out.strides[2];
      for (int64_t first = 0; first < out.shape[3]; first += chunk) {
        const int64_t width = std::min(chunk, out.shape[3] - first);
        int64_t count = 0;
        for (int64_t x = first; x < first + width; ++x) {
          const float* point = part.reads[1].as() + y * grid.strides[1] + x * grid.strides[2];
          const float gain = gains ? part.reads[2].as()[y * gains->strides[1] + x * gains->strides[2]] : 1;
          const auto down = op.taps(point[y_offset], in.shape[2]);
          const auto across = op.taps(point[x_offset], in.shape[3]);
          for (int i = 0; i < down.count; ++i) {
            for (int j = 0; j < across.count; ++j) {
              samples[count++] = {down.positions[i] * in.strides[2] + across.positions[j] * in.strides[3],
                                  gain * down.weights[i] * across.weights[j]};
            }
          }
          ends[x - first] = count;
        }
        mix({part.reads[0].as(), samples.data(), ends.data(), row + first * out.strides[3], out.strides[3], width,
             out.shape[1]});
      }
    }
  }
};

void bind_grid_sample(Binder& binder) {
  const ir::Node& node = binder.node();
  GridSampler sampler{*node.op().as<ir::GridSample>(), binder.kernels().mix, as_image(binder, binder.operand(0)),
                      binder.operand(1), binder.result(channels_last())};
  const Shape shape = sampler.out.shape;
  Task task{.kernel = "grid_sample",
            .reads = {binder.by_image(sampler.in, std::nullopt), by_item(sampler.grid)},
            .writes = {binder.by_image(sampler.out)},
            .images = shape[0],
            .rows = shape[2],
            .granule = granule_for(least_band_elements, shape[1] * shape[3]),
            .cycles = static_cast<double>(sampler.out.count()) *
                      (costs::per_copied + costs::per_run / static_cast<double>(shape[1]))};
  if (node.operands().size() > 2) task.reads.push_back(by_item(sampler.gains.emplace(binder.operand(2))));
  task.run = std::move(sampler);
  binder.add(std::move(task));
}

bool averages_regions(const ir::Node& node) {
  return is_float32<ir::RoiAlign>(node) && !node.op().as<ir::RoiAlign>()->takes_max;
}

/// Its rows are boxes.
struct RegionSampler {
  const ir::Node& node;
  void (*mix)(const Mixing&);
  View in, out;

  void operator()(const Part& part) const {
    ir::blaming(node, [&] { sample(*node.op().as<ir::RoiAlign>(), part); });
  }

  void sample(const ir::RoiAlign& op, const Part& part) const {
    const DType index_type = node.operand(2).dtype();
    const std::vector<int64_t> images = ir::image_indices(
        Tensor::borrow(index_type, {part.rows.size()}, part.reads[2].data + part.rows.begin * size_of(index_type)),
        in.shape[0]);
    std::vector<ir::RoiAlign::Tap> down;
    std::vector<std::vector<ir::RoiAlign::Tap>> across(op.width);
    std::vector<Sample> samples;
    std::vector<int64_t> ends(op.width);
    for (int64_t r = part.rows.begin; r < part.rows.end; ++r) {
      const float* box = part.reads[1].as() + 4 * r;
      const float* image = part.reads[0].as() + images[r - part.rows.begin] * in.strides[0];
      for (int64_t x = 0; x < op.width; ++x) op.bin_taps(box[0], box[2], x, op.width, in.shape[3], across[x]);
      for (int64_t y = 0; y < op.height; ++y) {
        op.bin_taps(box[1], box[3], y, op.height, in.shape[2], down);
        samples.clear();
        for (int64_t x = 0; x < op.width; ++x) {
          for (const auto& row : down) {
            for (const auto& column : across[x]) {
              samples.push_back({row.position * in.strides[2] + column.position * in.strides[3],
                                 static_cast<float>(row.weight * column.weight)});
            }
          }
          ends[x] = std::ssize(samples);
        }
        mix({image, samples.data(), ends.data(), part.writes[0].as() + r * out.strides[0] + y * out.strides[2],
             out.strides[3], op.width, out.shape[1]});
      }
    }
  }
};

void bind_roi_align(Binder& binder) {
  const View in = as_image(binder, binder.operand(0));
  const View out = binder.result(channels_last());
  binder.add({.kernel = "roi_align",
              .reads = {Binder::whole(in), Binder::whole(dense(binder, binder.operand(1))),
                        Binder::whole(dense(binder, binder.operand(2)))},
              .writes = {Binder::whole(out)},
              .rows = out.shape[0],
              .cycles = 2 * costs::per_computed * static_cast<double>(out.count()),
              .run = RegionSampler{binder.node(), binder.kernels().mix, in, out}});
}

}  // namespace

std::vector<OperatorKind> sampling_operators() {
  return {{samples_images, stateless<bind_grid_sample>}, {averages_regions, stateless<bind_roi_align>}};
}

}  // namespace sampan::cpu
