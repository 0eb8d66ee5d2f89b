// The frame for convolution as a product whose rows are pixels. A 1x1 kernel reads the image where it lies. A larger
// one reads a band of input rows that was copied between zeros, so that every pixel's patch has the same offsets;
// nothing is unfolded.
#include <algorithm>
#include <utility>

#include "base/os/machine.h"
#include "base/weights.h"
#include "devices/cpu/operators/convolver.h"
#include "devices/cpu/operators/integer/product.h"

namespace sampan::cpu {
namespace {

/// Inputs with this few channels are staged plane by plane, which is how a model's first layer gets them.
constexpr int64_t most_planar_channels = 4;
constexpr int64_t most_narrow_outputs = 4;
/// A call should pass this many pixels over the weights, and more if it stages them first.
constexpr int64_t least_pixels = 48;
constexpr int64_t least_staged_pixels = 96;

/// A band of input rows between zeros, in a task's scratch.
struct Staging {
  int64_t channels;
  int64_t width;  ///< in pixels, padding included
  int64_t height;
  bool is_planar;
  int64_t channel_step;  ///< of the input

  int64_t pixel_step() const { return is_planar ? 1 : channels; }
  int64_t row_step() const { return width * pixel_step(); }

  /// `zero` is each byte of the padding.
  void fill(const Kernels& kernels, const Place& in, const ConvGeometry& at, Range output_rows, std::byte zero,
            std::byte* band) const {
    const int64_t size = at.in_size;
    const int64_t left = std::min(at.x.pad, width);
    const int64_t inside = std::min(at.x.size, width - left);
    const int64_t step = pixel_step();
    for (int64_t r = 0; r < inputs_under(at.y, output_rows.size()); ++r) {
      const int64_t row = output_rows.begin * at.y.stride - at.y.pad + r;
      const int64_t copied = row >= 0 && row < at.y.size ? inside : 0;
      for (int64_t plane = 0; plane < (is_planar ? channels : 1); ++plane) {
        std::byte* start = band + (plane * height + r) * row_step() * size;
        std::byte* to = std::fill_n(start, left * step * size, zero);
        std::fill(to + copied * step * size, start + row_step() * size, zero);
        if (copied == 0) continue;
        const std::byte* source = in.data + (in.row(row) * at.in.row + plane * channel_step) * size;
        if (at.in.pixel == step || is_planar) {
          kernels.copy(size, {source, 0, is_planar ? at.in.pixel : 1}, {1, copied * step, to, 0});
        } else {
          kernels.copy(size, {source, at.in.pixel, 1}, {copied, channels, to, step});
        }
      }
    }
  }

  static int64_t inputs_under(const Slide& s, int64_t outputs) {
    return (outputs - 1) * s.stride + (s.kernel - 1) * s.dilation + 1;
  }
};

class DirectConvolver final : public Convolver {
 public:
  DirectConvolver(const ConvSpec& spec, const Target& target)
      : Convolver(spec, "conv"),
        kernels_(target.kernels),
        is_planar_(spec.quantized == nullptr && conv_.groups == 1 && weight_shape_[1] <= most_planar_channels &&
                   taps() > 1),
        order_(is_planar_ || taps() == 1 ? row_major(4) : channels_last()) {
    const Tensor weights = is_identity(order_) ? spec.weights : with_channels_last(spec.weights);
    const StoredMatrices stored{{weights.bytes(), 1, depth()}, weights.dtype(), depth(), group_outputs(), conv_.groups};
    const bool is_narrow = conv_.groups == 1 && !is_planar_ && weight_shape_[0] <= most_narrow_outputs &&
                           weight_shape_[1] >= kernels_.lanes;
    arithmetic_ = spec.quantized != nullptr ? integer::byte_arithmetic(*spec.quantized, target, &stored)
                  : is_narrow ? narrow_arithmetic(weights, StoredEpilogue(spec.fused))
                              : packed_arithmetic(kernels_, stored, spec.narrow_tile, StoredEpilogue(spec.fused));
    name_.insert(0, arithmetic_->prefix());
  }

