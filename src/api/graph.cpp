// The public Graph and its variables, on top of the IR and the importers' op table.
#include "sampan/graph.h"

#include <algorithm>

#include "api/model_impl.h"
#include "base/elements.h"
#include "base/os/memory.h"
#include "formats/paddle/import.h"
#include "passes/optimize.h"

namespace sampan {
namespace {

namespace paddle = formats::paddle;

/// The dtype that the numbers among an op's operands take.
DType dtype_for_numbers(const OpInputs& inputs) {
  for (const auto& [slot, operands] : inputs) {
    for (const Operand& operand : operands) {
      DType dtype = DType::boolean;
      if (const auto* variable = std::get_if<Variable>(&operand)) dtype = variable->dtype();
      if (const auto* tensor = std::get_if<Tensor>(&operand)) dtype = tensor->dtype();
      if (dtype != DType::boolean) return dtype;
    }
  }
  fail<DTypeError>("a number needs a tensor of numbers beside it, to take its dtype from");
}

template <class Number>
Tensor number_as(DType dtype, Number number) {
  Tensor tensor = make_tensor<Number>(dtype, {}, {number});
  require<DTypeError>(is_float(dtype) || elements<Number>(tensor)[0] == number, dtype, " cannot hold ", number);
  return tensor;
}

paddle::Attributes paddle_attributes(const OpAttributes& attributes) {
  paddle::Attributes converted;
  for (const auto& [name, setting] : attributes) {
    converted[name] = std::visit([](const auto& value) { return paddle::Attribute(value); }, setting);
  }
  return converted;
}

}  // namespace

class detail::GraphState : public std::enable_shared_from_this<GraphState> {
 public:
  ir::Graph graph;

  static std::shared_ptr<GraphState> owner(const Variable& variable) {
    std::shared_ptr<GraphState> state = variable.graph_.lock();
    require(state != nullptr, "the graph of a variable no longer exists");
    return state;
  }

  Variable variable(ir::Value value) {
    const auto [entry, is_new] = indices_.emplace(value, values_.size());
    if (is_new) values_.push_back(value);
    Variable variable;
    variable.graph_ = weak_from_this();
    variable.generation_ = generation_;
    variable.index_ = entry->second;
    return variable;
  }

  ir::Value value(const Variable& variable) const {
    require(owner(variable).get() == this, "a variable belongs to another graph");
    require(variable.generation_ == generation_, "the graph of a variable has been rewritten since it was made");
    return values_[variable.index_];
  }

  void replace(ir::Graph rewritten) {
    graph = std::move(rewritten);
    values_.clear();
    indices_.clear();
    ++generation_;
  }

  std::vector<Variable> add(std::string_view type, const OpInputs& inputs, const OpAttributes& attributes) {
    std::vector<Variable> outputs;
    for (const ir::Value output : add_or_undo(type, inputs, attributes)) outputs.push_back(variable(output));
    return outputs;
  }

 private:
  std::vector<ir::Value> add_or_undo(std::string_view type, const OpInputs& inputs, const OpAttributes& attributes) {
    const size_t count_before = graph.nodes().size();
    try {
      return add_naming_errors(type, inputs, attributes);
    } catch (...) {
      graph.truncate(count_before);
      throw;
    }
  }

  std::vector<ir::Value> add_naming_errors(std::string_view type, const OpInputs& inputs,
                                           const OpAttributes& attributes) {
    try {
      return paddle::add_op(graph, type, arguments(inputs), paddle_attributes(attributes));
    } catch (const DTypeError& error) {
      fail<DTypeError>(quote(type), ": ", error.what());
    } catch (const OperandError& error) {
      fail(quote(type), ": ", error.what());
    } catch (const UnsupportedError& error) {
      fail<UnsupportedError>(quote(type), ": ", error.what());
    } catch (const ModelError& error) {
      fail(quote(type), ": ", error.what());
    }
  }

  std::vector<paddle::Argument> arguments(const OpInputs& inputs) {
    std::vector<paddle::Argument> all;
    for (const auto& [slot, operands] : inputs) {
      require(!slot.empty(), "an input slot has no name");
      paddle::Argument& argument = all.emplace_back(paddle::Argument{slot, {}});
      for (const Operand& operand : operands) argument.values.push_back(value(operand, inputs));
    }
    return all;
  }

  ir::Value value(const Operand& operand, const OpInputs& inputs) {
    if (const auto* variable = std::get_if<Variable>(&operand)) return value(*variable);
    if (const auto* tensor = std::get_if<Tensor>(&operand)) return graph.constant(tensor->clone());
    const DType dtype = dtype_for_numbers(inputs);
    const auto* real = std::get_if<double>(&operand);
    return graph.constant(real != nullptr ? number_as(dtype, *real) : number_as(dtype, std::get<int64_t>(operand)));
  }

