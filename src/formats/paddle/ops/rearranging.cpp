// Ops that pad, repeat, shift or regroup elements.
#include <algorithm>
#include <utility>

#include "formats/paddle/call.h"
#include "formats/paddle/ops/channels.h"
#include "ops/arange.h"
#include "ops/binary.h"
#include "ops/composites.h"
#include "ops/concat.h"
#include "ops/control_flow.h"
#include "ops/expand.h"
#include "ops/gather.h"
#include "ops/pad.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/scatter.h"
#include "ops/sizes.h"
#include "ops/slice.h"
#include "ops/window.h"

namespace sampan::formats::paddle {
namespace {

using namespace ir;

void require_images(Value x) { require(x.rank() == 4, "the input must have rank 4, but has shape ", x.shape()); }

Value read_paddings(const Call& op, size_t axes) {
  const Value pairs = op.size_list("paddings");
  require(pairs.dim(0) == static_cast<int64_t>(2 * axes), "needs two paddings for each of ", axes, " axes, not ",
          pairs.dim(0));
  return pairs;
}

Value lower_pad(const Call& op) {
  const Value x = op.x();
  const Value pairs = read_paddings(op, x.rank());
  return pad(x, slice(pairs, 0, 0, Slice::beyond, 2), slice(pairs, 0, 1, Slice::beyond, 2), Border::constant,
             op.scalar("pad_value", x.dtype(), 0));
}

/// `firsts` has, for each spatial axis, where its pair of paddings starts.
Lowering spatial_pad(const Shape& firsts) {
  return in_any_layout([firsts](const Call& op, Value x) {
    const Value pairs = read_paddings(op, firsts.size());
    const Value places = integers(op.graph(), firsts);
    const auto side = [&](Value at) { return concat({integers(op.graph(), {0, 0}), gather(pairs, at, 0)}, 0); };
    const std::string_view mode = op.choice("mode", {"constant", "reflect", "replicate", "edge", "circular"});
    const Border border = mode == "constant"   ? Border::constant
                          : mode == "reflect"  ? Border::reflect
                          : mode == "circular" ? Border::wrap
                                               : Border::edge;
    return pad(x, side(places), side(places + 1), border, op.scalar("pad_value", x.dtype(), 0));
  });
}

Value lower_tile(const Call& op) {
  const Value repeats = op.size_list("repeat_times");
  const size_t count = list_entries(repeats.type(), "repeat_times").size();
  const Value x = reshape_by(op.x(), [&](Dims dims) {
    dims.insert(dims.begin(), count - std::min(count, dims.size()), 1);
    return dims;
  });
  return tile(x, concat({integers(op.graph(), Shape(x.rank() - count, 1)), repeats}, 0));
}

Value lower_flip(const Call& op) {
  Value x = op.x();
  if (x.rank() == 0) return x;
  for (const int axis : op.axes("axis")) x = slice(x, axis, Slice::beyond, -Slice::beyond, -1);
  return x;
}

Value rolled(Value x, int axis, Value shift) {
  const Value length = axis_length(x, axis);
  const Value cut = length - binary(BinaryFunction::modulo, shift, maximum(length, scalar_like(length, 1)));
  const Value start = integers(x.graph(), {0});
  return reshape_like(concat({slice(x, {axis}, cut, length), slice(x, {axis}, start, cut)}, axis), x);
}

Value lower_roll(const Call& op) {
  const Value shifts = op.size_list("shifts");
  const Axes axes = op.axes("axis", {0});
  require(shifts.dim(0) == std::ssize(axes), "needs a shift for each of the axes ", axes, ", not ", shifts.dim(0));
  Value x = op.has("axis") ? op.x() : as_vector(op.x());
  for (int64_t i = 0; i < std::ssize(axes); ++i)
    x = rolled(x, normalize_axis(axes[i], x.rank()), slice(shifts, 0, i, i + 1));
  return reshape_like(x, op.x());
}

std::vector<Value> broadcast_together(std::vector<Value> parts) {
  require(!parts.empty(), "there is nothing to broadcast");
  Measure measure(parts[0].graph());
  Dims common;
  for (const Value part : parts) common = broadcast(common, measure(part));
  const Value shape = measure.list(std::move(common));
  for (Value& part : parts) part = expand(part, shape);
  return parts;
}

std::vector<Value> lower_meshgrid(const Call& op) {
  std::vector<Value> lines = op.inputs("X");
  require(lines.size() <= max_rank, "the results have a rank above the limit of ", max_rank);
  for (size_t i = 0; i < lines.size(); ++i) {
    require(lines[i].rank() <= 1, "takes vectors, not shape ", lines[i].shape());
    lines[i] = reshape_by(lines[i], [&](const Dims& own) {
      Dims dims(lines.size(), 1);
      dims[i] = product(own);
      return dims;
    });
  }
  return broadcast_together(std::move(lines));
}

int64_t read_factor(const Call& op, std::string_view name) {
  const int64_t factor = op.integer(name, 1);
  require(factor > 0, name, "=", factor, " must be positive");
  return factor;
}

Lowering in_blocks(Value (*move)(Value, int64_t, Depth), std::string_view factor) {
  return in_any_layout([=](const Call& op, Value x) { return move(x, read_factor(op, factor), Depth::place_fastest); });
}

/// Cuts an axis into two, of which the second has this size.
Value in_groups_of(Value x, int axis, int64_t size) {
  return reshape_by(x, [&](Dims dims) {
    dims[axis] = floor_div(dims[axis], Size(size));
    dims.insert(dims.begin() + axis + 1, size);
    return dims;
  });
}

Value lower_channel_shuffle(const Call& op, Value x) {
  return flatten(swap_axes(in_groups(x, 1, read_factor(op, "groups")), 1, 2), 1, 3);
}

Value lower_maxout(const Call& op) {
  const int axis = normalize_axis(op.integer("axis", 1), op.x().rank());
  return reduce(Reduction::max, in_groups_of(op.x(), axis, read_factor(op, "groups")), {axis + 1},
                ReducedAxes::dropped);
}

/// A share of the channels comes from the frame before, and as many from the frame after.
Value lower_temporal_shift(const Call& op, Value x) {
  require_images(x);
  require<UnsupportedError>(x.dim(1).is_number(), "the channels of ", x.shape(), " must have a fixed number");
  const double ratio = op.real("shift_ratio", 0.25);
  require(ratio >= 0 && ratio <= 0.5, "shift_ratio=", ratio, " must be between 0 and 0.5");
  const float share = static_cast<float>(x.dim(1).number()) * static_cast<float>(ratio);
  const Value clips = in_groups_of(x, 0, read_factor(op, "seg_num"));
  const auto delayed = [&](float begin, float end, int64_t frames) {
    const Value channels = slice(clips, 2, static_cast<int64_t>(begin), static_cast<int64_t>(end));
    const Value padded = pad(channels, integers(op.graph(), {0, 1, 0, 0, 0}), integers(op.graph(), {0, 1, 0, 0, 0}));
    return slice(padded, 1, 1 - frames, 1 - frames + clips.dim(1).number());
  };
  const Value rest = slice(clips, 2, static_cast<int64_t>(2 * share), Slice::beyond);
  return flatten(concat({delayed(0, share, 1), delayed(share, 2 * share, -1), rest}, 2), 0, 2);
}

/// The patches of `unfold` and `fold`, in an image that is already padded.
class Patches {
 public:
  explicit Patches(const Call& op)
      : graph_(op.graph()), kernel_(op.integers("kernel_sizes")), pads_(op.integers("paddings", Shape(4))) {
    const Shape strides = op.integers("strides", {1, 1});
    const Shape dilations = op.integers("dilations", {1, 1});
    require(kernel_.size() == 2 && strides.size() == 2 && dilations.size() == 2 && pads_.size() == 4,
            "needs 2 kernel sizes, 2 strides, 2 dilations and 4 paddings");
    for (size_t a = 0; a < 2; ++a) window_.axes.push_back({strides[a], dilations[a], pads_[a], pads_[a + 2]});
    window_.check(2);
  }

