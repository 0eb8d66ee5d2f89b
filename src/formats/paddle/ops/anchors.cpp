// Anchor boxes, and boxes that are coded relative to them. Pairs along a last axis are (x, y).
#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "formats/paddle/call.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/concat.h"
#include "ops/expand.h"
#include "ops/operands.h"
#include "ops/reshape.h"
#include "ops/select.h"
#include "ops/sizes.h"
#include "ops/slice.h"
#include "ops/transpose.h"
#include "ops/unary.h"
#include "ops/warps.h"

namespace sampan::formats::paddle {
namespace {

using namespace ir;

/// Bounds the product of an op's lists of sizes and ratios.
constexpr size_t max_anchors = 1 << 12;

Value part(Value x, int64_t begin, int64_t end) { return slice(x, static_cast<int>(x.rank()) - 1, begin, end); }

/// A constant [count, 2] in the dtype of `like`.
Value pairs(Value like, const std::vector<double>& numbers) {
  return like.graph().constant(make_tensor(like.dtype(), {std::ssize(numbers) / 2, 2}, numbers));
}

/// The (width, height) of [N, C, H, W].
Value extent(Value image, DType dtype) {
  require_rank(image.type(), 4, "the input");
  Measure measure(image.graph());
  const Dims dims = measure(image);
  return cast(measure.list({dims[3], dims[2]}), dtype);
}

/// The coordinates [H, W, 2] of the cells of [N, C, H, W].
Value cells(Value map) {
  require_float(map.type());
  require_rank(map.type(), 4, "the input");
  return coordinate_grid(slice(shape_of(map), 0, 2, 4), map.dtype(), AxisOrder::last_first);
}

Results with_variances(const Call& op, Value boxes) {
  const Value variances = op.graph().constant(op.tensor("variances", boxes.dtype()));
  require_shape(variances.type(), {4}, "variances");
  return {boxes, expand(variances, shape_of(boxes))};
}

std::vector<double> positive_reals(const Call& op, std::string_view name) {
  std::vector<double> numbers = op.reals(name);
  require(numbers.size() <= max_anchors, name, " has ", numbers.size(), " entries, above the limit of ", max_anchors);
  require(std::ranges::all_of(numbers, [](double x) { return x > 0; }), name, " must be positive, but are ", numbers);
  return numbers;
}

void require_anchor_count(size_t count) {
  require(count > 0 && count <= max_anchors, "a cell must have 1 to ", max_anchors, " anchors, not ", count);
}

/// The width and height of each prior of a cell.
std::vector<double> prior_sizes(const Call& op) {
  std::vector<double> ratios{1};
  for (const double ratio : positive_reals(op, "aspect_ratios")) {
    if (std::ranges::any_of(ratios, [&](double seen) { return std::abs(ratio - seen) < 1e-6; })) continue;
    ratios.push_back(ratio);
    if (op.flag("flip", true)) ratios.push_back(1 / ratio);
  }
  const std::vector<double> small = positive_reals(op, "min_sizes");
  const std::vector<double> large = positive_reals(op, "max_sizes");
  require(large.empty() || large.size() == small.size(), "min_sizes=", small, " and max_sizes=", large,
          " differ in length");
  require_anchor_count(small.size() * ratios.size());
  const size_t before_large = op.flag("min_max_aspect_ratios_order") ? 0 : ratios.size() - 1;
  std::vector<double> sizes;
  for (size_t s = 0; s < small.size(); ++s) {
    for (size_t r = 0; r < ratios.size(); ++r) {
      sizes.insert(sizes.end(), {small[s] * std::sqrt(ratios[r]), small[s] / std::sqrt(ratios[r])});
      if (r == before_large && !large.empty()) sizes.insert(sizes.end(), 2, std::sqrt(small[s] * large[s]));
    }
  }
  return sizes;
}

Results lower_prior_box(const Call& op) {
  const Value map = op.x();
  const Value image = extent(op.input("Image"), map.dtype());
  const std::vector<double> given{op.real("step_w", 0), op.real("step_h", 0)};
  const Value step = given[0] != 0 && given[1] != 0 ? pairs(map, given) : image / extent(map, map.dtype());
  const Value centres = unsqueeze((cells(map) + op.real("offset", 0.5)) * step, 2);
  const Value half = pairs(map, prior_sizes(op)) / 2;
  const Value boxes = concat({(centres - half) / image, (centres + half) / image}, -1);
  return with_variances(op, op.flag("clip", true) ? clip(boxes, 0, 1) : boxes);
}

Results lower_anchor_generator(const Call& op) {
  const Value map = op.x();
  const std::vector<double> stride = positive_reals(op, "stride");
  const std::vector<double> ratios = positive_reals(op, "aspect_ratios");
  const std::vector<double> sides = positive_reals(op, "anchor_sizes");
  require(stride.size() == 2, "stride=", stride, " must have two entries");
  require_anchor_count(ratios.size() * sides.size());
  std::vector<double> sizes;
  for (const double ratio : ratios) {
    const double width = std::round(std::sqrt(static_cast<float>(stride[0] * stride[1] / ratio)));
    const double height = std::round(static_cast<float>(width * ratio));
    for (const double side : sides) sizes.insert(sizes.end(), {side / stride[0] * width, side / stride[1] * height});
  }
  const Value step = pairs(map, stride);
  const Value centres = unsqueeze(cells(map) * step + (step - 1) * op.real("offset", 0.5), 2);
  const Value half = (pairs(map, sizes) - 1) / 2;
  return with_variances(op, concat({centres - half, centres + half}, -1));
}

Value lower_box_coder(const Call& op) {
  const bool encodes = op.choice("code_type", {"encode_center_size", "decode_center_size"}) == "encode_center_size";
  const int64_t axis = op.integer("axis", 0);
  require(axis == 0 || axis == 1, "axis must be 0 or 1, not ", axis);
  Value priors = op.x();
  const Value target = op.input("TargetBox");
  require_float(priors.type());
  require_shape(priors.type(), {priors.dim(0), 4}, "PriorBox");
  Dims target_shape{target.dim(0), 4};
  if (!encodes)
    target_shape = axis == 0 ? Dims{target.dim(0), priors.dim(0), 4} : Dims{priors.dim(0), target.dim(1), 4};
  require_shape(target.type(), target_shape, "TargetBox");
  Value variances = op.optional_input("PriorBoxVar");
  if (variances) {
    require_shape(variances.type(), priors.shape(), "PriorBoxVar");
  } else if (op.has("variance")) {
    variances = op.graph().constant(op.tensor("variance", priors.dtype()));
    require_shape(variances.type(), {4}, "variance");
  }
  if (!encodes && axis == 1) {
    priors = unsqueeze(priors, 1);
    if (op.has("PriorBoxVar")) variances = unsqueeze(variances, 1);
  }
  const double extra = op.flag("box_normalized", true) ? 0 : 1;
  const auto size_of_box = [&](Value boxes) { return part(boxes, 2, 4) - part(boxes, 0, 2) + extra; };
  const Value size = size_of_box(priors);
  const Value centre = part(priors, 0, 2) + size / 2;
  if (encodes) {
    const Value boxes = unsqueeze(target, 1);
    const Value growth = unary(UnaryFunction::log, unary(UnaryFunction::abs, size_of_box(boxes) / size));
    const Value codes = concat({((part(boxes, 0, 2) + part(boxes, 2, 4)) / 2 - centre) / size, growth}, -1);
    return variances ? codes / variances : codes;
  }
  const Value codes = variances ? target * variances : target;
  const Value moved = part(codes, 0, 2) * size + centre;
  const Value half = exp(part(codes, 2, 4)) * size / 2;
  return concat({moved - half, moved + half - extra}, -1);
}

Results lower_yolo_box(const Call& op) {
  const Value x = op.x();
  const std::vector<double> anchor_sizes = positive_reals(op, "anchors");
  require(!anchor_sizes.empty() && anchor_sizes.size() % 2 == 0, "anchors=", anchor_sizes, " must be pairs");
  const int64_t anchors = std::ssize(anchor_sizes) / 2;
  const int64_t classes = op.integer("class_num");
  require(classes > 0, "class_num must be positive, but is ", classes);
  const int64_t fields = checked_add(classes, 5);
  const int64_t leading = op.flag("iou_aware") ? anchors : 0;
  require_rank(x.type(), 4, "the input");
  require_shape(x.type(), {x.dim(0), Size(anchors) * fields + leading, x.dim(2), x.dim(3)}, "the input");
  require_integers(op.input("ImgSize").type(), {x.dim(0), 2}, "ImgSize");

  // From here on, everything broadcasts to [N, anchors, H, W, fields].
  const auto by_anchor = [&](int64_t begin, int64_t end, int64_t count) {
    const auto split = [&](const Dims& d) { return Dims{d[0], anchors, count, d[2], d[3]}; };
    return transpose(reshape_by(slice(x, 1, begin, end), split), {0, 1, 3, 4, 2});
  };
  const Value raw = by_anchor(leading, Slice::beyond, fields);
  Value confidence = sigmoid(part(raw, 4, 5));
  if (leading > 0) {
    const auto power = [&](Value base, double exponent) {
      return binary(BinaryFunction::power, base, scalar_like(x, exponent));
    };
    const double share = op.real("iou_aware_factor", 0.5);
    confidence = power(confidence, 1 - share) * power(sigmoid(by_anchor(0, leading, 1)), share);
  }
  const Value zero = scalar_like(x, 0);
  const Value is_dropped = less(confidence, scalar_like(x, op.real("conf_thresh", 0.01F)));
  const Value scores = sigmoid(part(raw, 5, fields)) * select(is_dropped, zero, confidence);

  const Value sizes = cast(op.input("ImgSize"), x.dtype());
  const Value image = reshape(concat({part(sizes, 1, 2), part(sizes, 0, 1)}, 1), {-1, 1, 1, 1, 2});
  const Value grid = extent(x, x.dtype());
  const auto stretch = static_cast<float>(op.real("scale_x_y", 1));
  const Value centre = (cells(x) + sigmoid(part(raw, 0, 2)) * stretch - (stretch - 1) / 2) * image / grid;
  const Value half = exp(part(raw, 2, 4)) * reshape(pairs(x, anchor_sizes), {anchors, 1, 1, 2}) * image /
                     (grid * (2 * op.real("downsample_ratio", 32)));
  Value low = centre - half;
  Value high = centre + half;
  if (op.flag("clip_bbox", true)) {
    low = relu(low);
    high = minimum(high, image - 1);
  }
  return {flatten(select(is_dropped, zero, concat({low, high}, -1)), 1, 4), flatten(scores, 1, 4)};
}

}  // namespace

OpMappings anchor_ops() {
  return {
      {"prior_box", "prior_box", "Input Image -> Boxes Variances", lower_prior_box},
      {"anchor_generator", "anchor_generator", "Input -> Anchors Variances", lower_anchor_generator},
      {"box_coder", "box_coder", "PriorBox PriorBoxVar TargetBox -> OutputBox", lower_box_coder},
      {"yolo_box", "yolo_box", "X ImgSize -> Boxes Scores", lower_yolo_box},
  };
}

}  // namespace sampan::formats::paddle
