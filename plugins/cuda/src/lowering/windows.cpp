// Pools and resizing, over up to three spatial axes.
#include <algorithm>

#include "lowering/ops.h"

namespace sampan::cuda {
namespace {

size_t spatial_rank(const kit::Node& node) { return node.operands[0]->rank - 2; }

bool takes_images(const kit::Node& node) { return takes_reals(node) && spatial_rank(node) <= max_spatial_axes; }

/// [N, C, ...] as (image, depth, height, width, channel).
View as_volume(const View& images) {
  View volume = images.permuted(channels_last(images.rank()));
  while (volume.rank() < max_spatial_axes + 2) volume = volume.widened(1);
  return volume;
}

Tensor windowed(Builder& builder, const kit::Node& node, const char* name, const Kernel& kernel) {
  const kit::Value& value = *node.results[0];
  const View x = builder.read(*node.operands[0]);
  const View out = builder.add_scratch(element_of(value), kit::shape(value), channels_last(value.rank));
  Tensor result = builder.promise({name, kernel, {as_volume(x)}}, as_volume(out));
  result.view = out;
  return result;
}

Tensor lower_pool(Builder& builder, const kit::Node& node) {
  kit::Attributes attributes(node);
  Pool pool{{}, {}, kit::op(node).ends_with("max_pool"), attributes.flag("counts_padding")};
  for (size_t a = 0; a < spatial_rank(node); ++a) {
    Pool::Axis& axis = pool.axes[max_spatial_axes - spatial_rank(node) + a];
    if (kit::op(node).starts_with("adaptive")) {
      axis.slide.length = static_cast<int>(node.operands[0]->shape[a + 2]);
      axis.adapted_to = static_cast<int>(node.results[0]->shape[a + 2]);
    } else {
      axis.slide = slide_of(node, a, attributes.integers("kernel")[a]);
      const char* counted = attributes.flag("symmetric") ? "pads_before" : "pads_after";
      axis.padded_end = axis.slide.length + static_cast<int>(kit::Attributes::derived(node).integers(counted)[a]);
    }
  }
  return windowed(builder, node, "pool", Pointwise<Pool>{pool});
}

enum class Interpolation : uint8_t { nearest_below, nearest, linear };
enum class Mapping : uint8_t { from_origin, half_pixel, align_corners };

std::pair<Interpolation, Mapping> method_of(const kit::Node& node) {
  return {static_cast<Interpolation>(choice(node, "interpolation", {"nearest_below", "nearest", "linear"})),
          static_cast<Mapping>(choice(node, "mapping", {"from_origin", "half_pixel", "align_corners"}))};
}

bool accepts_resize(const kit::Node& node) {
  method_of(node);
  return takes_images(node);
}

Tensor lower_resize(Builder& builder, const kit::Node& node) {
  const auto [interpolation, mapping] = method_of(node);
  Resize resize{{}, {}, interpolation == Interpolation::nearest ? 0.5F : 0, interpolation == Interpolation::linear};
  const kit::Attributes attributes(node);
  const bool uses_scales = node.operand_count > 2 && mapping != Mapping::align_corners &&
                           !std::ranges::equal(kit::shape(*node.operands[0]), kit::shape(*node.results[0]));
  for (size_t a = 0; a < spatial_rank(node); ++a) {
    const int64_t input = node.operands[0]->shape[a + 2];
    const int64_t output = node.results[0]->shape[a + 2];
    Resize::Axis& axis = resize.axes[max_spatial_axes - spatial_rank(node) + a];
    axis.length = static_cast<int>(input);
    if (output == 1 && !attributes.flag("centres_lone_output")) continue;
    const float scale = uses_scales ? static_cast<const float*>(node.operands[2]->data)[a] : 0;
    const int64_t from = mapping == Mapping::align_corners ? input - 1 : input;
    const int64_t to = mapping == Mapping::align_corners ? std::max<int64_t>(output - 1, 1) : output;
    axis.shift = mapping == Mapping::half_pixel ? 0.5F : 0;
    axis.ratio = scale > 0 ? 1 / scale : static_cast<float>(from) / static_cast<float>(to);
    if (resize.is_linear) continue;
    if (scale <= 0) {
      axis.step = 2 * from;
      axis.first =
          (mapping == Mapping::half_pixel ? from - to : 0) + (interpolation == Interpolation::nearest ? to : 0);
      axis.denominator = 2 * to;
    } else if (attributes.flag("divides_by_scale")) {
      axis.ratio = 1;
      axis.divisor = scale;
    }
  }
  return windowed(builder, node, "resize", Pointwise<Resize>{resize});
}

}  // namespace

void add_window_ops(Ops& ops) {
  ops["max_pool"] = ops["average_pool"] = {lower_pool,
                                           {"strides", "dilations", "pads_before", "pads_after", "padding", "kernel",
                                            "counts_padding", "symmetric", "keeps_short"},
                                           takes_images};
  ops["adaptive_max_pool"] = ops["adaptive_average_pool"] = {lower_pool, {"output"}, takes_images};
  ops["resize"] = {
      lower_resize, {"interpolation", "mapping", "centres_lone_output", "divides_by_scale"}, accepts_resize};
}

}  // namespace sampan::cuda
