// Convolution as a GEMM whose rows are pixels. A 1x1 kernel reads the image where it lies. A larger one reads a band
// of input rows that was copied between zeros, so that every pixel's patch has the same offsets; nothing is unfolded.
#include <algorithm>
#include <cstring>

#include "base/os/machine.h"
#include "base/weights.h"
#include "devices/cpu/operators/convolver.h"
#include "devices/cpu/operators/layout.h"

namespace sampan::cpu {
namespace {

/// Inputs with this few channels are staged plane by plane, which is how a model's first layer gets them.
constexpr int64_t most_planar_channels = 4;
constexpr int64_t most_narrow_outputs = 4;
/// A call should pass this many pixels over the weights, and more when these do not stay in cache.
constexpr int64_t least_pixels = 48;
constexpr int64_t least_pixels_for_large_weights = 256;

/// A band of input rows between zeros, in a task's scratch.
struct Staging {
  Slide y, x;
  int64_t channels;
  int64_t width;  ///< in pixels, padding included
  int64_t height;
  bool is_planar;
  ImageSteps from;
  int64_t channel_step;  ///< of the input

  int64_t pixel_step() const { return is_planar ? 1 : channels; }
  int64_t row_step() const { return width * pixel_step(); }
  int64_t input_rows(int64_t output_rows) const {
    return (output_rows - 1) * y.stride + (y.kernel - 1) * y.dilation + 1;
  }

  void fill(const Kernels& kernels, const Place& in, Range output_rows, float* band) const {
    const int64_t left = std::min(x.pad, width);
    const int64_t inside = std::min(x.size, width - left);
    const int64_t step = pixel_step();
    for (int64_t r = 0; r < input_rows(output_rows.size()); ++r) {
      const int64_t row = output_rows.begin * y.stride - y.pad + r;
      const int64_t copied = row >= 0 && row < y.size ? inside : 0;
      for (int64_t plane = 0; plane < (is_planar ? channels : 1); ++plane) {
        float* to = band + (plane * height + r) * row_step();
        std::fill(to, to + left * step, 0.0F);
        std::fill(to + (left + copied) * step, to + row_step(), 0.0F);
        if (copied == 0) continue;
        const float* source = in.as() + in.row(row) * from.row + plane * channel_step;
        if (from.pixel == step || is_planar) {
          kernels.copy(sizeof(float), {source, 0, is_planar ? from.pixel : 1}, {1, copied * step, to + left * step, 0});
        } else {
          kernels.copy(sizeof(float), {source, from.pixel, 1}, {copied, channels, to + left * step, step});
        }
      }
    }
  }
};

class DirectConvolver final : public Convolver {
 public:
  DirectConvolver(const ConvSpec& spec, const Kernels& kernels)
      : Convolver(spec, "conv"),
        kernels_(kernels),
        is_planar_(conv_.groups == 1 && weight_shape_[1] <= most_planar_channels && taps() > 1),
        order_(is_planar_ || taps() == 1 ? row_major(4) : channels_last()) {
    const Tensor weights = is_identity(order_) ? spec.weights : with_channels_last(spec.weights);
    if (conv_.groups == 1 && !is_planar_ && weight_shape_[0] <= most_narrow_outputs &&
        weight_shape_[1] >= kernels.lanes) {
      narrow_ = weights;
      return;
    }
    const int64_t depth = weight_shape_[1] * taps();
    for (int64_t g = 0; g < conv_.groups; ++g) {
      groups_.emplace_back(kernels, Matrix{&weights.values<float>()[g * group_outputs() * depth], 1, depth},
                           DType::float32, depth, group_outputs(), spec.narrow_tile);
    }
    name_.insert(0, groups_[0].prefix());
  }

