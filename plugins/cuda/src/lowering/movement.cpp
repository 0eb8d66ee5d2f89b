// Ops that move or pick elements. Most only make a view, or tell a pending step where to write.
#include "lowering/ops.h"

namespace sampan::cuda {
namespace {

View add_result(Builder& builder, const kit::Node& node, const Axes& order) {
  return builder.add_scratch(element_of(*node.results[0]), kit::shape(*node.results[0]), order);
}

Tensor lower_reshape(Builder& builder, const kit::Node& node) {
  return builder.reshape(builder.take(*node.operands[0]), kit::shape(*node.results[0]));
}

Tensor lower_transpose(Builder& builder, const kit::Node& node) {
  Tensor x = builder.take(*node.operands[0]);
  x.view = x.view.permuted(kit::Attributes(node).axes("order"));
  return x;
}

Tensor lower_expand(Builder& builder, const kit::Node& node) {
  return {builder.read(*node.operands[0]).broadcast_to(kit::shape(*node.results[0]))};
}

/// The part of `x` that a slice selects or replaces.
View selected(View x, const kit::Node& node) {
  kit::Attributes derived = kit::Attributes::derived(node);
  const Sizes starts = derived.integers("starts");
  const Sizes counts = derived.integers("counts");
  const Sizes steps = derived.integers("steps");
  for (size_t axis = 0; axis < x.rank(); ++axis) x = x.sliced(axis, starts[axis], counts[axis], steps[axis]);
  return x;
}

Tensor lower_slice(Builder& builder, const kit::Node& node) {
  return {selected(builder.read(*node.operands[0]), node)};
}

Tensor lower_replace_slice(Builder& builder, const kit::Node& node) {
  Tensor x = builder.take(*node.operands[0]);
  const View whole = add_result(builder, node, x.view.memory_order());
  builder.place(std::move(x), whole);
  const View part = selected(whole, node);
  const View update = builder.read(*node.operands[4]);
  kit::decline_unless(update.rank() <= part.rank(), "an update has more axes than its place");
  if (part.count() > 0) builder.place({update.broadcast_to(part.shape)}, part);
  return {whole};
}

Tensor lower_concat(Builder& builder, const kit::Node& node) {
  const int64_t axis = kit::Attributes(node).integer("axis");
  std::vector<Tensor> parts;
  for (const kit::Value* operand : kit::operands(node)) parts.push_back(builder.take(*operand));
  const Tensor& largest = *std::ranges::max_element(parts, {}, [](const Tensor& part) { return part.view.count(); });
  const View whole = add_result(builder, node, largest.view.memory_order());
  int64_t start = 0;
  for (Tensor& part : parts) {
    const int64_t length = part.view.shape[axis];
    if (length > 0) builder.place(std::move(part), whole.sliced(axis, start, length));
    start += length;
  }
  return {whole};
}

/// Nothing for a constant one.
std::optional<Border> border_of(const kit::Node& node) {
  const size_t index = choice(node, "border", {"reflect", "edge", "wrap", "constant"});
  return index < 3 ? std::optional(static_cast<Border>(index)) : std::nullopt;
}

Tensor lower_pad(Builder& builder, const kit::Node& node) {
  Sizes before = kit::integers(*node.operands[1]);
  const Sizes after = kit::integers(*node.operands[2]);
  Tensor x = builder.take(*node.operands[0]);
  const Axes order = x.view.memory_order();
  const View out = add_result(builder, node, order);
  View inside = out;
  for (size_t axis = 0; axis < out.rank(); ++axis) {
    const int64_t first = std::max<int64_t>(-before[axis], 0);
    const int64_t kept = std::max<int64_t>(x.view.shape[axis] - first + std::min<int64_t>(after[axis], 0), 0);
    if (kept < x.view.shape[axis]) x = {builder.settle(std::move(x)).sliced(axis, first, kept)};
    before[axis] += first;
    inside = inside.sliced(axis, before[axis], kept);
  }

  const std::optional<Border> border = border_of(node);
  if (!border) {
    builder.place({builder.read(*node.operands[3]).broadcast_to(out.shape)}, out);
    if (inside.count() > 0) builder.place(std::move(x), inside);
    return {out};
  }
  Surround surround{{}, *border, {}, {1, 1, 1, 1, 1, 1}};
  for (size_t i = 0; i < order.size(); ++i) {
    surround.before[max_axes - order.size() + i] = static_cast<int>(before[order[i]]);
    surround.lengths[max_axes - order.size() + i] = static_cast<int>(inside.shape[order[i]]);
  }
  const View source = builder.settle(std::move(x)).permuted(order);
  Tensor result = builder.promise({"pad", Pointwise<Surround>{surround}, {source}}, out.permuted(order));
  result.view = out;
  return result;
}

/// `x` and `indices` are indexed by the result's position, and `whole` is x with its indexed axis.
Tensor gathered(Builder& builder, const kit::Node& node, const View& whole, View x, View indices, bool from_end) {
  const int64_t axis = kit::Attributes(node).integer("axis");
  const auto step = static_cast<int>(whole.strides[axis]);
  const auto length = static_cast<int>(whole.shape[axis]);
  const Kernel kernel = takes_reals(node) ? Kernel(Pointwise<Gather<float>>{{{}, {}, step, length, from_end}})
                                          : Pointwise<Gather<int64_t>>{{{}, {}, step, length, from_end}};
  const View out = add_result(builder, node, row_major(x.rank()));
  Tensor result = builder.promise({"gather", kernel, {std::move(x), std::move(indices)}}, out, takes_reals(node));
  result.pending->can_fault = true;
  return result;
}

Tensor lower_gather(Builder& builder, const kit::Node& node) {
  kit::Attributes attributes(node);
  const int64_t axis = attributes.integer("axis");
  const View whole = builder.read(*node.operands[0]);
  View indices = builder.read(*node.operands[1]);
  Axes others = row_major(whole.rank());
  others.erase(others.begin() + axis);
  View x = whole.permuted(others);
  for (size_t i = 0; i < indices.rank(); ++i) x = x.widened(axis + i, indices.shape[i]);
  for (size_t i = axis + 1; i < whole.rank(); ++i) indices = indices.widened(indices.rank());
  return gathered(builder, node, whole, x, indices.broadcast_to(x.shape), attributes.flag("from_end"));
}

Tensor lower_gather_elements(Builder& builder, const kit::Node& node) {
  const View whole = builder.read(*node.operands[0]);
  const View indices = builder.read(*node.operands[1]);
  View x = whole;
  x.shape = indices.shape;
  x.strides[kit::Attributes(node).integer("axis")] = 0;
  return gathered(builder, node, whole, x, indices, true);
}

Tensor lower_arange(Builder& builder, const kit::Node& node) {
  Tensor result = builder.promise({"arange", Pointwise<Count>{}, {}}, add_result(builder, node, {0}), false);
  builder.include(result, Function::multiply, builder.read(*node.operands[2]));
  builder.include(result, Function::add, builder.read(*node.operands[0]));
  return result;
}

}  // namespace

void add_movement_ops(Ops& ops) {
  ops["reshape"] = {lower_reshape, {"zero_copies"}};
  ops["transpose"] = {lower_transpose, {"order"}};
  ops["expand"] = {lower_expand};
  ops["slice"] = {lower_slice, {"axes"}};
  ops["replace_slice"] = {lower_replace_slice, {"axes"}};
  ops["concat"] = {lower_concat, {"axis"}};
  ops["pad"] = {lower_pad, {"border"}, [](const kit::Node& node) { return !border_of(node) || takes_reals(node); }};
  ops["gather"] = {lower_gather, {"axis", "from_end"}};
  ops["gather_elements"] = {lower_gather_elements, {"axis"}};
  ops["arange"] = {lower_arange, {}, [](const kit::Node& node) { return !takes_reals(node); }};
}

}  // namespace sampan::cuda