  Size taps() const { return Size(kernel_[0]) * kernel_[1]; }
  Value before() const { return integers(graph_, {0, 0, pads_[0], pads_[1]}); }
  Value after() const { return integers(graph_, {0, 0, pads_[2], pads_[3]}); }

  /// For each tap, and then each patch: the position that it covers, in row-major order.
  Value positions(Value padded) const {
    Measure measure(graph_);
    const Dims dims = measure(padded);
    const auto along = [&](size_t a) {
      const WindowAxis& axis = window_.axes[a];
      const Value taps = arange(integers(graph_, {kernel_[a]})) * static_cast<double>(axis.dilation);
      const Size count = count_along(a, dims);
      const Value starts = guarded(arange(measure.list({count})), count, measure) * static_cast<double>(axis.stride);
      return unsqueeze(taps, 1) + starts;
    };
    const Value rows = unsqueeze(unsqueeze(along(0), 1), 3) * measure.list({dims[3]});
    return flatten(flatten(rows + unsqueeze(along(1), 1), 2, 4), 0, 2);
  }

  /// [N, C, kernel rows, kernel columns, rows, columns]. Slices copy much faster than a gather of `positions`.
  Value cut_from(Value padded) const {
    constexpr int64_t longest_kernel = 4096;
    Measure measure(graph_);
    const Dims dims = measure(padded);
    for (int a = 0; a < 2; ++a) {
      require<UnsupportedError>(kernel_[a] <= longest_kernel, "a kernel's side may be at most ", longest_kernel);
      const WindowAxis& axis = window_.axes[a];
      const Value x = guarded(padded, count_along(a, dims), measure);
      std::vector<Value> taps;
      for (int64_t tap = 0; tap < kernel_[a]; ++tap) {
        const int64_t beyond = (kernel_[a] - 1 - tap) * axis.dilation;
        taps.push_back(slice(x, 2 + 2 * a, tap * axis.dilation, beyond > 0 ? -beyond : INT64_MAX, axis.stride));
      }
      padded = stack(std::move(taps), 2 + a);
    }
    return padded;
  }

