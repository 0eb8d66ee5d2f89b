#include "lowering/builder.h"

#include <utility>

namespace sampan::cuda {
namespace {

size_t position_in(std::span<const kit::Value* const> values, const kit::Value& value) {
  return std::ranges::find(values, &value) - values.begin();
}

Element widest(bool is_real) { return is_real ? Element::float32 : Element::int64; }

}  // namespace

Builder::Builder(const kit::Graph& graph, Element product_element)
    : graph_(graph), product_element_(product_element), tensors_(graph.value_count) {
  for (const kit::Value& value : kit::values(graph)) {
    const Sizes shape = kit::shape(value);
    double count = 1;
    for (const int64_t size : shape) count *= static_cast<double>(std::max<int64_t>(size, 1));
    kit::decline_unless(count <= max_elements, "a tensor has about 2^31 elements or more");
    if (value.kind == SAMPAN_VALUE_RESULT) continue;
    const View view = tensors_[value.index].view = View::dense(plan_.buffers.size(), shape, row_major(value.rank));
    plan_.buffers.push_back(
        value.kind == SAMPAN_VALUE_INPUT
            ? Buffer{Buffer::Home::input, element_of(value), view.count(), position_in(kit::inputs(graph), value)}
            : Buffer{Buffer::Home::known, element_of(value), view.count(), value.index, view});
  }
}

void Builder::add(const kit::Node& node, Tensor (*lower)(Builder&, const kit::Node&)) {
  const kit::Value& value = *node.results[0];
  Tensor& tensor = tensors_[value.index];
  node_ = node.index;
  if (kit::count(value) == 0) {
    // What its operands still owe may be a fault, such as an index out of range.
    for (const kit::Value* operand : kit::operands(node)) read(*operand);
    tensor = {add_scratch(element_of(value), kit::shape(value), row_major(value.rank))};
    return;
  }
  kit::decline_unless(kit::count(*node.operands[0]) > 0 || kit::op(node) == "concat",
                      "an op makes something of nothing");
  tensor = lower(*this, node);
  if (!value.is_output) return;
  const View output = View::dense(plan_.buffers.size(), kit::shape(value), row_major(value.rank));
  plan_.buffers.push_back(
      {Buffer::Home::output, element_of(value), output.count(), position_in(kit::outputs(graph_), value)});
  place(std::exchange(tensor, {output}), output);
}

Plan Builder::finish() && {
  for (Buffer& buffer : plan_.buffers) {
    if (buffer.feeds_product && buffer.element == Element::float32) buffer.element = product_element_;
  }
  return std::move(plan_);
}

Tensor Builder::take(const kit::Value& value) {
  Tensor& held = tensors_[value.index];
  Tensor tensor = std::exchange(held, {held.view});
  return kit::sole_reader(value) != nullptr ? std::move(tensor) : Tensor{settle(std::move(tensor))};
}

View Builder::settle(Tensor tensor) {
  if (tensor.pending) emit(std::move(*tensor.pending));
  return std::move(tensor.view);
}

void Builder::place(Tensor tensor, const View& target) {
  if (tensor.pending) {
    if (std::optional<View> out = rearranged(target, tensor.view, tensor.pending->out)) {
      tensor.pending->out = std::move(*out);
      return emit(std::move(*tensor.pending));
    }
  }
  Step step = copy_step(settle(std::move(tensor)), is_real(element(target)));
  step.out = target;
  step.node = node_;
  emit(std::move(step));
}

View Builder::arrange(Tensor tensor, const Axes& order) {
  const Buffer buffer = plan_.buffers[tensor.view.buffer];
  const View source = tensor.view.permuted(order);
  // A packed buffer goes straight to its kernel, so a known one here still lies as its value does.
  if (buffer.home == Buffer::Home::known) {
    plan_.buffers.push_back({Buffer::Home::known, buffer.element, source.count(), buffer.slot, source});
    return View::dense(plan_.buffers.size() - 1, tensor.view.shape, order);
  }
  if (source.is_row_major()) return settle(std::move(tensor));
  View target = add_scratch(buffer.element, tensor.view.shape, order);
  place(std::move(tensor), target);
  return target;
}

Tensor Builder::reshape(Tensor tensor, const Sizes& shape) {
  if (std::optional<View> view = tensor.view.reshaped(shape)) {
    tensor.view = std::move(*view);
    return tensor;
  }
  const View target = add_scratch(element(tensor.view), tensor.view.shape, row_major(tensor.view.rank()));
  place(std::move(tensor), target);
  return {*target.reshaped(shape)};
}

View Builder::as_factor(View view, bool insists) {
  if (product_element_ == Element::float32 || element(view) != Element::float32) return view;
  const Buffer::Home home = plan_.buffers[view.buffer].home;
  if (home == Buffer::Home::input || home == Buffer::Home::output) {
    if (!insists) return view;
    view = settle(copy(view, true));
  }
  plan_.buffers[view.buffer].feeds_product = true;
  return view;
}

View Builder::add_table(std::span<const std::byte> bytes) {
  plan_.buffers.push_back({Buffer::Home::table, Element::uint8, std::ssize(bytes), plan_.tables.size()});
  plan_.tables.emplace_back(bytes.begin(), bytes.end());
  return View::dense(plan_.buffers.size() - 1, {std::ssize(bytes)}, {0});
}

Tensor Builder::promise(Step step, View out, bool is_real) const {
  step.out = out;
  step.node = node_;
  const bool is_rounded = element(out) == widest(is_real);
  return {std::move(out), std::move(step), is_real, is_rounded};
}

Tensor Builder::copy(const View& x, bool as_reals) {
  const View out = add_scratch(element(x), x.shape, x.memory_order());
  Tensor tensor = promise(copy_step(x, as_reals), out, as_reals);
  tensor.is_rounded = true;
  return tensor;
}

bool Builder::extend(Tensor& tensor, Stage stage) {
  if (!tensor.pending || tensor.pending->stages.size() + (tensor.is_rounded ? 1 : 2) > max_links) return false;
  for (std::optional<View>* view : {&stage.other, &stage.condition}) {
    if (!*view) continue;
    *view = rearranged(**view, tensor.view, tensor.pending->out);
    if (!*view) return false;
  }
  Element& stored = plan_.buffers[tensor.view.buffer].element;
  if (!std::exchange(tensor.is_rounded, true)) tensor.pending->stages.push_back({{Function::identity, false, stored}});
  stored = stage.link.result;
  tensor.pending->stages.push_back(std::move(stage));
  return true;
}

void Builder::include(Tensor& tensor, Function function, const View& other) {
  const View view = rearranged(other.broadcast_to(tensor.view.shape), tensor.view, tensor.pending->out).value();
  tensor.pending->stages.push_back({{function, false, widest(tensor.is_real)}, view});
}

void Builder::emit(Step step) {
  if (is_copy(step)) simplify(step.views());
  plan_.steps.push_back(std::move(step));
}

}  // namespace sampan::cuda
