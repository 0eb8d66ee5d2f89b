#include "planner.h"

#include "operators.h"

namespace sampan::onednn {
namespace {

View row_major_view(const Address& address, const Value& value) {
  return dense(address, type_of(value), kit::shape(value), row_major(value.rank));
}

}  // namespace

Type type_of(const Value& value) {
  switch (value.type) {
    case SAMPAN_ELEMENT_FLOAT32: return Type::f32;
    case SAMPAN_ELEMENT_BFLOAT16: return Type::bf16;
    case SAMPAN_ELEMENT_INT8: return Type::s8;
    case SAMPAN_ELEMENT_UINT8: return Type::u8;
    default: return Type::undef;  // a list of sizes, which no primitive reads
  }
}

Planner::Planner(const kit::Graph& graph, dnnl::engine engine, bool may_use_bfloat16, PackedWeights& packed)
    : graph_(graph),
      engine_(std::move(engine)),
      may_use_bfloat16_(may_use_bfloat16),
      packed_(packed),
      views_(graph.value_count),
      is_taken_in_(graph.node_count) {
  for (std::size_t i = 0; i < graph.input_count; ++i)
    define(*graph.inputs[i], row_major_view({Address::Kind::input, i}, *graph.inputs[i]));
  for (const Value& value : kit::values(graph)) {
    if (value.data == nullptr || type_of(value) == Type::undef) continue;
    View view = row_major_view({Address::Kind::fixed, 0, value.data}, value);
    if (value.kind == SAMPAN_VALUE_FOLDED) {  // the plan may outlive this graph
      const auto& own = plan_.held.emplace_back(std::make_shared<dnnl::memory>(view.layout(), engine_));
      std::copy_n(static_cast<const char*>(value.data), kit::byte_size(value),
                  static_cast<char*>(own->get_data_handle()));
      view.address.data = own->get_data_handle();
    }
    define(value, view);
  }
}

Plan Planner::plan() && {
  for (const Node& node : kit::nodes(graph_)) {
    node_ = node.index;
    if (!is_taken_in_[node.index]) plan_node(*this, node);
  }
  for (std::size_t i = 0; i < graph_.output_count; ++i) {
    const View& own = view(*graph_.outputs[i]);
    const View output = row_major_view({Address::Kind::output, i}, *graph_.outputs[i]);
    const bool is_in_place = own.address.kind == Address::Kind::output && own.address.index == i;
    node_ = graph_.outputs[i]->producer->index;
    if (!is_in_place) copy(own, output.layout(), output.address);
  }
  return std::move(plan_);
}

dnnl::primitive_attr Planner::attributes() const {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_fpmath_mode(may_use_bfloat16_ ? dnnl::fpmath_mode::bf16 : dnnl::fpmath_mode::strict);
  return attributes;
}

View Planner::place(const Value& value, const Axes& order) {
  View view = dense({Address::Kind::output}, type_of(value), kit::shape(value), order);
  if (value.is_output && view.is_dense(row_major(value.rank))) {
    view.address.index = std::ranges::find(kit::outputs(graph_), &value) - kit::outputs(graph_).begin();
  } else {
    view.address = scratch(kit::byte_size(value));
  }
  define(value, view);
  return view;
}

View Planner::arranged(const View& view, const Axes& order) {
  if (view.is_dense(order)) return view.restrided(view.shape, dense_strides(view.shape, order));
  View result = dense({}, view.type, view.shape, order);
  result.address = scratch(result.layout().get_size());
  copy(view, result.layout(), result.address);
  return result;
}

View Planner::reshaped(const View& view, const Integers& sizes) {
  return arranged(view, row_major(view.rank())).restrided(sizes, dense_strides(sizes, row_major(sizes.size())));
}

Argument Planner::packed(int role, const Value& value, const View& view, const Layout& layout) {
  if (view.layout() == layout) return argument(role, view);
  if (value.kind != SAMPAN_VALUE_CONSTANT) {
    const Address address = scratch(layout.get_size());
    copy(view, layout, address);
    return {role, layout, address};
  }
  // Two nodes that read one constant under the same sizes may still differ in its strides, as by a transpose.
  const auto key = std::pair(value.index, view.strides);
  std::shared_ptr<const dnnl::memory> found;
  for (auto [entry, end] = packed_.equal_range(key); entry != end;) {
    auto candidate = entry->second.lock();
    entry = candidate ? std::next(entry) : packed_.erase(entry);
    if (candidate && candidate->get_desc() == layout) found = std::move(candidate);
  }
  if (!found) {
    dnnl::memory from(view.layout(), engine_, const_cast<void*>(value.data));
    dnnl::memory to(layout, engine_);
    dnnl::stream stream(engine_);
    dnnl::reorder(from, to).execute(stream, from, to);
    stream.wait();
    found = std::make_shared<const dnnl::memory>(std::move(to));
    packed_.emplace(key, found);
  }
  plan_.held.push_back(found);
  return {role, layout, {Address::Kind::fixed, 0, found->get_data_handle()}};
}

Argument Planner::scalar(int role, float number) {
  const Layout layout({1}, Type::f32, Integers{1});
  void* data = plan_.held.emplace_back(std::make_shared<dnnl::memory>(layout, engine_))->get_data_handle();
  *static_cast<float*>(data) = number;
  return {role, layout, {Address::Kind::fixed, 0, data}};
}

void Planner::add(const dnnl::primitive_desc_base& description, std::vector<Argument> arguments,
                  const std::string& kernel, double flops) {
  const Layout pad = description.scratchpad_desc();
  if (pad.get_size() > 0) arguments.push_back({DNNL_ARG_SCRATCHPAD, pad, scratch(pad.get_size())});
  add({dnnl::primitive(description.get()), std::move(arguments), node_,
       kernel + " (" + description.impl_info_str() + ")", flops});
}

void Planner::add(Loop loop, const View& x, const View& out, const std::string& kernel) {
  add({std::move(loop), {argument(DNNL_ARG_SRC, x), argument(DNNL_ARG_DST, out)}, node_, kernel + " (own loop)", 0});
}

void Planner::add(Step step) {
  for (const Argument& each : step.arguments) {
    if (each.address.kind == Address::Kind::scratch) plan_.scratch[each.address.index].last = plan_.steps.size();
  }
  plan_.steps.push_back(std::move(step));
}

Address Planner::scratch(std::size_t bytes) {
  plan_.scratch.push_back({bytes, plan_.steps.size(), plan_.steps.size()});
  return {Address::Kind::scratch, plan_.scratch.size() - 1};
}

void Planner::copy(const View& from, const Layout& layout, const Address& to) {
  add(dnnl::reorder::primitive_desc(engine_, from.layout(), engine_, layout, attributes()),
      {argument(DNNL_ARG_SRC, from), {DNNL_ARG_DST, layout, to}}, "reorder");
}

}  // namespace sampan::onednn
