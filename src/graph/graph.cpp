#include "graph/graph.h"

#include <algorithm>
#include <utility>

#include "base/elements.h"
#include "graph/fold.h"

namespace sampan::ir {
namespace {

/// One op of a file may expand to many nodes, so the limit on its ops does not bound these.
constexpr size_t max_graph_nodes = 1 << 20;

}  // namespace

std::string to_string(const Origin& origin) {
  const std::string op_type = quote(origin.op_type);
  return text(op_type.substr(1, op_type.size() - 2), " ", quote(origin.name));
}

Tensor Value::tensor() const {
  const auto* constant = producer<Constant>();
  if (constant == nullptr) fail("needs a constant, but is given the result of ", node_->label());
  return constant->weights->tensor();
}

Tensor Value::unrounded_tensor() const {
  Tensor stored = tensor();
  if (stored.dtype() != DType::float16) return stored;
  const std::optional<Tensor>& unrounded = producer<Constant>()->unrounded;
  return unrounded ? *unrounded : converted(stored, DType::float32);
}

std::vector<Value> Node::results() const {
  std::vector<Value> values;
  for (size_t i = 0; i < results_.size(); ++i) values.push_back(result(i));
  return values;
}

std::string Node::label() const { return origin_ ? to_string(*origin_) : std::string(op_.name()); }

bool Node::is_unused() const {
  const auto unread = [](const Result& result) { return result.readers.empty() && result.output_count == 0; };
  return op_.as<Input>() == nullptr && std::all_of(results_.begin(), results_.end(), unread);
}

Graph& Graph::operator=(Graph&& other) noexcept {
  nodes_ = std::move(other.nodes_);
  inputs_ = std::move(other.inputs_);
  input_names_ = std::move(other.input_names_);
  outputs_ = std::move(other.outputs_);
  origin_ = std::move(other.origin_);
  insertion_point_ = other.insertion_point_;
  for (Node& node : nodes_) node.graph_ = this;
  return *this;
}

Graph Graph::clone() const {
  Graph twin;
  ValueMap<Value> twins;
  for (const Value input : inputs_) twins[input] = twin.add_input(input_name(input), input.type());
  for (const Node& node : nodes_) {
    if (node.op().as<Input>() == nullptr) twin.copy_with_twins(node, twins);
  }
  for (const Output& output : outputs_) twin.add_output(output.name, twins.at(output.value));
  return twin;
}

Value Graph::add_input(std::string name, const Type& type) {
  require_possible(type, "input " + quote(name));
  require(input_names_.insert(name).second, "two inputs are named ", quote(name));
  const Node& input = insert(Input{std::move(name), type}, {}, {type}, nullptr);
  // Inputs come first however late they are added, so that a rule may make any node read any of them.
  nodes_.splice(inputs_.empty() ? nodes_.begin() : std::next(inputs_.back().node().position_), nodes_, input.position_);
  return inputs_.emplace_back(input.result());
}

void Graph::add_output(std::string name, Value value) {
  require(value && &value.graph() == this, "output ", quote(name), " is not a value of this graph");
  ++value.node().results_[value.index()].output_count;
  outputs_.push_back({std::move(name), value});
}

std::vector<Graph::Output> Graph::take_outputs() {
  for (const Output& output : outputs_) --output.value.node().results_[output.value.index()].output_count;
  return std::exchange(outputs_, {});
}

Value Graph::constant(Tensor tensor) {
  require(tensor.rank() <= max_rank, "a constant has rank ", tensor.rank(), ", above the limit of ", max_rank);
  const auto weights = std::make_shared<Weights>(std::move(tensor));
  return insert(Constant{weights}, {}, {weights->type()}, origin_).result();
}

Value Graph::constant(const Tensor& exact, DType dtype) {
  if (exact.dtype() == dtype) return constant(exact);
  const auto weights = std::make_shared<Weights>(converted(exact, dtype));
  return insert(Constant{weights, exact}, {}, {weights->type()}, origin_).result();
}

std::vector<Value> Graph::add(Op op, std::vector<Value> operands) {
  std::vector<const Type*> operand_types;
  for (const Value operand : operands) {
    require(static_cast<bool>(operand), "an operand is missing");
    require(&operand.graph() == this, "the operands belong to different graphs");
    operand_types.push_back(&operand.type());
  }
  std::vector<Type> types = op.infer(Types(operand_types));
  if (auto known = fold(op, operands, types)) {
    std::vector<Value> constants;
    for (const Tensor& tensor : *known) constants.push_back(constant(tensor, types[constants.size()].dtype));
    return constants;
  }
  return insert(std::move(op), std::move(operands), std::move(types), origin_).results();
}

std::vector<Value> Graph::copy(const Node& node, std::vector<Value> operands) {
  std::vector<Type> types;
  for (const Node::Result& result : node.results_) types.push_back(result.type);
  return insert(node.op(), std::move(operands), std::move(types), node.origin()).results();
}

void Graph::copy_with_twins(const Node& node, ValueMap<Value>& twins) {
  std::vector<Value> operands;
  for (const Value operand : node.operands()) operands.push_back(twins.at(operand));
  for (const Value twin : copy(node, std::move(operands))) twins[node.result(twin.index())] = twin;
}

Node& Graph::insert(Op op, std::vector<Value> operands, std::vector<Type> types, std::shared_ptr<const Origin> origin) {
  require(nodes_.size() < max_graph_nodes, "the graph has more than ", max_graph_nodes, " nodes");
  const auto before = insertion_point_ != nullptr ? insertion_point_->position_ : nodes_.end();
  const auto position = nodes_.emplace(before, *this, std::move(op), std::move(operands), std::move(origin));
  Node& node = *position;
  node.position_ = position;
  for (Type& type : types) node.results_.push_back({std::move(type)});
  for (const Value operand : node.operands_) operand.node().results_[operand.index()].readers.push_back(&node);
  return node;
}

void Graph::replace(Value old, Value replacement) {
  if (old == replacement) return;
  Node::Result& from = old.node().results_[old.index()];
  Node::Result& to = replacement.node().results_[replacement.index()];
  for (Node* reader : std::exchange(from.readers, {})) {
    *std::find(reader->operands_.begin(), reader->operands_.end(), old) = replacement;
    to.readers.push_back(reader);
  }
  if (from.output_count == 0) return;
  to.output_count += std::exchange(from.output_count, 0);
  for (Output& output : outputs_) {
    if (output.value == old) output.value = replacement;
  }
}

void Graph::erase(Node& node) {
  for (const Value operand : node.operands_) {
    std::vector<Node*>& readers = operand.node().results_[operand.index()].readers;
    readers.erase(std::find(readers.rbegin(), readers.rend(), &node).base() - 1);
  }
  nodes_.erase(node.position_);
}

void Graph::remove_if_unused(Node& node, const std::function<void(const Node&)>& removing) {
  std::vector<Node*> unused;
  if (node.is_unused()) unused.push_back(&node);
  while (!unused.empty()) {
    Node& next = *unused.back();
    unused.pop_back();
    const std::vector<Value> operands = next.operands_;
    if (removing) removing(next);
    erase(next);
    for (const Value operand : operands) {
      Node* producer = &operand.node();
      if (producer->is_unused() && std::find(unused.begin(), unused.end(), producer) == unused.end()) {
        unused.push_back(producer);
      }
    }
  }
}

void Graph::remove_unused() {
  for (auto after = nodes_.end(); after != nodes_.begin();) {
    Node& node = *std::prev(after);
    if (node.is_unused()) {
      erase(node);
    } else {
      --after;
    }
  }
}

void Graph::truncate(size_t count) {
  while (nodes_.size() > count) erase(nodes_.back());
}

Value emit(Op op, std::vector<Value> operands) {
  require(!operands.empty() && operands[0], "an operand is missing");
  Graph& graph = operands[0].graph();
  return graph.add(std::move(op), std::move(operands))[0];
}

}  // namespace sampan::ir
