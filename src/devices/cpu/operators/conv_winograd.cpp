// Convolution by Winograd's algorithm: tiles of the input are transformed to points, each point is a GEMM over the
// channels, and the products are transformed back. For a 3x3 kernel, 4x4 output tiles need a quarter of the
// multiplications and four times the weights; 2x2 tiles need 4/9 and 16/9. A larger kernel is cut into 3x3 pieces. With
// 3x3 tiles each piece reads the tile next to that of its neighbour, so one GEMM sums over all the pieces. A dilated
// kernel is a dense one on each of the lattices that take every few pixels.
//
// The transforms mix a whole tile, so one NaN or huge number would spoil results that do not depend on it. The output
// transform finds those pixels, and they are computed again from the plain weights.
#include <algorithm>

#include "base/os/memory.h"
#include "devices/cpu/operators/convolver.h"
#include "devices/cpu/operators/layout.h"

namespace sampan::cpu {
namespace {

/// Below this, the transforms cost more than they save. It is also the widest vector.
constexpr int64_t least_channels = 16;
// Larger layers tend to sit on small maps, where the transformed weights take longer to read than to use.
constexpr int64_t most_filters_for_large_tiles = int64_t{128} * 256;
constexpr int64_t most_filters = int64_t{256} * 384;
constexpr int64_t most_pieces = 16;
/// Beyond this, the lattices of a usual map hold only a tile or two.
constexpr int64_t most_dilation = 4;
constexpr double least_saving = 1.8;
/// Blocks of tiles are multiples of this, which the heights of the register tiles divide.
constexpr int64_t block_unit = 12;
constexpr int64_t most_block_tiles = 5 * block_unit;
/// Each slice transforms the input again, and is judged sound or not by itself.
constexpr int64_t least_slice_channels = 48;

using Coefficients = std::array<double, 3>;
constexpr std::array<Coefficients, 4> small_points{{{1, 0, 0}, {.5, .5, .5}, {.5, -.5, .5}, {0, 0, 1}}};
constexpr std::array<Coefficients, 5> medium_points{
    {{.5, 0, 0}, {-.5, -.5, -.5}, {-1. / 6, 1. / 6, -1. / 6}, {1. / 6, 1. / 3, 2. / 3}, {0, 0, 1}}};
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

std::span<const Coefficients> coefficients_for(int64_t tile_size) {
  if (tile_size == 2) return small_points;
  if (tile_size == 3) return medium_points;
  return large_points;
}

int64_t pieces_along(const Shape& weights, size_t axis) { return ceil_div(weights[axis + 2], 3); }

class WinogradConvolver final : public Convolver {
 public:
  WinogradConvolver(const ConvSpec& spec, const Kernels& kernels)
      : Convolver(spec, "winograd"),
        kernels_(kernels),
        inputs_(weight_shape_[1]),
        outputs_(weight_shape_[0]),
        down_(pieces_along(weight_shape_, 0)),
        across_(pieces_along(weight_shape_, 1)),
        size_(pieces() > 1                                         ? 3
              : inputs_ * outputs_ <= most_filters_for_large_tiles ? 4
                                                                   : 2),
        panels_(choose_tile(kernels, DType::float32, outputs_), pieces() * inputs_),
        slice_channels_(slice_width(outputs_, panels_.tile->columns, least_slice_channels)),
        plain_weights_(spec.weights),
        point_bytes_(ceil_div(outputs_, panels_.tile->columns) * panels_.bytes),
        weights_(allocate_pages(points() * point_bytes_)) {
    for (int64_t first = 0; first < outputs_; first += panels_.tile->columns) transform_panel(spec.weights, first);
  }

