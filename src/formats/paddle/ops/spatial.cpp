// Convolution, pooling and interpolation.
#include <algorithm>
#include <cmath>

#include "formats/paddle/call.h"
#include "formats/paddle/ops/channels.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/composites.h"
#include "ops/concat.h"
#include "ops/control_flow.h"
#include "ops/conv.h"
#include "ops/expand.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/resample.h"
#include "ops/reshape.h"
#include "ops/resize.h"
#include "ops/sizes.h"
#include "ops/slice.h"
#include "ops/unary.h"

namespace sampan::formats::paddle {
namespace {

using namespace ir;

size_t spatial_rank(Value x) { return x.rank() - 2; }

Shape for_each_axis(const Call& op, std::string_view name, size_t rank, int64_t otherwise) {
  Shape values = op.integers(name, Shape(rank, otherwise));
  require(values.size() == rank, name, "=", values, " does not fit an input with ", rank, " spatial axes");
  return values;
}

Window read_window(const Call& op, size_t rank) {
  const std::string_view algorithm = op.choice("padding_algorithm", {"EXPLICIT", "SAME", "VALID"});
  const Shape strides = for_each_axis(op, "strides", rank, 1);
  // SAME padding ignores the dilation.
  const Shape dilations = algorithm == "SAME" ? Shape(rank, 1) : for_each_axis(op, "dilations", rank, 1);
  const Shape pads = algorithm == "EXPLICIT" ? op.integers("paddings", Shape(rank)) : Shape(rank);
  require(pads.size() == rank || pads.size() == 2 * rank, "paddings=", pads, " does not fit an input with ", rank,
          " spatial axes");
  const size_t step = pads.size() / rank;
  Window window{{}, algorithm == "SAME" ? Padding::same : Padding::given};
  for (size_t a = 0; a < rank; ++a) {
    window.axes.push_back({strides[a], dilations[a], pads[a * step], pads[a * step + step - 1]});
  }
  window.check(rank);
  return window;
}

void refuse_fusions(const Call& op) {
  op.refuse(
      {"fuse_activation", "fuse_relu", "fuse_brelu", "fuse_residual_connection", "fuse_relu_before_depthwise_conv"});
}

Value lower_conv(const Call& op, Value x) {
  refuse_fusions(op);
  std::vector<Value> operands{x, op.input("Filter")};
  if (const Value bias = op.optional_input("Bias")) operands.push_back(bias);
  return emit(Conv{read_window(op, spatial_rank(x)), op.integer("groups", 1)}, std::move(operands));
}

/// Paddle works out the SAME padding of a transposed convolution as if its input were that of a plain one.
Dims same_padding(const Window& window, const Dims& input, const Dims& weight) {
  Dims totals;
  for (size_t a = 0; a < window.axes.size(); ++a) {
    const Size stride = window.axes[a].stride;
    totals.push_back(max((ceil_div(input[a + 2], stride) - 1) * stride + weight[a + 2] - input[a + 2], 0));
  }
  return totals;
}

/// For pads or an output size that depend on the input: computes the largest result and cuts it down.
Value cropped_conv_transpose(const Call& op, Value x, ConvTranspose conv, bool is_same) {
  const Value weight = op.input("Filter");
  const Value wanted = op.size_list("output_size");
  const bool has_size = wanted.dim(0) != 0;
  Measure measure(op.graph());
  const Dims input = measure(x);
  const Dims totals = is_same ? same_padding(conv.window, input, measure(weight)) : Dims(conv.extra.size());
  for (size_t a = 0; has_size && a < totals.size(); ++a) conv.extra[a] = conv.window.axes[a].stride - 1;
  const Value whole = emit(conv, {x, weight});
  const Dims dims = measure(whole);
  Dims before;
  Dims least;
  for (size_t a = 0; a < totals.size(); ++a) {
    before.push_back(floor_div(totals[a], 2));
    least.push_back(dims[a + 2] - totals[a] - (has_size ? conv.extra[a] : 0));
  }
  const Value starts = measure.list(std::move(before));
  Value size = has_size ? wanted : measure.list(least);
  if (has_size) {
    const Value is_short = reduce(Reduction::sum, less(size, measure.list(std::move(least))), {0});
    size =
        emit(Guard{"output_size is below what the input gives"}, {unary(UnaryFunction::logical_not, is_short), size});
  }
  const Value cut = slice(whole, axis_range(2, x.rank()), starts, starts + size);
  return reshape(cut, concat({measure.list({dims[0], dims[1]}), size}, 0));  // refuses a size beyond the largest
}

Value lower_conv_transpose(const Call& op, Value x) {
  refuse_fusions(op);
  const size_t rank = spatial_rank(x);
  const Value weight = op.input("Filter");
  ConvTranspose conv{read_window(op, rank), op.integer("groups", 1), for_each_axis(op, "output_padding", rank, 0)};
  require(weight.rank() == x.rank(), "input ", x.shape(), " and weight ", weight.shape(), " differ in rank");
  const bool is_same = std::exchange(conv.window.padding, Padding::given) == Padding::same;
  const Dims totals = is_same ? same_padding(conv.window, x.shape(), weight.shape()) : Dims(rank);
  const Dims wanted = list_entries(op.size_list("output_size").type(), "output_size");
  require(wanted.empty() || wanted.size() == rank, "output_size=", wanted, " does not fit input ", x.shape());
  ConvTranspose fixed = conv;
  for (size_t a = 0; a < rank; ++a) {
    if (!totals[a].is_number()) return cropped_conv_transpose(op, x, conv, is_same);
    WindowAxis& axis = fixed.window.axes[a];
    axis.pad_before += totals[a].number() / 2;
    axis.pad_after += totals[a].number() - totals[a].number() / 2;
    if (wanted.empty()) continue;
    const Size least = (x.shape()[a + 2] - 1) * axis.stride + (weight.shape()[a + 2] - 1) * axis.dilation + 1 -
                       axis.pad_before - axis.pad_after;
    if (!(wanted[a] - least).is_number()) return cropped_conv_transpose(op, x, conv, is_same);
    fixed.extra[a] = (wanted[a] - least).number();
  }
  return emit(std::move(fixed), {x, weight});
}

Window pool_window(const Call& op, const Shape& kernel) {
  Window window = read_window(op, kernel.size());
  const bool rounds_up = op.flag("ceil_mode");
  if (rounds_up && window.padding == Padding::given) window.padding = Padding::given_ceil;
  for (size_t a = 0; a < kernel.size(); ++a) {
    // With a smaller stride the padded windows fit exactly, and there is nothing to round.
    require<UnsupportedError>(!rounds_up || window.padding != Padding::same || window.axes[a].stride <= kernel[a],
                              "ceil_mode with SAME padding is not supported for a stride above the kernel size");
  }
  return window;
}

Value lower_pool(const Call& op, Value x) {
  const bool is_max = op.choice("pooling_type", {"max", "avg"}) == "max";
  const size_t rank = spatial_rank(x);
  const Shape kernel = op.flag("global_pooling") ? Shape() : for_each_axis(op, "ksize", rank, 0);
  if (kernel.empty() || (op.flag("adaptive") && kernel == Shape(rank, 1))) {
    require_float(x.type());
    return reduce(is_max ? Reduction::max : Reduction::mean, x, axis_range(2, x.rank()));
  }
  if (op.flag("adaptive")) return emit(AdaptivePool{is_max ? Pooling::max : Pooling::average, kernel}, {x});
  const Pooling average = op.flag("exclusive", true) ? Pooling::average : Pooling::padded_average;
  Pool pool{is_max ? Pooling::max : average, kernel, pool_window(op, kernel)};
  pool.keeps_short_window = true;
  pool.counts_symmetric_padding = pool.pooling == Pooling::padded_average;
  return emit(std::move(pool), {x});
}

Results lower_max_pool_with_index(const Call& op) {
  const Value x = op.x();
  require(x.rank() >= 3, "the input needs batch, channel and spatial axes, but has shape ", x.shape());
  const bool is_global = op.flag("global_pooling");
  const Shape kernel = is_global ? Shape(spatial_rank(x), 1) : for_each_axis(op, "ksize", spatial_rank(x), 0);
  const auto both = [&](const auto& pool) -> Results {
    return {emit(pool, {x}), cast(emit(MaxPoolPositions{pool}, {x}), DType::int32)};
  };
  if (is_global || op.flag("adaptive")) return both(AdaptivePool{Pooling::max, kernel});
  return both(
      Pool{.pooling = Pooling::max, .kernel = kernel, .window = pool_window(op, kernel), .keeps_short_window = true});
}

/// The scale of each spatial axis as float32, or none.
Value read_scales(const Call& op, size_t rank) {
  Value scales = op.optional_input("scale");
  if (!scales) {
    if (!op.has("scale") || op.reals("scale")[0] <= 0) return {};
    scales = op.graph().constant(op.tensor("scale", DType::float32));
  }
  scales = cast(as_vector(scales), DType::float32);
  if (scales.is_constant()) {
    const std::vector<double> numbers = elements<double>(scales.tensor());
    require(std::ranges::all_of(numbers, [](double s) { return s > 0; }), "scale=", numbers, " must be positive");
  }
  return expand(scales, integers(op.graph(), {static_cast<int64_t>(rank)}));
}

Value size_from_attributes(const Call& op, size_t rank) {
  Shape size{op.integer("out_d", 0), op.integer("out_h", 0), op.integer("out_w", 0)};
  require(rank <= size.size(), "at most 3 axes can be resized");
  size.erase(size.begin(), size.end() - static_cast<std::ptrdiff_t>(rank));
  return integers(op.graph(), size);
}

Resize read_resize(const Call& op, Interpolation interpolation) {
  if (op.flag("align_corners", true)) return {interpolation, Mapping::align_corners};
  if (interpolation == Interpolation::nearest) return {Interpolation::nearest_below, Mapping::from_origin};
  const int64_t mode = op.integer("align_mode", 1);
  require<UnsupportedError>(mode == 0 || mode == 1, "align_mode=", mode, " is not supported");
  return {interpolation, mode == 0 ? Mapping::half_pixel : Mapping::from_origin};
}

/// What maps output positions to input positions when a scale is given. The first version of the ops uses the sizes.
enum class Ratio : std::uint8_t { of_sizes, of_scale };

/// Resizes to a size list. `scales` is none if the sizes give the ratio.
using Resizer = std::function<Value(const Call&, Value x, Value size, Value scales)>;

Resizer resizer(Interpolation interpolation) {
  return [interpolation](const Call& op, Value x, Value size, Value scales) {
    const Resize resize = read_resize(op, interpolation);
    return scales ? emit(resize, {x, size, scales}) : emit(resize, {x, size});
  };
}

Value resize_cubic(const Call& op, Value x, Value size, Value scales) {
  const auto grid = op.flag("align_corners", true) ? Resample::Grid::align_corners : Resample::Grid::half_pixel_or_edge;
  const Value none = op.graph().constant(Tensor());
  return emit(Resample{axis_range(2, x.rank()), Resample::Filter::cubic, grid},
              {x, size, scales ? scales : none, none});
}

Value resize_smoothly(const Call& op, Value x, Value size, Value scales) {
  op.refuse({"align_corners"});
  const bool is_cubic = op.choice("interp_method", {"bilinear", "bicubic"}) == "bicubic";
  const Resample resample{.axes = axis_range(2, x.rank()),
                          .filter = is_cubic ? Resample::Filter::cubic : Resample::Filter::linear,
                          .cubic_slope = -0.5,
                          .antialias = true,
                          .excludes_outside = true};
  const Value none = op.graph().constant(Tensor());
  return emit(resample, {x, size, scales ? scales : none, none});
}

Lowering interpolate(Resizer resize, Ratio ratio) {
  return in_any_layout([resize = std::move(resize), ratio](const Call& op, Value x) {
    if (op.has("SizeTensor")) return resize(op, x, op.size_list("SizeTensor"), {});
    const Value scales = read_scales(op, spatial_rank(x));
    const Value size = op.has("OutSize") ? op.size_list("OutSize")
                       : scales          ? scaled_sizes(x, axis_range(2, x.rank()), scales)
                                         : size_from_attributes(op, spatial_rank(x));
    const bool sizes_suffice = !scales || ratio == Ratio::of_sizes || (!op.has("OutSize") && are_whole(scales));
    return resize(op, x, size, sizes_suffice ? Value() : scales);
  });
}

}  // namespace

OpMappings spatial_ops() {
  constexpr std::string_view resizing = "X OutSize SizeTensor scale|Scale -> Out";
  constexpr std::string_view layout = "data_format|data_layout";
  return {
      {"conv2d depthwise_conv2d conv3d", "conv2d depthwise_conv2d conv3d", "Input Filter -> Output",
       in_any_layout(lower_conv)},
      {"", "depthwise_conv2d_bias depthwise_conv3d_bias", "Input Filter Bias -> Output", in_any_layout(lower_conv)},
      {"conv2d_transpose depthwise_conv2d_transpose conv3d_transpose",
       "conv2d_transpose depthwise_conv2d_transpose conv3d_transpose", "Input Filter output_size -> Output",
       in_any_layout(lower_conv_transpose)},
      {"pool2d pool3d", "pool2d pool3d", "X ksize -> Out", in_any_layout(lower_pool), "ksize|kernel_size"},
      {"max_pool2d_with_index max_pool3d_with_index", "max_pool2d_with_index max_pool3d_with_index", "X -> Out Mask",
       lower_max_pool_with_index, "ksize|kernel_size"},
      {"nearest_interp_v2", "nearest_interp", resizing, interpolate(resizer(Interpolation::nearest), Ratio::of_scale),
       layout},
      {"linear_interp_v2 bilinear_interp_v2 trilinear_interp_v2", "linear_interp bilinear_interp trilinear_interp",
       resizing, interpolate(resizer(Interpolation::linear), Ratio::of_scale), layout},
      {"bicubic_interp_v2", "bicubic_interp", resizing, interpolate(resize_cubic, Ratio::of_scale), layout},
      {"", "interp_antialias", resizing, interpolate(resize_smoothly, Ratio::of_scale), layout},
      {"bicubic_interp", "", resizing, interpolate(resize_cubic, Ratio::of_sizes), layout},
      {"nearest_interp", "", resizing, interpolate(resizer(Interpolation::nearest), Ratio::of_sizes), layout},
      {"linear_interp bilinear_interp trilinear_interp", "", resizing,
       interpolate(resizer(Interpolation::linear), Ratio::of_sizes), layout},
  };
}

}  // namespace sampan::formats::paddle
