// 3x3 convolution by Winograd's algorithm: tiles of the input are transformed to points, each point is a GEMM over the
// channels, and the products are transformed back. 4x4 output tiles need a quarter of the multiplications and four
// times the weights; 2x2 tiles need 4/9 and 16/9.
#include <algorithm>

#include "base/memory.h"
#include "devices/cpu/layout.h"
#include "devices/cpu/operators/convolver.h"

namespace sampan::cpu {
namespace {

/// Below this, the transforms cost more than they save. It is also the widest vector.
constexpr int64_t least_channels = 16;
// Larger layers tend to sit on small maps, where the transformed weights take longer to read than to use.
constexpr int64_t most_filters_for_large_tiles = int64_t{128} * 256;
constexpr int64_t most_filters = int64_t{256} * 384;
/// Blocks of tiles are multiples of this, which the heights of the register tiles divide.
constexpr int64_t block_unit = 12;

using Coefficients = std::array<double, 3>;
constexpr std::array<Coefficients, 4> small_points{{{1, 0, 0}, {.5, .5, .5}, {.5, -.5, .5}, {0, 0, 1}}};
constexpr std::array<Coefficients, 6> large_points{{{1. / 4, 0, 0},
                                                    {-1. / 6, -1. / 6, -1. / 6},
                                                    {-1. / 6, 1. / 6, -1. / 6},
                                                    {1. / 24, 1. / 12, 1. / 6},
                                                    {1. / 24, -1. / 12, 1. / 6},
                                                    {0, 0, 1}}};

/// Combines three equally long arrays.
template <class To, class From>
void combine(const Coefficients& by, const From* from, int64_t step, std::span<To> to) {
#pragma omp simd
  for (size_t i = 0; i < to.size(); ++i)
    to[i] = static_cast<To>(by[0] * from[i] + by[1] * from[i + step] + by[2] * from[i + 2 * step]);
}

class WinogradConvolver final : public Convolver {
 public:
  WinogradConvolver(const ConvSpec& spec, const Kernels& kernels)
      : Convolver(spec, "winograd"),
        kernels_(kernels),
        inputs_(weight_shape_[1]),
        outputs_(weight_shape_[0]),
        size_(inputs_ * outputs_ <= most_filters_for_large_tiles ? 4 : 2),
        panels_(choose_tile(kernels, DType::float32, outputs_), inputs_),
        point_bytes_(ceil_div(outputs_, panels_.tile->columns) * panels_.bytes),
        weights_(allocate_pages(points() * point_bytes_)) {
    const std::span<const Coefficients> by = size_ == 4 ? std::span<const Coefficients>(large_points) : small_points;
    // The transform is the same for every filter, so it can work on taps that are packed already.
    const int64_t count = point_bytes_ / int64_t{sizeof(float)};
    std::vector<float> taps(9 * count);
    for (int64_t tap = 0; tap < 9; ++tap) {
      panels_.tile->pack({&spec.weights.values<float>()[tap], 9, 9 * inputs_}, DType::float32, inputs_, outputs_,
                         &taps[tap * count]);
    }
    std::vector<double> rows(3 * count);
    auto* next = reinterpret_cast<float*>(weights_.get());
    for (const Coefficients& across : by) {
      for (int64_t y = 0; y < 3; ++y) combine(across, &taps[3 * y * count], count, std::span(&rows[y * count], count));
      for (const Coefficients& down : by)
        combine(down, rows.data(), count, std::span(std::exchange(next, next + count), count));
    }
  }