  void bind(Binder& binder, const ConvViews& views) const override {
    const View in = is_planar_ ? views.in : as_image(binder, views.in);
    const View& out = views.out;
    const Slide y = slide(in, 0);
    const Slide x = slide(in, 1);
    Task task = image_task(binder, in, rows_of(y), views);
    const bool has_large_weights = task.weight_bytes > static_cast<int64_t>(l2_cache_bytes() / 2);
    task.granule = granule_for(has_large_weights ? least_pixels_for_large_weights : least_pixels, out.shape[3]);
    task.slices = groups_.size() == 1 ? groups_[0].panel_count() : conv_.groups;
    task.prefers_slices = has_large_weights && task.images * task.rows < 4 * task.granule;

    if (!narrow_) {
      task.scratch_bytes = groups_[0].scratch_bytes(task.rows * out.shape[3]);
      task.cycles /= groups_[0].panels().tile->speed;
    }

    Bound bound{.out = ImageSteps(out), .width = out.shape[3], .band = task.granule, .band_at = task.scratch_bytes};
    if (views.residual) bound.residual = ImageSteps(*views.residual);
    const auto stays_inside = [](const Slide& s, int64_t outputs) {
      return s.pad == 0 && (outputs - 1) * s.stride < s.size;
    };
    if (taps() == 1 && stays_inside(y, out.shape[2]) && stays_inside(x, out.shape[3])) {
      task.run = [this, bound, from = ImageSteps(in), y, x](const Part& part) {
        run_in_place(part, bound, from, y.stride, x.stride);
      };
    } else {
      Staging staging{y, x,          in.shape[1],    (bound.width - 1) * x.stride + (x.kernel - 1) * x.dilation + 1,
                      0, is_planar_, ImageSteps(in), in.strides[1]};
      // A taller band copies its halo less often, as long as it stays in cache.
      const auto bytes = [&](int64_t rows) {
        return checked_multiply(staging.input_rows(rows) * int64_t{sizeof(float)},
                                checked_multiply(staging.width, staging.channels));
      };
      while (bound.band < task.rows && bytes(2 * bound.band) <= static_cast<int64_t>(l2_cache_bytes() / 8))
        bound.band *= 2;
      bound.band = std::min(bound.band, task.rows);
      staging.height = staging.input_rows(bound.band);
      task.scratch_bytes += bytes(bound.band);
      task.run = [this, bound, staging, segments = segments_of(staging)](const Part& part) {
        run_staged(part, bound, staging, segments);
      };
    }
    binder.add(std::move(task));
  }

  std::function<Tensor()> unpacker() const override {
    if (narrow_ || groups_[0].is_rounded()) return nullptr;
    return [groups = groups_, shape = permuted(weight_shape_, order_), order = order_] {
      Tensor weights(DType::float32, shape);
      std::byte* next = weights.bytes();
      for (const PackedMatrix& group : groups) {
        const Tensor rows = transposed(group.unpack(), {1, 0});
        next = std::copy_n(rows.bytes(), rows.byte_size(), next);
      }
      return transposed(weights, inverse(order));
    };
  }

 private:
  struct Bound {
    ImageSteps out;
    std::optional<ImageSteps> residual = std::nullopt;
    int64_t width;
    int64_t band;
    int64_t band_at;  ///< in the scratch, after what the product needs
  };

  int64_t taps() const { return weight_shape_[2] * weight_shape_[3]; }
  int64_t group_outputs() const { return weight_shape_[0] / conv_.groups; }

  Tensor with_channels_last(const Tensor& weights) const {
    Tensor moved = allocate_weights(DType::float32, permuted(weight_shape_, order_));
    const int64_t inputs = weight_shape_[1];
    for (int64_t at = 0; at < weights.size(); at += inputs * taps()) {
      kernels_.copy(sizeof(float), {&weights.values<float>()[at], 1, taps()},
                    {taps(), inputs, &moved.values<float>()[at], inputs});
    }
    return moved;
  }

  /// The offsets of a patch's contiguous runs, in the order of the packed weights.
  std::vector<int64_t> segments_of(const Staging& s) const {
    const bool rows_are_runs = !is_planar_ && conv_.groups == 1 && s.x.dilation == 1;
    std::vector<int64_t> offsets;
    for (int64_t plane = 0; plane < (is_planar_ ? s.channels : 1); ++plane) {
      for (int64_t ky = 0; ky < s.y.kernel; ++ky) {
        for (int64_t kx = 0; kx < (rows_are_runs ? 1 : s.x.kernel); ++kx) {
          offsets.push_back((plane * s.height + ky * s.y.dilation) * s.row_step() + kx * s.x.dilation * s.pixel_step());
        }
      }
    }
    return offsets;
  }