  void bind(Binder& binder, const ConvViews& views) const override {
    const View in = as_image(binder, views.in);
    Bound bound{slide(in, 0), slide(in, 1), ImageSteps(in), ImageSteps(views.out), std::nullopt, views.out.shape[3]};
    if (views.residual) bound.residual = ImageSteps(*views.residual);
    // A block should be large enough that reading the weights again costs less than its own points do.
    bound.block = std::clamp(round_up(pieces() * inputs_ * outputs_ / (2 * (inputs_ + outputs_)), block_unit),
                             block_unit, most_block_tiles);
    const int64_t per_row = ceil_div(bound.width, size_ * bound.x.dilation);
    bound.block_width = std::min(even_share(per_row, bound.block), per_row);
    const int64_t input_tiles =
        pieces() == 1 ? bound.block : (bound.block / bound.block_width + down_ - 1) * (bound.block_width + across_ - 1);
    bound.in_step = point_step(input_tiles * inputs_);
    bound.out_step = point_step(bound.block * outputs_);

    Task task = image_task(binder, in, {size_, -bound.y.pad, size_ * down_ + 2, size_}, views);
    if (bound.y.dilation > 1) task.reads[0].rows = task.writes[0].rows = std::nullopt;  // a ring has no lattices
    task.alignment = size_ * bound.y.dilation;
    task.granule = task.alignment * granule_for(bound.block, per_row);
    task.weight_bytes = points() * point_bytes_;
    task.cycles *= size_ == 4 ? 0.35 : 0.55;
    task.slices = ceil_div(outputs_, slice_channels_);
    task.scratch_bytes = (points() * (bound.in_step + bound.out_step) + size_ * depth()) * int64_t{sizeof(float)};
    task.run = [this, bound](const Part& part) { run(part, bound); };
    binder.add(std::move(task));
  }

 private:
  struct Bound {
    Slide y, x;
    ImageSteps in, out;
    std::optional<ImageSteps> residual;
    int64_t width;
    int64_t block = 0;                  ///< the most output tiles that are transformed together
    int64_t block_width = 0;            ///< of a block that is a rectangle
    int64_t in_step = 0, out_step = 0;  ///< between points
  };

  /// The pixels of one lattice, as the operands of a dense convolution.
  struct Lattice {
    Image in, out, residual;
    Slide y, x;
    Range rows;
    int64_t width;
    Range channels;
    float* scratch;
  };

  int64_t points() const { return (size_ + 2) * (size_ + 2); }
  int64_t pieces() const { return down_ * across_; }
  int64_t depth() const { return inputs_ * weight_shape_[2] * weight_shape_[3]; }

  /// An odd number of cache lines, so that a tile's points fall into different cache sets.
  static int64_t point_step(int64_t floats) {
    constexpr int64_t line = cache_line / sizeof(float);
    return (ceil_div(floats, line) | 1) * line;
  }

  /// Cuts `tiles` into shares of about one size, in whole register tiles.
  int64_t even_share(int64_t tiles, int64_t most) const {
    return std::min(round_up(ceil_div(tiles, ceil_div(tiles, most)), panels_.tile->rows), most);
  }

  /// The transform is the same for every filter, so it can work on taps that lie as a panel does.
  void transform_panel(const Tensor& weights, int64_t first_output) {
    const int64_t width = panels_.tile->columns;
    const int64_t count = pieces() * inputs_ * width;
    const int64_t kernel_width = weight_shape_[3];
    const int64_t kernel_taps = weight_shape_[2] * kernel_width;
    std::vector<float> taps(9 * count);
    for (int64_t tap = 0; tap < kernel_taps; ++tap) {
      const int64_t y = tap / kernel_width;
      const int64_t x = tap % kernel_width;
      panels_.tile->pack(
          {&weights.values<float>()[first_output * inputs_ * kernel_taps + tap], kernel_taps, kernel_taps * inputs_},
          DType::float32, inputs_, std::min(width, outputs_ - first_output),
          &taps[(y % 3 * 3 + x % 3) * count + (y / 3 * across_ + x / 3) * inputs_ * width]);
    }
    std::vector<double> rows(3 * count);
    std::byte* point = weights_.get() + first_output / width * panels_.bytes;
    for (const Coefficients& across : coefficients_for(size_)) {
      for (int64_t y = 0; y < 3; ++y) combine(across, &taps[3 * y * count], count, std::span(&rows[y * count], count));
      for (const Coefficients& down : coefficients_for(size_)) {
        combine(down, rows.data(), count, std::span(reinterpret_cast<float*>(point), count));
        point += point_bytes_;
      }
    }
  }

