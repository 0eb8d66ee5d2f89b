#include "devices/cpu/operators/convolver.h"
#include "devices/cpu/operators/layout.h"

namespace sampan::cpu {
namespace {

constexpr int64_t most_window_bytes = 24 << 10;
/// Threads that share the channels do not share a cache line.
constexpr int64_t slice_unit = 16;

class DepthwiseConvolver final : public Convolver {
 public:
  explicit DepthwiseConvolver(const ConvSpec& spec)
      : Convolver(spec, "depthwise"), weights_(transposed(spec.weights, {1, 2, 3, 0})) {}

  void bind(Binder& binder, const ConvViews& views) const override {
    const View in = as_image(binder, views.in);
    Depthwise problem{};
    problem.y = slide(in, 0);
    problem.x = slide(in, 1);
    problem.channels = in.shape[1];
    problem.width = views.out.shape[3];
    problem.weights = weights_.values<float>().data();
    problem.epilogue = epilogue_.get();

    Task task = image_task(binder, in, rows_of(problem.y), views);
    // When a window's rows outgrow the level-1 cache, only a taller band reads each of them once.
    const bool is_large = problem.x.size * problem.channels * in.element_size() > most_window_bytes / problem.y.kernel;
    task.granule = std::max<int64_t>(granule_for(least_band_elements, problem.channels * problem.width),
                                     is_large ? 4 / std::min<int64_t>(problem.y.stride, 4) : 1);
    const int64_t width = slice_width(problem.channels, slice_unit, slice_unit);
    task.slices = ceil_div(problem.channels, width);
    task.run = [problem, width, kernel = binder.kernels().depthwise, from = ImageSteps(in), to = ImageSteps(views.out),
                residual =
                    views.residual ? std::optional(ImageSteps(*views.residual)) : std::nullopt](const Part& part) {
      Depthwise band = problem;
      band.in = from.at(part.reads[0]);
      band.out = to.at(part.writes[0]);
      if (residual) band.residual = residual->at(part.reads[1]);
      const Range channels = channels_in(part.slices, width, band.channels);
      band.first_channel = channels.begin;
      band.end_channel = channels.end;
      band.first_row = part.rows.begin;
      band.end_row = part.rows.end;
      kernel(band);
    };
    binder.add(std::move(task));
  }

 private:
  Tensor weights_;
};

}  // namespace

std::unique_ptr<Convolver> make_depthwise(const ConvSpec& spec) { return std::make_unique<DepthwiseConvolver>(spec); }

}  // namespace sampan::cpu
