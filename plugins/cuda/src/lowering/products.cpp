// Products and convolutions, all as our own kernels. Those that a library does better are handed over afterwards.
#include "lowering/delegation.h"
#include "lowering/ops.h"

namespace sampan::cuda {
namespace {

/// With no more rows or columns than these, most of a tile would be idle.
constexpr int64_t few_rows = 8;
constexpr int64_t few_columns = lanes;
/// What keeps a large card busy. They are the same on every card, and so is the order of the sums.
constexpr int64_t enough_threads = 1 << 16;
constexpr int enough_tiles = 256;

template <class Tiles>
Tiles tiles_for(const Factors& factors, const Sizes& matrices, const Sizes& lines, int64_t columns) {
  return {factors, space_of(matrices), space_of(lines), Divisor(blocks_for(product(lines), Tiles::rows)),
          Divisor(blocks_for(columns, Tiles::columns))};
}

/// The views have the six axes that Factors describes.
Tensor multiplied(Builder& builder, Factors factors, const View& x, const View& y, const View& out) {
  factors.channels = Divisor(x.shape.back());
  factors.taps_across = Divisor(factors.across.taps);
  factors.depth = static_cast<int>(y.shape.back());
  const int64_t columns = out.shape.back();
  Sizes matrices(max_axes, 1);
  Sizes lines(max_axes, 1);
  for (int axis = 0; axis < last_axis; ++axis) (changes_along(y, axis) ? matrices : lines)[axis] = out.shape[axis];

  Step step{"tiled product", tiles_for<TallTiles>(factors, matrices, lines, columns), {x, y}};
  if (product(lines) <= few_rows || columns <= few_columns) {
    const int64_t packs = out.count() / columns * blocks_for(columns, lanes);
    const int bits = group_bits(std::min<int64_t>(blocks_for(factors.depth, lanes), enough_threads / packs));
    step = {"thin product", Grouped<Dot>{{factors}, {bits, y.strides.back() != 1}}, {x, y}};
  } else if (std::get<TallTiles>(step.kernel).blocks() < enough_tiles && factors.depth > 32) {
    step = {"split product", tiles_for<DeepTiles>(factors, matrices, lines, columns), {x, y}};
  }
  step.flops = 2 * static_cast<double>(out.count()) * factors.depth;
  return builder.promise(std::move(step), out);
}

View with_all_axes(View view) {
  while (view.rank() < max_axes) view = view.widened(0);
  return view;
}

Tensor lower_matmul(Builder& builder, const kit::Node& node) {
  kit::Attributes attributes(node);
  const kit::Value& value = *node.results[0];
  const View out = builder.add_scratch(element_of(value), kit::shape(value), row_major(value.rank));
  const View results = with_all_axes(out);

  // Both operands get their terms last, and constants are packed that way.
  const auto factor = [&](const kit::Value& operand, bool has_terms_last) {
    Tensor tensor = builder.take(operand);
    Axes order = row_major(operand.rank);
    if (!has_terms_last) std::swap(order[operand.rank - 2], order.back());
    tensor.view = tensor.view.permuted(order);
    const double flops = 2.0 * static_cast<double>(out.count()) * static_cast<double>(tensor.view.shape.back());
    const View view = builder.is_known(tensor.view) ? builder.arrange(std::move(tensor), row_major(operand.rank))
                                                    : builder.settle(std::move(tensor));
    Sizes shape = results.shape;
    std::copy(view.shape.end() - 2, view.shape.end(), shape.end() - 2);
    return builder.as_factor(view, flops >= least_library_flops).broadcast_to(shape);
  };
  const View x = factor(*node.operands[0], !attributes.flag("transpose_x"));
  const View y = factor(*node.operands[1], attributes.flag("transpose_y"));

  Factors factors{};
  factors.down.length = static_cast<int>(x.shape[height_axis]);
  factors.across.length = static_cast<int>(x.shape[width_axis]);
  Tensor result = multiplied(builder, factors, x, y, results);
  result.view = out;
  if (const auto alpha = static_cast<float>(attributes.real("alpha", 1)); alpha != 1)
    result.pending->stages.push_back({{Function::multiply, false, Element::float32, alpha}});
  return result;
}

/// What both kinds of convolution start from. One spatial axis is treated as an image of one row.
struct Layer {
  Layer(Builder& builder, const kit::Node& node)
      : groups(kit::Attributes(node).integer("groups")), weights(builder.take(*node.operands[1])) {
    const kit::Value& value = *node.results[0];
    const auto as_image = [&](const View& view) { return value.rank == 3 ? view.widened(2) : view; };
    weights.view = as_image(weights.view);
    if (value.rank == 4) down = slide_of(node, 0, weights.view.shape[2]);
    across = slide_of(node, value.rank - 3, weights.view.shape[3]);

    // A picture's few planes are read where they lie.
    Tensor input = builder.take(*node.operands[0]);
    const bool stays = input.view.shape[1] <= lanes || input.view.strides[1] == 1;
    const View images =
        stays ? builder.settle(std::move(input)) : builder.arrange(std::move(input), channels_last(value.rank));
    x = as_image(builder.as_factor(images)).permuted(channels_last(4));
    result = builder.add_scratch(element_of(value), kit::shape(value), channels_last(value.rank));
    out = as_image(result).permuted(channels_last(4));
  }