  void run(const Part& part, const Bound& bound) const {
    const int64_t down = bound.y.dilation;
    const int64_t across = bound.x.dilation;
    const auto thinned = [&](const Image& image, int64_t y, int64_t x) {
      return Image{image.data + y * image.row_step + x * image.pixel_step, image.row_step * down,
                   image.pixel_step * across, image.ring};
    };
    // For the outputs from `first` on: the first input position of their lattice, and the slide along it.
    const auto input_of = [](const Slide& slide, int64_t first) {
      const int64_t pad = -floor_div(first - slide.pad, slide.dilation);
      const int64_t start = first - slide.pad + pad * slide.dilation;
      return std::pair(start, Slide{-floor_div(start - slide.size, slide.dilation), slide.kernel, 1, 1, pad});
    };
    for (int64_t y = 0; y < down; ++y) {
      const Range rows{-floor_div(y - part.rows.begin, down), -floor_div(y - part.rows.end, down)};
      const auto [top, vertical] = input_of(bound.y, y);
      for (int64_t x = 0; x < std::min(across, bound.width) && !rows.empty(); ++x) {
        const auto [left, horizontal] = input_of(bound.x, x);
        const Lattice lattice{thinned(bound.in.at(part.reads[0]), top, left),
                              thinned(bound.out.at(part.writes[0]), y, x),
                              bound.residual ? thinned(bound.residual->at(part.reads[1]), y, x) : Image{},
                              vertical,
                              horizontal,
                              rows,
                              ceil_div(bound.width - x, across),
                              channels_in(part.slices, slice_channels_, outputs_),
                              reinterpret_cast<float*>(part.scratch)};
        pieces() == 1 ? run_in_order(lattice, bound) : run_in_rectangles(lattice, bound);
      }
    }
  }

  /// Without pieces, a block is any run of tiles.
  void run_in_order(const Lattice& lattice, const Bound& bound) const {
    const int64_t per_row = ceil_div(lattice.width, size_);
    const Range tiles{lattice.rows.begin / size_ * per_row, ceil_div(lattice.rows.end, size_) * per_row};
    const int64_t block = even_share(tiles.size(), bound.block);
    for (int64_t first = tiles.begin; first < tiles.end; first += block) {
      const Range run{first, std::min(first + block, tiles.end)};
      run_block(lattice, bound, {0, per_row}, run, run, {});
    }
  }

  /// With pieces, a block also needs the input tiles to its right and below.
  void run_in_rectangles(const Lattice& lattice, const Bound& bound) const {
    const int64_t per_row = ceil_div(lattice.width, size_);
    const int64_t end_row = ceil_div(lattice.rows.end, size_);
    const int64_t height = bound.block / bound.block_width;
    std::array<int64_t, most_pieces> segments{};
    for (int64_t top = lattice.rows.begin / size_; top < end_row; top += height) {
      const int64_t bottom = std::min(top + height, end_row);
      for (int64_t left = 0; left < per_row; left += bound.block_width) {
        const int64_t width = std::min(bound.block_width, per_row - left);
        const int64_t input_width = width + across_ - 1;
        for (int64_t i = 0; i < pieces(); ++i) segments[i] = (i / across_ * input_width + i % across_) * inputs_;
        run_block(lattice, bound, {left, left + width}, {top * input_width, (bottom + down_ - 1) * input_width},
                  {top * width, bottom * width},
                  {.line = width,
                   .line_step = input_width * inputs_,
                   .segments = segments.data(),
                   .segment_count = pieces()});
      }
    }
  }

  /// The tiles are counted row by row within these `columns` of tiles. `gemm` says how they lie, if not in a row.
  void run_block(const Lattice& lattice, const Bound& bound, Range columns, Range in_tiles, Range out_tiles,
                 Gemm gemm) const {
    const int64_t left = columns.begin * size_;
    const auto from_left = [left](Image image) {
      image.data += left * image.pixel_step;
      return image;
    };
    float* in_points = lattice.scratch;
    float* out_points = in_points + points() * bound.in_step;
    kernels_.winograd_input({size_, lattice.in, 0, lattice.y.size, lattice.x.size, inputs_,
                             columns.size() + across_ - 1, in_tiles.begin, in_tiles.size(), in_points, bound.in_step},
                            lattice.y.pad, lattice.x.pad - left);
    const Epilogue plain;
    gemm.rows = out_tiles.size();
    const Range channels = lattice.channels;
    gemm.columns = channels.size();
    gemm.depth = gemm.a_step = inputs_;
    gemm.b_continues = channels.size() == outputs_;
    gemm.epilogue = &plain;
    for (int64_t point = 0; point < points(); ++point) {
      gemm.a = in_points + point * bound.in_step;
      gemm.c = {out_points + point * bound.out_step + channels.begin, outputs_};
      panels_.describe(gemm,
                       weights_.get() + point * point_bytes_ + channels.begin / panels_.tile->columns * panels_.bytes);
      panels_.tile->gemm(gemm);
    }
    for (int64_t first = channels.begin; first < channels.end; first += slice_channels_) {
      const Range slice{first, std::min(first + slice_channels_, channels.end)};
      std::array<std::uint16_t, most_block_tiles> unsound;
      kernels_.winograd_output(
          {size_, from_left(lattice.out), lattice.rows.begin, lattice.rows.end, lattice.width - left, outputs_,
           columns.size(), out_tiles.begin, out_tiles.size(), out_points, bound.out_step},
          slice.begin, slice.end, *epilogue_.get(), bound.residual ? from_left(lattice.residual) : Image{},
          unsound.data());
      for (int64_t tile = out_tiles.begin; tile < out_tiles.end; ++tile) {
        if (const unsigned pixels = unsound[tile - out_tiles.begin]; pixels != 0)
          redo_tile(lattice, tile / columns.size() * size_, left + tile % columns.size() * size_, pixels, slice,
                    out_points + points() * bound.out_step);
      }
    }
  }