  /// How many of the rows from `y` to `end` have evenly spaced pixels in the output and in the residual.
  static int64_t even_rows(const Part& part, const Bound& bound, int64_t y, int64_t end) {
    const auto limit = [&](const ImageSteps& steps, const Place& place) {
      return steps.row == bound.width * steps.pixel ? place.ring - place.row(y) : 1;
    };
    return std::min({end - y, limit(bound.out, part.writes[0]),
                     bound.residual ? limit(*bound.residual, part.reads[1]) : INT64_MAX});
  }

  /// Completes `gemm`, which describes the input, for `rows` of the output, and runs it.
  void multiply(Gemm gemm, const Part& part, const Bound& bound, Range rows) const {
    gemm.rows = rows.size() * bound.width;
    gemm.line = bound.width;
    gemm.epilogue = epilogue_.get();
    gemm.c = {part.writes[0].as() + part.writes[0].row(rows.begin) * bound.out.row, bound.out.pixel};
    if (bound.residual) {
      gemm.c.residual = part.reads[1].as() + part.reads[1].row(rows.begin) * bound.residual->row;
      gemm.c.residual_step = bound.residual->pixel;
    }
    if (narrow_) {
      gemm.columns = weight_shape_[0];
      gemm.b = narrow_->bytes();
      return kernels_.narrow_gemm(gemm);
    }
    if (groups_.size() == 1) return groups_[0].multiply(gemm, part.slices, part.scratch);
    for (int64_t g = part.slices.begin; g < part.slices.end; ++g) {
      Gemm group = gemm;
      group.a = static_cast<const float*>(gemm.a) + g * weight_shape_[1];
      select_columns(group, {g * group_outputs(), (g + 1) * group_outputs()});
      groups_[g].multiply(group, {0, groups_[g].panel_count()}, part.scratch);
    }
  }

  void run_in_place(const Part& part, const Bound& bound, ImageSteps from, int64_t y_stride, int64_t x_stride) const {
    const Place& in = part.reads[0];
    for (int64_t y = part.rows.begin; y < part.rows.end;) {
      const int64_t first = in.row(y * y_stride);
      const int64_t rows = std::min(even_rows(part, bound, y, part.rows.end), (in.ring - first - 1) / y_stride + 1);
      multiply({.depth = weight_shape_[1],
                .a = in.as() + first * from.row,
                .a_step = from.pixel * x_stride,
                .line_step = from.row * y_stride},
               part, bound, {y, y + rows});
      y += rows;
    }
  }

  void run_staged(const Part& part, const Bound& bound, const Staging& staging,
                  const std::vector<int64_t>& segments) const {
    auto* band = reinterpret_cast<float*>(part.scratch + bound.band_at);
    const Gemm gemm{.depth = weight_shape_[1] * taps() / std::ssize(segments),
                    .a = band,
                    .a_step = staging.x.stride * staging.pixel_step(),
                    .line_step = staging.y.stride * staging.row_step(),
                    .segments = segments.data(),
                    .segment_count = std::ssize(segments)};
    for (int64_t y = part.rows.begin; y < part.rows.end;) {
      const Range rows{y, y + even_rows(part, bound, y, std::min(y + bound.band, part.rows.end))};
      staging.fill(kernels_, part.reads[0], rows, band);
      multiply(gemm, part, bound, rows);
      y = rows.end;
    }
  }

  const Kernels& kernels_;
  bool is_planar_;
  Axes order_;  ///< of the weights' axes when they are packed
  std::vector<PackedMatrix> groups_;
  std::optional<Tensor> narrow_;  ///< in place of `groups_`, for `narrow_gemm`
};

}  // namespace

std::unique_ptr<Convolver> make_direct(const ConvSpec& spec, const Kernels& kernels) {
  return std::make_unique<DirectConvolver>(spec, kernels);
}

}  // namespace sampan::cpu
