// Resize and Upsample. The usual forms become the Resize primitive, and the rest the slower Resample.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/elements.h"
#include "formats/onnx/call.h"
#include "formats/onnx/ops/helpers.h"
#include "ops/cast.h"
#include "ops/expand.h"
#include "ops/reduce.h"
#include "ops/resample.h"
#include "ops/resize.h"
#include "ops/slice.h"
#include "ops/unary.h"

namespace sampan::formats::onnx {
namespace {

using namespace ir;

/// Before opset 11 there is no "roi", and the scales are in its place.
std::string_view scales_name(const Call& op) { return op.opset() < 11 && op.has("roi") ? "roi" : "scales"; }

/// Before opset 11, picks round down along an axis that grows and up along one that shrinks, as only opset 10 can.
Resample::Rounding old_rounding(const Call& op) {
  if (op.opset() < 10) return Resample::Rounding::down;
  require<UnsupportedError>(op.is_fixed(scales_name(op)), "in opset 10, the scales must be a constant");
  const std::vector<double> scales = op.reals(scales_name(op));
  if (std::ranges::all_of(scales, [](double scale) { return scale >= 1; })) return Resample::Rounding::down;
  require<UnsupportedError>(std::ranges::all_of(scales, [](double scale) { return scale <= 1; }),
                            "in opset 10, the scales must all enlarge or all shrink");
  return Resample::Rounding::up;
}

Resample settings(const Call& op) {
  const Value x = op.x();
  const bool is_old = op.opset() < 11;
  Resample resample{op.has("axes") ? op.axes(x.rank()) : axis_range(0, x.rank())};
  resample.filter = op.choose<Resample::Filter>("mode", {"nearest", "linear", "cubic"});
  resample.grid = is_old ? Resample::Grid::from_origin
                         : op.choose<Resample::Grid>("coordinate_transformation_mode",
                                                     {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                                      "align_corners", "asymmetric", "tf_crop_and_resize"});
  resample.rounding =
      is_old && resample.filter == Resample::Filter::nearest
          ? old_rounding(op)
          : op.choose<Resample::Rounding>("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  resample.cubic_slope = op.real("cubic_coeff_a", -0.75);
  resample.antialias = op.flag("antialias");
  resample.excludes_outside = op.flag("exclude_outside");
  resample.outside = op.real("extrapolation_value", 0);
  return resample;
}

/// A size and a scale for each of some axes. Without scales, the sizes give them.
struct Target {
  Value sizes;
  Value scales = {};
};

Value input_sizes(Value x, const Axes& axes) {
  Measure measure(x.graph());
  return measure.list(permuted(measure(x), axes));
}

Target from_scales(Value x, const Axes& axes, Value scales) {
  require(!differ(scales.dim(0), std::ssize(axes)), "needs ", axes.size(), " scales, but has ", scales.dim(0));
  if (scales.is_constant()) {
    const std::vector<double> factors = elements<double>(scales.tensor());
    require(std::ranges::all_of(factors, [](double f) { return f > 0 && f < 1e9; }), "the scales ", factors,
            " are out of range");
    // Scales such as 2 and 0.5 keep sizes as formulas, which rules can see through.
    constexpr int64_t unit = 64;
    const auto is_whole = [](double number) { return number == std::floor(number); };
    if (std::ranges::all_of(factors, [&](double f) { return is_whole(f * unit); })) {
      Measure measure(x.graph());
      Dims sizes = permuted(measure(x), axes);
      for (size_t i = 0; i < axes.size(); ++i) {
        const auto steps = static_cast<int64_t>(factors[i] * unit);
        const int64_t common = std::gcd(steps, unit);
        sizes[i] = floor_div(sizes[i] * (steps / common), Size(unit / common));
      }
      return {measure.list(std::move(sizes)), std::ranges::all_of(factors, is_whole) ? Value() : scales};
    }
  }
  return {cast(cast(input_sizes(x, axes), DType::float32) * scales, DType::int64), scales};
}

Target target_of(const Call& op, const Axes& axes) {
  const std::string_view scales = scales_name(op);
  require(op.has(scales) != op.has("sizes"), "needs either scales or sizes");
  if (op.has(scales)) return from_scales(op.x(), axes, op.list(scales, DType::float32));
  const Value sizes = op.list("sizes");
  require(!differ(sizes.dim(0), std::ssize(axes)), "needs ", axes.size(), " sizes, but has ", sizes.dim(0));
  const std::string_view policy = op.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == "stretch") return {sizes};
  const Value from = cast(input_sizes(op.x(), axes), DType::float32);
  const Value scale =
      reduce(policy == "not_larger" ? Reduction::min : Reduction::max, cast(sizes, DType::float32) / from, {0});
  return {cast(from * scale + 0.5, DType::int64), expand(scale, shape_of(from))};
}

bool has_exact_inverses(Value scales) {
  const auto is_power_of_two = [](double scale) { return scale == std::exp2(std::ilogb(scale)); };
  return scales.is_constant() && std::ranges::all_of(elements<double>(scales.tensor()), is_power_of_two);
}

/// The primitive with the same meaning, if there is one.
std::optional<Resize> as_primitive(const Resample& resample, const Target& target) {
  using enum Resample::Grid;
  const bool is_nearest = resample.filter == Resample::Filter::nearest;
  if (resample.filter == Resample::Filter::cubic || resample.antialias) return std::nullopt;
  Resize resize{Interpolation::linear, Mapping::half_pixel};
  if (is_nearest) {
    using enum Interpolation;
    constexpr std::array by_rounding{nearest_half_down, nearest, nearest_below, nearest_above};
    resize.interpolation = by_rounding.at(static_cast<size_t>(resample.rounding));
    resize.divides_by_scale = target.scales && !has_exact_inverses(target.scales);
  }
  switch (resample.grid) {
    case from_origin: resize.mapping = Mapping::from_origin; return resize;
    case align_corners:
      resize.mapping = Mapping::align_corners;
      return target.scales ? std::nullopt : std::optional(resize);
    case half_pixel_unless_alone: return resize;
    case half_pixel: resize.centres_lone_output = true; return resize;
    default: return std::nullopt;
  }
}

/// Whether the batch and channel axes provably keep their sizes, and all the others are given in order.
bool resizes_only_space(Value x, const Axes& axes, const Target& target) {
  if (x.rank() < 3) return false;
  if (axes == axis_range(2, x.rank())) return true;
  if (axes != axis_range(0, x.rank())) return false;
  if (target.scales) {
    if (!target.scales.is_constant()) return false;
    const std::vector<double> factors = elements<double>(target.scales.tensor());
    return factors[0] == 1 && factors[1] == 1;
  }
  const std::optional<Dims>& sizes = target.sizes.type().elements;
  return sizes && (*sizes)[0] == x.dim(0) && (*sizes)[1] == x.dim(1);
}

Value lower_resize(const Call& op) {
  const Value x = op.x();
  const Resample resample = settings(op);
  const Target target = target_of(op, resample.axes);
  const std::optional<Resize> resize = as_primitive(resample, target);
  if (resize && resizes_only_space(x, resample.axes, target)) {
    const auto spatial_part = [&](Value list) { return slice(list, 0, 2 - std::ssize(x.shape()), Slice::beyond); };
    std::vector<Value> operands{x, spatial_part(target.sizes)};
    if (target.scales) operands.push_back(spatial_part(target.scales));
    return emit(*resize, std::move(operands));
  }
  const Value none = op.graph().constant(Tensor());
  return emit(resample, {x, target.sizes, target.scales ? target.scales : none,
                         resample.grid == Resample::Grid::region ? op.list("roi", DType::float32) : none});
}

}  // namespace

OpMappings resizing_ops() {
  return {
      {"Resize",
       "X roi scales sizes : antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
       "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
       lower_resize},
      {"Upsample", "X scales : mode scales", lower_resize},
  };
}

}  // namespace sampan::formats::onnx