  std::function<Tensor()> unpacker() const override {
    const std::function<Tensor()> unpack = arithmetic_->unpacker();
    if (!unpack) return nullptr;
    return [unpack, shape = permuted(weight_shape_, order_), order = order_] {
      return transposed(unpack().reshaped(shape), inverse(order));
    };
  }

 private:
  /// What all calls of a task have in common.
  struct Bound {
    Arithmetic::Plan plan;
    int64_t panels;  ///< of one group
    DType result;
  };

  bool reads_any_layout() const override { return is_planar_; }

  Run plan(Binder& binder, Task& task, const ConvViews& views, const ConvGeometry& widest) const override {
    const View& out = views.out;
    const size_t zero_read = task.reads.size();
    const ProductSizes sizes{task.rows * widest.width, depth(), group_outputs(), conv_.groups, out.count()};
    Bound bound{arithmetic_->plan(binder, task, sizes), 0, out.dtype};
    slice_by_panels(task, sizes, bound.plan);
    bound.panels = task.slices / conv_.groups;
    const bool stages = bound.plan.stages_rows;
    band_for_weights(task, widest.width, stages ? least_staged_pixels : least_pixels, stages ? 1 : 4);

    const auto stays_inside = [](const Slide& s, int64_t outputs) {
      return s.pad == 0 && (outputs - 1) * s.stride < s.size;
    };
    if (taps() == 1 && stays_inside(widest.y, out.shape[2]) && stays_inside(widest.x, out.shape[3]))
      return [this, bound](const Part& part, const ConvGeometry& at) { run_in_place(part, at, bound); };

    Staging staging{views.in.shape[1], Staging::inputs_under(widest.x, widest.width), 0, is_planar_,
                    views.in.strides[1]};
    // A taller band copies its halo less often, as long as it stays in cache.
    const auto bytes = [&](int64_t rows) {
      return checked_multiply(Staging::inputs_under(widest.y, rows) * widest.in_size,
                              checked_multiply(staging.width, staging.channels));
    };
    int64_t band = task.granule;
    while (band < task.rows && bytes(2 * band) <= static_cast<int64_t>(l2_cache_bytes() / 8)) band *= 2;
    band = std::min(band, task.rows);
    staging.height = Staging::inputs_under(widest.y, band);
    const int64_t band_at = std::exchange(task.scratch_bytes, task.scratch_bytes + bytes(band));
    return [=, this, segments = segments_of(staging, widest)](const Part& part, const ConvGeometry& at) {
      const std::byte zero = at.in_size == 1 ? *part.reads[zero_read].data : std::byte{0};
      const Gemm gemm{.depth = depth() / std::ssize(segments),
                      .a = part.scratch + band_at,
                      .a_step = at.x.stride * staging.pixel_step(),
                      .line_step = at.y.stride * staging.row_step(),
                      .segments = segments.data(),
                      .segment_count = std::ssize(segments)};
      for (int64_t y = part.rows.begin; y < part.rows.end;) {
        const Range rows{y, y + even_rows(part, at, y, std::min(y + band, part.rows.end))};
        staging.fill(kernels_, part.reads[0], at, rows, zero, part.scratch + band_at);
        multiply(gemm, part, at, bound, rows);
        y = rows.end;
      }
    };
  }

  int64_t taps() const { return weight_shape_[2] * weight_shape_[3]; }
  int64_t depth() const { return weight_shape_[1] * taps(); }
  int64_t group_outputs() const { return weight_shape_[0] / conv_.groups; }

  Tensor with_channels_last(const Tensor& weights) const {
    Tensor moved = allocate_weights(weights.dtype(), permuted(weight_shape_, order_));
    const int64_t inputs = weight_shape_[1];
    const auto size = static_cast<int64_t>(size_of(weights.dtype()));
    for (int64_t at = 0; at < weights.size() * size; at += depth() * size)
      kernels_.copy(size, {weights.bytes() + at, 1, taps()}, {taps(), inputs, moved.bytes() + at, inputs});
    return moved;
  }

