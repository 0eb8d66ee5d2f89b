#include "formats/onnx/frame.h"

#include <algorithm>
#include <unordered_set>

#include "formats/blame.h"
#include "formats/onnx/call.h"
#include "formats/onnx/node_order.h"
#include "formats/onnx/tensors.h"
#include "graph/insertion.h"

namespace sampan::formats::onnx {
namespace {

using ir::Value;

constexpr int64_t oldest_opset = 7;
constexpr int64_t newest_opset = 29;
constexpr int max_depth = 64;
constexpr size_t max_inner_nodes = 200'000;

}  // namespace

std::vector<const ValueInfoProto*> open_inputs(const GraphProto& graph) {
  std::unordered_set<std::string_view> initialized;
  for (const TensorProto& initializer : graph.initializers) initialized.insert(initializer.name);
  std::vector<const ValueInfoProto*> inputs;
  for (const ValueInfoProto& input : graph.inputs) {
    if (!initialized.contains(input.name)) inputs.push_back(&input);
  }
  return inputs;
}

Frame::Frame(Source& source, ir::Scope& scope, std::optional<int64_t> opset, int depth)
    : source_(source), scope_(scope), opset_(opset), depth_(depth) {
  require(depth <= max_depth, "functions and graphs are nested more than ", max_depth, " deep");
  if (opset && (*opset < oldest_opset || *opset > newest_opset)) {
    fail<UnsupportedError>("opset ", *opset, " is not supported, only ", oldest_opset, " to ", newest_opset);
  }
}

int64_t Frame::opset() const {
  if (!opset_) fail("the file names no opset; it is cut short or damaged");
  return *opset_;
}

Tensor Frame::load(const TensorProto& stored) const { return to_tensor(stored, source_.path); }

const AttributeProto* Frame::resolve(const AttributeProto& attribute) const {
  if (attribute.reference.empty()) return &attribute;
  if (outer_ != nullptr) return outer_->resolve(attribute);
  const auto found = attributes_.find(attribute.reference);
  if (found == attributes_.end()) fail("refers to the unknown attribute ", quote(attribute.reference));
  return found->second;
}

void Frame::define(const std::string& name, Binding binding) {
  if (!name.empty() && !names_.emplace(name, std::move(binding)).second) fail(quote(name), " is written twice");
}

Held Frame::held_by(const std::string& name) {
  if (name.empty()) return {};
  const auto found = names_.find(name);
  if (found == names_.end() && outer_ != nullptr) {
    Held held = outer_->held_by(name);
    if (held.value) held.value = scope_.local(held.value);
    return held;
  }
  if (found == names_.end()) fail(quote(name), " is read before anything writes it");
  Binding& binding = found->second;
  if (binding.held.value || binding.held.sequence) return binding.held;
  if (binding.left_out_by != nullptr) {
    fail<UnsupportedError>("the side output ", quote(name), " of ", quote(binding.left_out_by->type),
                           " is not supported");
  }
  if (const TensorProto* stored = binding.initializer) {
    const Levels* levels = find_levels(stored->element_type);
    const auto read = [&] { return levels != nullptr ? to_tensor(*stored, *levels, source_.path) : load(*stored); };
    binding.held = {blaming("initializer " + quote(name), [&] { return graph().constant(read()); }), levels};
  }
  return binding.held;
}

Value Frame::value_of(const std::string& name) {
  const Held held = held_by(name);
  if (held.sequence) fail<UnsupportedError>(quote(name), " is a sequence, which is not supported here");
  if (held.levels != nullptr)
    fail<UnsupportedError>(quote(name), ": the element type ", held.levels->name, " is not supported here");
  return held.value;
}

std::vector<Value> Frame::values_of(const std::vector<std::string>& names) {
  std::vector<Value> values;
  values.reserve(names.size());
  for (const std::string& name : names) values.push_back(value_of(name));
  return values;
}

bool Frame::is_only_first_input_of(const std::string& name, std::string_view type) const {
  const auto reads_otherwise = [&](const NodeProto& node) {
    const bool is_first = node.type == type && !node.inputs.empty() && node.inputs[0] == name;
    return std::ranges::count(names_read_by(node), name) > (is_first ? 1 : 0);
  };
  return std::ranges::count(body_->outputs, name, &ValueInfoProto::name) == 0 &&
         std::ranges::none_of(body_->nodes, reads_otherwise);
}

std::vector<Value> Frame::run(const GraphProto& body, const std::vector<Value>& inputs) {
  body_ = &body;
  const std::vector<const ValueInfoProto*> declared = open_inputs(body);
  require(declared.size() == inputs.size(), "a graph with ", declared.size(), " inputs is given ", inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) define(declared[i]->name, {.held = {inputs[i]}});
  for (const TensorProto& initializer : body.initializers) define(initializer.name, {.initializer = &initializer});
  for (const NodeProto& node : body.nodes) add_node(node);
  std::vector<Value> outputs;
  for (const ValueInfoProto& output : body.outputs) {
    outputs.push_back(value_of(output.name));
    if (!outputs.back()) fail("the output ", quote(output.name), " has no value");
  }
  return outputs;
}

std::vector<Value> Frame::run_inner(ir::Scope& scope, const GraphProto& body, const std::vector<Value>& inputs) {
  Frame inner(source_, scope, opset_, depth_ + 1);
  inner.outer_ = this;
  return inner.run(body, inputs);
}

void Frame::add_node(const NodeProto& node) {
  require<UnsupportedError>(depth_ == 0 || ++source_.inner_nodes <= max_inner_nodes,
                            "the functions and bodies expand to more than ", max_inner_nodes, " nodes");
  const auto named = std::ranges::find_if_not(node.outputs, &std::string::empty);
  const ir::Origin origin{node.type, named == node.outputs.end() ? "" : *named};
  blaming(origin, [&] {
    Results results(std::vector<Value>{});
    if (const auto function = source_.model.functions.find(node.type); function != source_.model.functions.end()) {
      results = call_function(function->second, node);
    } else {
      const ir::Insertion insertion(graph(), origin);
      const OpMapping& mapping = *find_mapping(node.type);
      results = mapping.lower(Call(*this, mapping, node));
    }
    results.values.resize(node.outputs.size());
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const Held held = i == 0 ? Held{results.values[0], results.levels, results.sequence} : Held{results.values[i]};
      define(node.outputs[i], {.held = held, .left_out_by = &node});
    }
  });
}

std::vector<Value> Frame::call_function(const FunctionProto& function, const NodeProto& node) {
  Frame inner(source_, scope_, function.opset ? function.opset : opset_, depth_ + 1);
  for (const std::string& name : function.attributes) inner.attributes_[name] = nullptr;
  for (const AttributeProto& preset : function.default_attributes) inner.attributes_[preset.name] = &preset;
  for (const AttributeProto& given : node.attributes) {
    if (!inner.attributes_.contains(given.name)) fail("the function has no attribute ", quote(given.name));
    if (const AttributeProto* setting = resolve(given)) inner.attributes_[given.name] = setting;
  }
  std::vector<Value> arguments = values_of(node.inputs);
  arguments.resize(std::max(arguments.size(), function.body.inputs.size()));
  return inner.run(function.body, arguments);
}

}  // namespace sampan::formats::onnx