 private:
  Size count_along(size_t a, const Dims& padded) const {
    const WindowAxis& axis = window_.axes[a];
    return window_.output_size(a, padded[a + 2] - axis.pad_before - axis.pad_after, kernel_[a]);
  }

  static Value guarded(Value x, const Size& count, Measure& measure) {
    if (count.is_number()) return x;
    const Value length = measure.list({count});
    return emit(Guard{"the image is smaller than the kernel"}, {less(scalar_like(length, 0), length), x});
  }

  Graph& graph_;
  Shape kernel_;
  Shape pads_;
  Window window_;
};

Value lower_unfold(const Call& op) {
  require_images(op.x());
  const Patches patches(op);
  return flatten(flatten(patches.cut_from(pad(op.x(), patches.before(), patches.after())), 4, 6), 1, 4);
}

Value lower_fold(const Call& op) {
  const Value x = op.x();
  const Patches patches(op);
  const Shape size = op.integers("output_sizes");
  require(x.rank() == 3 && size.size() == 2, "cannot fold ", x.shape(), " into images of size ", size);
  const Value terms =
      reshape_by(x, [&](const Dims& d) { return Dims{d[0], floor_div(d[1], patches.taps()), patches.taps() * d[2]}; });
  const Value shape = concat({slice(shape_of(terms), 0, 0, 2), integers(op.graph(), size)}, 0);
  const Value zeros = expand(scalar_like(x, 0), shape + patches.before() + patches.after());
  const Value places = expand(flatten(patches.positions(zeros), 0, 2), shape_of(terms));
  const Value sums = scatter_elements(flatten(zeros, 2, 4), places, terms, 2, Update::add);
  return pad(reshape_like(sums, zeros), patches.before() * -1, patches.after() * -1);
}

}  // namespace

OpMappings rearranging_ops() {
  return {
      {"pad", "pad", "X pad_value -> Out", lower_pad},
      {"pad2d", "", "X paddings|Paddings -> Out", spatial_pad({0, 2})},
      {"pad3d", "pad3d", "X paddings|Paddings -> Out", spatial_pad({4, 2, 0}), "pad_value|value"},
      {"tile", "tile", "X repeat_times|RepeatTimes|repeat_times_tensor -> Out", lower_tile},
      {"expand", "", "X repeat_times|ExpandTimes|expand_times_tensor -> Out", lower_tile, "repeat_times|expand_times"},
      {"flip reverse", "flip reverse", "X axis -> Out", lower_flip},
      {"roll", "roll", "X shifts|ShiftsTensor -> Out", lower_roll},
      {"meshgrid", "meshgrid", "X -> Out", lower_meshgrid},
      {"broadcast_tensors", "broadcast_tensors", "X -> Out",
       [](const Call& op) { return broadcast_together(op.inputs("X")); }},
      {"pixel_shuffle", "pixel_shuffle", "X -> Out", in_blocks(depth_to_space, "upscale_factor")},
      {"pixel_unshuffle", "pixel_unshuffle", "X -> Out", in_blocks(space_to_depth, "downscale_factor")},
      {"channel_shuffle shuffle_channel", "channel_shuffle shuffle_channel", "X -> Out",
       in_any_layout(lower_channel_shuffle), "groups|group"},
      {"maxout", "maxout", "X -> Out", lower_maxout},
      {"temporal_shift", "temporal_shift", "X -> Out", in_any_layout(lower_temporal_shift)},
      {"unfold", "unfold", "X -> Y", lower_unfold},
      {"fold", "fold", "X -> Y", lower_fold},
  };
}

}  // namespace sampan::formats::paddle
