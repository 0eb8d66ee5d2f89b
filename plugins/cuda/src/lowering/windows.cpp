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

Tensor windowed(Builder& builder, const kit::Node& node, const char* name, const Kernel& kernel,
                std::vector<View> reads = {}) {
  const kit::Value& value = *node.results[0];
  const View x = builder.read(*node.operands[0]);
  const View out = builder.add_scratch(element_of(value), kit::shape(value), channels_last(value.rank));
  reads.insert(reads.begin(), as_volume(x));
  Tensor result = builder.promise({name, kernel, std::move(reads)}, as_volume(out));
  result.view = out;
  return result;
}

Tensor lower_pool(Builder& builder, const kit::Node& node) {
  kit::Attributes attributes(node);
  Pool pool{{}, {}, kit::is_max_pool(node), attributes.flag("counts_padding")};
  for (size_t a = 0; a < spatial_rank(node); ++a) {
    Pool::Axis& axis = pool.axes[max_spatial_axes - spatial_rank(node) + a];
    if (attributes.has("output")) {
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

Tensor lower_resize(Builder& builder, const kit::Node& node) {
  kit::Attributes derived = kit::Attributes::derived(node);
  Resize resize{};
  std::vector<Resize::Tap> table{{}};  // the first serves the axes that the image lacks
  for (size_t a = 0; a < spatial_rank(node); ++a) {
    resize.first[max_spatial_axes - spatial_rank(node) + a] = static_cast<int>(table.size());
    const Sizes below = derived.integers("below" + std::to_string(a));
    const Sizes above = derived.integers("above" + std::to_string(a));
    const std::vector<double> weights = derived.reals("weights" + std::to_string(a));
    for (size_t i = 0; i < weights.size(); ++i)
      table.push_back({static_cast<int>(below[i]), static_cast<int>(above[i]), static_cast<float>(weights[i])});
  }
  return windowed(builder, node, "resize", Pointwise<Resize>{resize},
                  {builder.add_table(std::as_bytes(std::span(table)))});
}

}  // namespace

void add_window_ops(Ops& ops) {
  ops["max_pool"] = ops["average_pool"] = {lower_pool,
                                           {"strides", "dilations", "pads_before", "pads_after", "padding", "kernel",
                                            "counts_padding", "symmetric", "keeps_short"},
                                           takes_images};
  ops["adaptive_max_pool"] = ops["adaptive_average_pool"] = {lower_pool, {"output"}, takes_images};
  ops["resize"] = {lower_resize, {"interpolation", "mapping", "centres_lone_output", "divides_by_scale"}, takes_images};
}

}  // namespace sampan::cuda