  /// Variables hold an index and a generation rather than a node, which a rewrite may free.
  std::vector<ir::Value> values_;
  ir::ValueMap<size_t> indices_;
  size_t generation_ = 0;
};

using detail::GraphState;

DType Variable::dtype() const { return GraphState::owner(*this)->value(*this).dtype(); }

Shape Variable::shape() const { return describe({}, GraphState::owner(*this)->value(*this).type()).shape; }

Graph::Graph() : state_(std::make_shared<GraphState>()) {}

GraphState& Graph::state() const {
  require(state_ != nullptr, "the graph has been moved from");
  return *state_;
}

Graph Graph::clone() const {
  Graph twin;
  twin.state().replace(state().graph.clone());
  return twin;
}

Graph Graph::load(const std::filesystem::path& path) {
  Graph graph;
  graph.state().replace(load_graph(Source(path)));
  return graph;
}

Graph Graph::load_files(const std::filesystem::path& program, const std::filesystem::path& parameters) {
  Graph graph;
  graph.state().replace(load_graph({program, parameters}));
  return graph;
}

Graph Graph::load_memory(std::span<const std::byte> program, std::span<const std::byte> parameters) {
  Graph graph;
  graph.state().replace(load_graph({program, parameters}));
  return graph;
}

Variable Graph::input(const std::string& name, DType dtype, const Shape& shape) {
  ir::Dims dims;
  for (const int64_t size : shape) {
    require(size >= TensorInfo::unknown_size, "input ", quote(name), " cannot have shape ", shape);
    dims.push_back(size >= 0 ? size : ir::Size::symbol(sampan::text(name, ".", dims.size())));
  }
  return state().variable(state().graph.add_input(name, {dtype, std::move(dims)}));
}

Variable Graph::constant(const Tensor& tensor) { return state().variable(state().graph.constant(tensor.clone())); }

void Graph::output(const Variable& value, const std::string& name) {
  ir::Graph& graph = state().graph;
  const std::string label = name.empty() ? sampan::text("output_", graph.outputs().size()) : name;
  require(std::ranges::count(graph.outputs(), label, &ir::Graph::Output::name) == 0, "two outputs are named ",
          quote(label));
  graph.add_output(label, state().value(value));
}

std::vector<Variable> Graph::add_paddle_op(std::string_view type, const OpInputs& inputs,
                                           const OpAttributes& attributes) {
  return state().add(type, inputs, attributes);
}

size_t Graph::apply(std::string_view name, const std::vector<std::string>& enabled_op_types) {
  require(!state().graph.outputs().empty(), "the graph has no outputs, so a pass would leave nothing of it");
  ir::Graph rewritten = state().graph.clone();
  const size_t count = ir::apply_by_name(rewritten, name, enabled_op_types);
  state().replace(std::move(rewritten));
  return count;
}

std::map<std::string, Variable> Graph::inputs() const {
  std::map<std::string, Variable> named;
  for (const ir::Value input : state().graph.inputs()) named[ir::input_name(input)] = state().variable(input);
  return named;
}

std::map<std::string, Variable> Graph::outputs() const {
  std::map<std::string, Variable> named;
  for (const ir::Graph::Output& output : state().graph.outputs()) named[output.name] = state().variable(output.value);
  return named;
}

std::vector<NodeInfo> Graph::nodes() const {
  std::vector<NodeInfo> all;
  for (const ir::Node& node : state().graph.nodes()) {
    if (!is_listed(node)) continue;
    const ir::Origin origin = node.origin() ? *node.origin() : ir::Origin();
    const TensorInfo result = describe({}, node.result().type());
    NodeInfo info{std::string(node.op().name()), {}, result.dtype, result.shape, origin.op_type, origin.name};
    for (const ir::Attribute& attribute : node.op().attributes())
      info.attributes.emplace(attribute.name, attribute.printed());
    all.push_back(std::move(info));
  }
  return all;
}

std::vector<std::string> Graph::op_types() const { return sampan::op_types(state().graph); }

std::string Graph::text() const { return to_string(state().graph); }

Model Graph::compile(const LoadOptions& options) const {
  require(!state().graph.outputs().empty(), "the graph has no outputs");
  require<InputError>(options.outputs.empty(), "outputs chooses among the values of a model file, not of a graph");
  Model model = compile_model(state().graph.clone(), options);
  release_free_memory();
  return model;
}

std::vector<Variable> add_paddle_op(std::string_view type, const OpInputs& inputs, const OpAttributes& attributes) {
  for (const auto& [slot, operands] : inputs) {
    for (const Operand& operand : operands) {
      if (const auto* variable = std::get_if<Variable>(&operand)) {
        return GraphState::owner(*variable)->add(type, inputs, attributes);
      }
    }
  }
  fail(quote(type), ": no operand is a variable of a graph");
}

std::vector<Tensor> run_paddle_op(std::string_view type, const OpInputs& inputs, const OpAttributes& attributes) {
  // As constants, the tensors would be copied and then folded by the plain reference.
  const auto state = std::make_shared<GraphState>();
  std::vector<Tensor> feeds;
  OpInputs connected = inputs;
  for (auto& [slot, operands] : connected) {
    for (Operand& operand : operands) {
      const auto* tensor = std::get_if<Tensor>(&operand);
      if (tensor == nullptr) continue;
      feeds.push_back(*tensor);
      operand = state->variable(state->graph.add_input(text(slot, ".", feeds.size()), ir::Type::shaped_like(*tensor)));
    }
  }
  for (const Variable& output : state->add(type, connected, attributes))
    state->graph.add_output({}, state->value(output));
  return compile_model(std::move(state->graph), {}).run(feeds);
}

}  // namespace sampan
