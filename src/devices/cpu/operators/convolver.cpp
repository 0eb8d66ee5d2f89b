#include "devices/cpu/operators/convolver.h"

#include <algorithm>

#include "base/elements.h"
#include "devices/cpu/operators/layout.h"
#include "devices/cpu/schedule/costs.h"

namespace sampan::cpu {
namespace {

/// The input, the residual, a zero point and a scale.
constexpr size_t most_conv_reads = 4;

/// Makes the stretches the task's rows, so that threads can share them, and a run can stop between them.
template <class Run>
void run_in_stretches(Task& task, const ConvGeometry& whole, Run run) {
  for (Access& read : task.reads) read.rows = std::nullopt;
  task.writes[0].rows = std::nullopt;
  task.rows = ceil_div(whole.width, stretch_pixels);
  task.granule = task.alignment = 1;
  task.prefers_slices = false;
  task.run = [whole, run = std::move(run), count = task.reads.size()](const Part& part) {
    for (int64_t i = part.rows.begin; i < part.rows.end; ++i) {
      const int64_t first = i * stretch_pixels;
      const int64_t start = first * whole.x.stride - whole.x.pad;
      const int64_t skipped = std::clamp<int64_t>(start, 0, whole.x.size);
      ConvGeometry own = whole;
      own.width = std::min(stretch_pixels, whole.width - first);
      own.x.size -= skipped;
      own.x.pad = std::max<int64_t>(-start, 0);
      std::array<Place, most_conv_reads> reads{};
      std::copy_n(part.reads, count, reads.begin());
      reads[0].data += skipped * whole.in.pixel * whole.in_size;
      reads[1].data += first * whole.residual.pixel * whole.residual_size;
      const Place out{part.writes[0].data + first * whole.out.pixel * whole.out_size, part.writes[0].ring};
      run({part.image, {0, 1}, part.slices, reads.data(), &out, part.scratch}, own);
    }
  };
}

}  // namespace

int64_t slice_width(int64_t channels, int64_t unit, int64_t least) {
  constexpr int64_t widest_vector = 16;
  int64_t width = round_up(least, unit);
  while (width < channels && channels % width != 0 && channels % width < widest_vector) width += unit;
  return width;
}

bool has_stored_weights(const ir::Node& node) {
  const auto is_stored = [](ir::Value value) { return value.is_constant() && value.type().count() != 0; };
  const size_t count = Fused::of(node).head_operands(node.operands().size());
  return node.result().dtype() == DType::float32 &&
         std::ranges::all_of(std::span(node.operands()).subspan(1, count - 1), is_stored);
}

Fused fused_with_bias(const ir::Node& node) {
  Fused fused = Fused::of(node);
  if (fused.head_operands(node.operands().size()) > 2)
    fused.steps.insert(fused.steps.begin(), {{Action::Kind::affine}, {}, elements<double>(node.operand(2).tensor())});
  return fused;
}

std::shared_ptr<const Convolver> make_convolver(ConvSpec spec, const Target& target) {
  constexpr int64_t least_rounded_channels = 32;
  const Shape& shape = spec.weights.shape();
  if (shape[1] == 1 && shape[0] == spec.conv.groups)
    return spec.quantized != nullptr ? integer::make_depthwise(spec, target) : make_depthwise(spec);
  if (spec.quantized != nullptr) {
    std::unique_ptr<Convolver> faster = target.is_allowed(winograd) ? integer::make_winograd(spec, target) : nullptr;
    return faster != nullptr ? std::move(faster) : make_direct(spec, target);
  }
  if (suits_winograd(spec) && target.is_allowed(winograd)) return make_winograd(spec, target.kernels);
  // A first layer's few channels make runs that are too short to round.
  if (!spec.needs_exact_sums && shape[1] >= least_rounded_channels) {
    if (const Tile* tile =
            dynamic_tile(target.dynamic_tiles, shape[1] * shape[2] * shape[3], shape[0] / spec.conv.groups))
      spec.narrow_tile = tile;
  }
  return make_direct(spec, target);
}

Convolver::Convolver(const ConvSpec& spec, std::string_view algorithm)
    : conv_(spec.conv),
      weight_shape_(spec.weights.shape()),
      name_(text(algorithm, " ", weight_shape_[2], "x", weight_shape_[3], spec.fused.suffix())) {}

void Convolver::bind(Binder& binder, ConvViews views) const {
  if (!reads_any_layout()) views.in = as_image(binder, views.in);
  const View& in = views.in;
  const View& out = views.out;
  const auto slide = [&](size_t axis) {
    const ir::WindowAxis resolved = conv_.window.resolved(axis, in.shape[axis + 2], weight_shape_[axis + 2]);
    return Slide{in.shape[axis + 2], weight_shape_[axis + 2], resolved.stride, resolved.dilation, resolved.pad_before};
  };
  ConvGeometry whole{slide(0),           slide(1), out.shape[3], ImageSteps(in), ImageSteps(out), {}, in.element_size(),
                     out.element_size(), 0};
  Task task{.kernel = name_,
            .reads = {binder.by_image(in, rows_of(whole.y))},
            .writes = {binder.by_image(out)},
            .images = out.shape[0],
            .rows = out.shape[2]};
  if (views.residual) {
    whole.residual = ImageSteps(*views.residual);
    whole.residual_size = views.residual->element_size();
    task.reads.push_back(binder.by_image(*views.residual));
  }
  const int64_t weights = element_count(weight_shape_);
  task.weight_bytes = weights * in.element_size();
  task.flops = 2 * static_cast<double>(weights) * static_cast<double>(out.shape[0] * out.shape[2] * out.shape[3]);
  task.cycles = costs::of_float_sums(task.flops, out.count(), binder.kernels().lanes);
  if (is_one_long_row(out)) {
    ConvGeometry widest = whole;
    widest.width = stretch_pixels;
    run_in_stretches(task, whole, plan(binder, task, views, widest));
  } else {
    task.run = [whole, run = plan(binder, task, views, whole)](const Part& part) { run(part, whole); };
  }
  binder.add(std::move(task));
}

void Convolver::band_for_weights(Task& task, int64_t width, int64_t least_pixels, int64_t least_bands) {
  constexpr int64_t least_pixels_for_large_weights = 256;
  const bool has_large_weights = task.weight_bytes > static_cast<int64_t>(l2_cache_bytes() / 2);
  task.granule =
      std::max(granule_for(has_large_weights ? least_pixels_for_large_weights : least_pixels, width), task.alignment);
  task.prefers_slices = has_large_weights && task.images * task.rows < least_bands * task.granule;
}

}  // namespace sampan::cpu