  /// The offsets of a patch's contiguous runs, in the order of the packed weights.
  std::vector<int64_t> segments_of(const Staging& s, const ConvGeometry& at) const {
    const bool rows_are_runs = !is_planar_ && conv_.groups == 1 && at.x.dilation == 1;
    std::vector<int64_t> offsets;
    for (int64_t plane = 0; plane < (is_planar_ ? s.channels : 1); ++plane) {
      for (int64_t ky = 0; ky < at.y.kernel; ++ky) {
        for (int64_t kx = 0; kx < (rows_are_runs ? 1 : at.x.kernel); ++kx) {
          offsets.push_back((plane * s.height + ky * at.y.dilation) * s.row_step() +
                            kx * at.x.dilation * s.pixel_step());
        }
      }
    }
    return offsets;
  }

  /// How many of the rows from `y` to `end` have evenly spaced pixels in the output and in the residual.
  static int64_t even_rows(const Part& part, const ConvGeometry& at, int64_t y, int64_t end) {
    const auto limit = [&](const ImageSteps& steps, const Place& place) {
      return steps.row == at.width * steps.pixel ? place.ring - place.row(y) : 1;
    };
    return std::min(
        {end - y, limit(at.out, part.writes[0]), at.residual_size > 0 ? limit(at.residual, part.reads[1]) : INT64_MAX});
  }

  /// Completes `gemm`, which describes the input, for `rows` of the output, and runs it for each group.
  void multiply(Gemm gemm, const Part& part, const ConvGeometry& at, const Bound& bound, Range rows) const {
    const auto row_in = [&](const Place& place, const ImageSteps& steps, int64_t size) {
      return place.data + place.row(rows.begin) * steps.row * size;
    };
    gemm.rows = rows.size() * at.width;
    gemm.columns = group_outputs();
    gemm.line = at.width;
    gemm.result = bound.result;
    gemm.c = {row_in(part.writes[0], at.out, at.out_size), at.out.pixel,
              at.residual_size > 0 ? row_in(part.reads[1], at.residual, at.residual_size) : nullptr, at.residual.pixel};
    const auto* a = static_cast<const std::byte*>(gemm.a);
    for (int64_t g = part.slices.begin / bound.panels; g * bound.panels < part.slices.end; ++g) {
      const int64_t first = g * bound.panels;
      gemm.a = a + g * weight_shape_[1] * at.in_size;
      bound.plan.multiply(
          gemm, {{std::max<int64_t>(part.slices.begin - first, 0), std::min(part.slices.end - first, bound.panels)}, g},
          part);
    }
  }

  void run_in_place(const Part& part, const ConvGeometry& at, const Bound& bound) const {
    const Place& in = part.reads[0];
    for (int64_t y = part.rows.begin; y < part.rows.end;) {
      const int64_t first = in.row(y * at.y.stride);
      const int64_t rows = std::min(even_rows(part, at, y, part.rows.end), (in.ring - first - 1) / at.y.stride + 1);
      multiply({.depth = weight_shape_[1],
                .a = in.data + first * at.in.row * at.in_size,
                .a_step = at.in.pixel * at.x.stride,
                .line_step = at.in.row * at.y.stride},
               part, at, bound, {y, y + rows});
      y += rows;
    }
  }

  const Kernels& kernels_;
  bool is_planar_;
  Axes order_;  ///< of the weights' axes when they are packed
  std::unique_ptr<const Arithmetic> arithmetic_;
};

}  // namespace

std::unique_ptr<Convolver> make_direct(const ConvSpec& spec, const Target& target) {
  return std::make_unique<DirectConvolver>(spec, target);
}

}  // namespace sampan::cpu