  void bind(Binder& binder, const ConvViews& views) const override {
    const View in = as_image(binder, views.in);
    Bound bound{slide(in, 0), slide(in, 1), ImageSteps(in), ImageSteps(views.out), std::nullopt, views.out.shape[3]};
    if (views.residual) bound.residual = ImageSteps(*views.residual);
    // A block should be large enough that reading the weights again costs less than its own points do.
    bound.block =
        std::clamp(round_up(inputs_ * outputs_ / (2 * (inputs_ + outputs_)), block_unit), block_unit, 5 * block_unit);

    Task task = image_task(binder, in, {size_, -bound.y.pad, size_ + 2, size_}, views);
    task.alignment = size_;
    task.granule = size_ * granule_for(bound.block, ceil_div(bound.width, size_));
    task.weight_bytes = points() * point_bytes_;
    task.cycles *= size_ == 4 ? 0.35 : 0.55;
    task.scratch_bytes = points() * (point_step(bound, inputs_) + point_step(bound, outputs_)) * int64_t{sizeof(float)};
    task.run = [this, bound](const Part& part) { run(part, bound); };
    binder.add(std::move(task));
  }

 private:
  struct Bound {
    Slide y, x;
    ImageSteps in, out;
    std::optional<ImageSteps> residual;
    int64_t width;
    int64_t block = 0;  ///< the most tiles that are transformed together
  };

  int64_t points() const { return (size_ + 2) * (size_ + 2); }

  /// An odd number of cache lines, so that a tile's points fall into different cache sets.
  static int64_t point_step(const Bound& bound, int64_t channels) {
    constexpr int64_t line = cache_line / sizeof(float);
    return (ceil_div(bound.block * channels, line) | 1) * line;
  }

  void run(const Part& part, const Bound& bound) const {
    const int64_t per_row = ceil_div(bound.width, size_);
    const Range tiles{part.rows.begin / size_ * per_row, ceil_div(part.rows.end, size_) * per_row};
    WinogradBlock in{size_, bound.in.at(part.reads[0]), 0, bound.y.size, bound.x.size, inputs_, per_row};
    WinogradBlock out{size_,  bound.out.at(part.writes[0]), part.rows.begin, part.rows.end, bound.width, outputs_,
                      per_row};
    in.points = reinterpret_cast<float*>(part.scratch);
    in.point_step = point_step(bound, inputs_);
    out.points = in.points + points() * in.point_step;
    out.point_step = point_step(bound, outputs_);
    const Ending plain;
    const int64_t even_block = std::min(
        round_up(ceil_div(tiles.size(), ceil_div(tiles.size(), bound.block)), panels_.tile->rows), bound.block);
    for (int64_t first = tiles.begin; first < tiles.end; first += even_block) {
      in.first = out.first = first;
      in.count = out.count = std::min(even_block, tiles.end - first);
      kernels_.winograd_input(in, bound.y.pad, bound.x.pad);
      Gemm gemm{.rows = in.count,
                .columns = outputs_,
                .depth = inputs_,
                .a_step = inputs_,
                .b_continues = true,
                .ending = &plain};
      for (int64_t point = 0; point < points(); ++point) {
        gemm.a = in.points + point * in.point_step;
        gemm.c = {out.points + point * out.point_step, outputs_};
        panels_.describe(gemm, weights_.get() + point * point_bytes_);
        panels_.tile->gemm(gemm);
      }
      kernels_.winograd_output(out, *ending_.get(), bound.residual ? bound.residual->at(part.reads[1]) : Image{});
    }
  }

  const Kernels& kernels_;
  int64_t inputs_, outputs_;
  int64_t size_;  ///< of an output tile
  Panels panels_;
  int64_t point_bytes_;
  std::shared_ptr<std::byte> weights_;
};

}  // namespace

bool suits_winograd(const ConvSpec& spec) {
  const Shape& shape = spec.weights.shape();
  const auto is_dense = [](const ir::WindowAxis& axis) { return axis.stride == 1 && axis.dilation == 1; };
  return shape[2] == 3 && shape[3] == 3 && spec.conv.groups == 1 &&
         std::ranges::all_of(spec.conv.window.axes, is_dense) && std::min(shape[0], shape[1]) >= least_channels &&
         shape[0] * shape[1] <= most_filters;
}

std::unique_ptr<Convolver> make_winograd(const ConvSpec& spec, const Kernels& kernels) {
  return std::make_unique<WinogradConvolver>(spec, kernels);
}

}  // namespace sampan::cpu