  /// In each row of a tile, computes the pixels from the first unsound one to the last directly.
  void redo_tile(const Lattice& lattice, int64_t top, int64_t left, unsigned pixels, Range channels,
                 float* patches) const {
    constexpr int64_t narrow_columns = 4;
    const unsigned inside = (1U << std::min(size_, lattice.width - left)) - 1;
    for (int64_t y = top; y < lattice.rows.end && pixels != 0; ++y, pixels >>= size_) {
      const unsigned row = pixels & inside;
      if (row == 0 || y < lattice.rows.begin) continue;
      const Range run{left + std::countr_zero(row), left + std::bit_width(row)};
      for (int64_t x = run.begin; x < run.end; ++x) gather(lattice, y, x, patches + (x - run.begin) * depth());
      const Destination to{pixel_at(lattice.out, y, run.begin), lattice.out.pixel_step,
                           lattice.residual.data != nullptr ? pixel_at(lattice.residual, y, run.begin) : nullptr,
                           lattice.residual.pixel_step};
      for (int64_t first = channels.begin; first < channels.end; first += narrow_columns) {
        Gemm gemm{.rows = run.size(),
                  .depth = depth(),
                  .a = patches,
                  .a_step = depth(),
                  .b = &plain_weights_.values<float>()[first * depth()],
                  .c = to,
                  .epilogue = epilogue_.get()};
        select_columns(gemm, {first, std::min(first + narrow_columns, channels.end)});
        kernels_.narrow_gemm(gemm);
      }
    }
  }

  static float* pixel_at(const Image& image, int64_t y, int64_t x) {
    return image.data + y % image.ring * image.row_step + x * image.pixel_step;
  }

  /// The inputs of one result, in the order of the plain weights.
  void gather(const Lattice& lattice, int64_t y, int64_t x, float* patch) const {
    const int64_t taps = lattice.y.kernel * lattice.x.kernel;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t row = y - lattice.y.pad + tap / lattice.x.kernel;
      const int64_t column = x - lattice.x.pad + tap % lattice.x.kernel;
      const bool is_inside = row >= 0 && row < lattice.y.size && column >= 0 && column < lattice.x.size;
      const float* pixel = is_inside ? pixel_at(lattice.in, row, column) : nullptr;
      for (int64_t c = 0; c < inputs_; ++c) patch[c * taps + tap] = is_inside ? pixel[c] : 0;
    }
  }

  const Kernels& kernels_;
  int64_t inputs_, outputs_;
  int64_t down_, across_;  ///< how many pieces the kernel has
  int64_t size_;           ///< of an output tile
  Panels panels_;
  int64_t slice_channels_;
  Tensor plain_weights_;
  int64_t point_bytes_;
  std::shared_ptr<std::byte> weights_;
};

}  // namespace

bool suits_winograd(const ConvSpec& spec) {
  const Shape& shape = spec.weights.shape();
  const auto is_near = [](const ir::WindowAxis& axis) { return axis.stride == 1 && axis.dilation <= most_dilation; };
  if (spec.needs_exact_sums || spec.conv.groups != 1 || !std::ranges::all_of(spec.conv.window.axes, is_near) ||
      std::min(shape[0], shape[1]) < least_channels)
    return false;
  const int64_t pieces = pieces_along(shape, 0) * pieces_along(shape, 1);
  if (pieces == 1) return shape[2] == 3 && shape[3] == 3 && shape[0] * shape[1] <= most_filters;
  // A piece takes 25 multiplications for 9 results, whether or not the kernel fills it.
  const double saving = static_cast<double>(9 * shape[2] * shape[3]) / static_cast<double>(25 * pieces);
  return saving >= least_saving && pieces <= most_pieces && shape[0] * shape[1] * pieces <= 2 * most_filters;
}

std::unique_ptr<Convolver> make_winograd(const ConvSpec& spec, const Kernels& kernels) {
  return std::make_unique<WinogradConvolver>(spec, kernels);
}

}  // namespace sampan::cpu
