#include "lowering/ops.h"

namespace sampan::cuda {
namespace {

const Ops& all_ops() {
  static const Ops table = [] {
    Ops ops;
    for (const auto add : {add_elementwise_ops, add_movement_ops, add_product_ops, add_reduction_ops, add_window_ops})
      add(ops);
    return ops;
  }();
  return table;
}

}  // namespace

bool is_supported(const kit::Node& node, kit::Attributes& attributes) {
  const auto found = all_ops().find(kit::op(node));
  if (found == all_ops().end()) return false;
  for (const auto values : {kit::operands(node), kit::results(node)}) {
    for (const kit::Value* value : values) {
      kit::decline_unless(value->type != SAMPAN_ELEMENT_FLOAT64, "the device has no kernels for float64");
      kit::decline_unless(value->rank <= max_axes, "the device's tensors have at most 6 axes");
    }
  }
  const Op& op = found->second;
  for (const std::string_view name : op.attributes) attributes.accept({name});
  return op.accepts == nullptr || op.accepts(node);
}

Plan lower(const kit::Graph& graph, Element product_element) {
  Builder builder(graph, product_element);
  for (const kit::Node& node : kit::nodes(graph)) builder.add(node, all_ops().at(kit::op(node)).lower);
  return std::move(builder).finish();
}

bool takes_reals(const kit::Node& node) { return is_real(element_of(*node.operands[0])); }

size_t choice(const kit::Node& node, std::string_view attribute, std::initializer_list<std::string_view> choices) {
  const std::string_view value = kit::Attributes(node).text(attribute);
  const auto* found = std::ranges::find(choices, value);
  if (found == choices.end())
    throw kit::Declined("the device knows no " + std::string(attribute) + " " + std::string(value));
  return found - choices.begin();
}

int group_bits(int64_t items, int max_bits) {
  int bits = 0;
  while (bits < max_bits && (1 << bits) < items) ++bits;
  return bits;
}

Slide slide_of(const kit::Node& node, size_t axis, int64_t taps) {
  kit::Attributes attributes(node);
  const int64_t stride = attributes.integers("strides")[axis];
  const int64_t dilation = attributes.integers("dilations")[axis];
  const int64_t before = kit::Attributes::derived(node).integers("pads_before")[axis];
  constexpr int64_t limit = 1 << 22;
  kit::decline_unless(std::max({stride, taps, before}) <= limit && taps * dilation <= limit, "a window is too large");
  return {static_cast<int>(taps), static_cast<int>(stride), static_cast<int>(dilation), static_cast<int>(before),
          static_cast<int>(node.operands[0]->shape[axis + 2])};
}

}  // namespace sampan::cuda
