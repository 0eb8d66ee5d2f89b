#include "devices/cpu/operators/convolver.h"

namespace sampan::cpu {
namespace {

constexpr int64_t most_window_bytes = 24 << 10;
/// Threads that share the channels do not share a cache line.
constexpr int64_t slice_unit = 16;

class DepthwiseConvolver final : public Convolver {
 public:
  explicit DepthwiseConvolver(const ConvSpec& spec)
      : Convolver(spec, "depthwise"), epilogue_(spec.fused), weights_(transposed(spec.weights, {1, 2, 3, 0})) {}

 private:
  Run plan(Binder& binder, Task& task, const ConvViews&, const ConvGeometry& widest) const override {
    const int64_t channels = weight_shape_[0];
    // When a window's rows outgrow the level-1 cache, only a taller band reads each of them once.
    const bool is_large = widest.x.size * channels * widest.in_size > most_window_bytes / widest.y.kernel;
    task.granule = std::max<int64_t>(granule_for(least_band_elements, channels * widest.width),
                                     is_large ? 4 / std::min<int64_t>(widest.y.stride, 4) : 1);
    const int64_t width = slice_width(channels, slice_unit, slice_unit);
    task.slices = ceil_div(channels, width);
    task.channels = channels;
    task.slice_channels = width;
    task.keeps_slices = true;
    return [this, channels, width, kernel = binder.kernels().depthwise](const Part& part, const ConvGeometry& at) {
      const Range own = channels_in(part.slices, width, channels);
      kernel({at.in.at(part.reads[0]), at.out.at(part.writes[0]), at.residual_at(part), at.y, at.x, channels, own.begin,
              own.end, part.rows.begin, part.rows.end, at.width, weights_.values<float>().data(), epilogue_.get()});
    };
  }

  StoredEpilogue epilogue_;
  Tensor weights_;
};

}  // namespace

std::unique_ptr<Convolver> make_depthwise(const ConvSpec& spec) { return std::make_unique<DepthwiseConvolver>(spec); }

}  // namespace sampan::cpu