  /// (image, height, width, channel) as (unused, group, image, height, width, channel).
  View in_groups(const View& images) const {
    const Sizes& n = images.shape;
    return images.reshaped({n[0], n[1], n[2], groups, n[3] / groups})->permuted({3, 0, 1, 2, 4}).widened(0);
  }

  /// `packed` is dense and has a row of terms for each channel of the result.
  Tensor convolved(Builder& builder, const Factors& factors, const View& packed) const {
    const int64_t filters = out.shape[3];
    const View y = *builder.as_factor(packed).reshaped({1, groups, 1, 1, filters / groups, packed.count() / filters});
    return multiplied(builder, factors, in_groups(x), y, in_groups(out));
  }

  Tensor with_bias(Builder& builder, const kit::Node& node, Tensor tensor) const {
    tensor.view = result;
    if (node.operand_count < 3) return tensor;
    View bias = builder.read(*node.operands[2]);
    while (bias.rank() + 1 < result.rank()) bias = bias.widened(1);
    builder.include(tensor, Function::add, bias);
    return tensor;
  }

  int64_t groups;
  Tensor weights;
  Slide down, across;
  View x, out;  ///< (image, height, width, channel)
  View result;  ///< `out` as the graph sees it
};

Tensor lower_conv(Builder& builder, const kit::Node& node) {
  Layer layer(builder, node);
  if (layer.groups == 1 || layer.groups != layer.x.shape[3] || layer.groups != layer.out.shape[3]) {
    const View packed = builder.arrange(std::move(layer.weights), channels_last(4)).permuted(channels_last(4));
    return layer.with_bias(builder, node, layer.convolved(builder, {{}, {}, layer.down, layer.across}, packed));
  }
  const View weights = builder.arrange(std::move(layer.weights), {1, 2, 3, 0}).permuted({2, 3, 0});
  Step step{"depthwise", Pointwise<Depthwise>{{{}, {}, layer.down, layer.across}}, {layer.x.widened(1), weights}};
  step.flops = 2 * static_cast<double>(layer.out.count()) * layer.down.taps * layer.across.taps;
  return layer.with_bias(builder, node, builder.promise(std::move(step), layer.out.widened(1)));
}

/// Whether each input pixel fills a block of the result by itself.
bool tiles_exactly(const Slide& slide, int64_t output) {
  return slide.taps == slide.stride && slide.dilation == 1 && slide.before == 0 &&
         output == int64_t{slide.length} * slide.taps;
}

Tensor lower_conv_transpose(Builder& builder, const kit::Node& node) {
  Layer layer(builder, node);
  const Slide down = layer.down;
  const Slide across = layer.across;
  const Sizes in = layer.x.shape;
  const int64_t filters = layer.out.shape[3];
  Factors factors{};
  if (layer.groups == 1 && tiles_exactly(down, layer.out.shape[1]) && tiles_exactly(across, layer.out.shape[2])) {
    // A plain product for each tap, whose results are dealt out by their strides.
    const View y = builder.as_factor(builder.arrange(std::move(layer.weights), {2, 3, 1, 0})).permuted({2, 3, 1, 0});
    const View out =
        layer.out.reshaped({in[0], in[1], down.taps, in[2], across.taps, filters})->permuted({2, 4, 0, 1, 3, 5});
    factors.down.length = down.length;
    factors.across.length = across.length;
    const View x = layer.x.widened(0, across.taps).widened(0, down.taps);
    return layer.with_bias(builder, node, multiplied(builder, factors, x, y.widened(2).widened(2), out));
  }
  factors.down = {down.taps, 1, -down.dilation, -down.before, down.length};
  factors.across = {across.taps, 1, -across.dilation, -across.before, across.length};
  factors.spacing_down = Divisor(down.stride);
  factors.spacing_across = Divisor(across.stride);
  const Axes order{0, 2, 3, 4, 1};
  const Sizes by_group{layer.groups, in[3] / layer.groups, filters / layer.groups, down.taps, across.taps};
  const View packed = builder.arrange(builder.reshape(std::move(layer.weights), by_group), order).permuted(order);
  return layer.with_bias(builder, node, layer.convolved(builder, factors, packed));
}

bool accepts_convolution(const kit::Node& node) {
  kit::decline_unless(node.operands[0]->rank <= 4, "the device has no convolution over three or more axes");
  return takes_reals(node) && node.operands[0]->rank >= 3;
}

}  // namespace

void add_product_ops(Ops& ops) {
  ops["matmul"] = {lower_matmul, {"transpose_x", "transpose_y", "alpha", "result"}, takes_reals};
  ops["conv"] = {
      lower_conv, {"strides", "dilations", "pads_before", "pads_after", "padding", "groups"}, accepts_convolution};
  Op& transposed = ops["conv_transpose"] = ops["conv"];
  transposed.lower = lower_conv_transpose;
  transposed.attributes.emplace_back("extra");
}

}  // namespace sampan::cuda
