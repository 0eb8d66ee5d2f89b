#include "formats/paddle/import.h"

#include <algorithm>
#include <set>

#include "formats/blame.h"
#include "ops/reshape.h"

namespace sampan::formats::paddle {
namespace {

using ir::Value;

void collect_unsupported(Format format, const Block& block, std::set<std::string>& types) {
  for (const Operation& operation : block.operations) {
    if (find_mapping(format, operation.type) == nullptr) types.insert(quote(operation.type));
    for (const Block& inner : operation.blocks) collect_unsupported(format, inner, types);
  }
}

/// Gives the nodes that are added during its lifetime an origin.
class OriginScope {
 public:
  OriginScope(ir::Graph& graph, ir::Origin origin) : graph_(graph) {
    graph.set_origin(std::make_shared<const ir::Origin>(std::move(origin)));
  }
  OriginScope(const OriginScope&) = delete;
  OriginScope& operator=(const OriginScope&) = delete;
  ~OriginScope() { graph_.set_origin(nullptr); }

 private:
  ir::Graph& graph_;
};

/// Walks through the program, keeping the SSA value that each variable holds at that point.
class Importer {
 public:
  explicit Importer(const Program& program)
      : program_(program), values_(program.variables.size()), left_out_by_(program.variables.size()) {}

  ir::Graph run(Parameters parameters) && {
    require<ModelError>(!program_.outputs.empty(), "the program has no outputs; it is not saved for inference");
    for (auto& [variable, tensor] : parameters) values_[variable] = graph_.constant(std::move(tensor));
    for (const Port& input : program_.inputs) values_[input.variable] = add_input(input);
    for (const Operation& operation : program_.main.operations) add_operation(operation);
    for (const Port& output : program_.outputs) graph_.add_output(output.name, value_of(output.variable));
    graph_.remove_unused();
    return std::move(graph_);
  }

 private:
  Value add_input(const Port& input) {
    const Variable& declared = program_.variables[input.variable];
    const std::string name = quote(input.name);
    if (declared.kind != Variable::Kind::tensor || !declared.dtype) {
      fail<UnsupportedError>("input ", name, " is not a tensor of a supported element type");
    }
    ir::Dims shape;
    for (const int64_t size : declared.shape) {
      shape.push_back(size >= 0 ? size : ir::Size::symbol(text(name.substr(1, name.size() - 2), ".", shape.size())));
    }
    return graph_.add_input(input.name, {*declared.dtype, std::move(shape)});
  }

  Value value_of(VariableId variable) const {
    if (values_[variable]) return values_[variable];
    const std::string name = quote(program_.variables[variable].name);
    if (const Operation* writer = left_out_by_[variable]) {
      fail<UnsupportedError>("the side output ", name, " of ", quote(writer->type), " is not supported");
    }
    fail<ModelError>(name, " is read before anything writes it");
  }

  /// The variables of output `index` of the signature.
  std::span<const VariableId> output(const Operation& operation, const OpMapping& mapping, size_t index) const {
    for (size_t i = 0; i < operation.outputs.size(); ++i) {
      const Slot& slot = operation.outputs[i];
      if (program_.writer.format == Format::pir ? i == index : slot.name == mapping.outputs.at(index)) {
        return slot.variables;
      }
    }
    return {};
  }

  void add_operation(const Operation& operation) {
    const OpMapping& mapping = *find_mapping(program_.writer.format, operation.type);
    const std::span<const VariableId> first = output(operation, mapping, 0);
    const ir::Origin origin{operation.type, first.empty() ? "" : program_.variables[first[0]].name,
                            mapping.legacy_type(program_.writer.format, operation.type)};
    const OriginScope scope(graph_, origin);
    blaming(origin, [&] {
      const Results results =
          mapping.lower(Call(graph_, mapping, program_.writer, arguments(operation), operation.attributes));
      for (size_t i = 0; i < results.slots.size(); ++i) assign(output(operation, mapping, i), results.slots[i]);
    });
    for (const Slot& slot : operation.outputs) {
      for (const VariableId variable : slot.variables) left_out_by_[variable] = &operation;
    }
  }

  std::vector<Argument> arguments(const Operation& operation) const {
    std::vector<Argument> all;
    all.reserve(operation.inputs.size());
    for (const Slot& slot : operation.inputs) {
      Argument& argument = all.emplace_back(Argument{slot.name, {}});
      for (const VariableId variable : slot.variables) argument.values.push_back(value_of(variable));
    }
    return all;
  }

  void assign(std::span<const VariableId> variables, const std::vector<Value>& values) {
    require(variables.empty() || variables.size() == values.size(), "gives ", values.size(),
            " results, but the program expects ", variables.size());
    for (size_t i = 0; i < variables.size(); ++i) {
      // Before Paddle 2.5 a scalar had the shape [1]. Only the declaration shows which was meant.
      const Shape& declared = program_.variables[variables[i]].shape;
      const bool is_old_scalar = values[i].rank() == 0 && declared.size() == 1 && declared[0] == 1;
      values_[variables[i]] = is_old_scalar ? ir::unsqueeze(values[i], 0) : values[i];
    }
  }

  const Program& program_;
  ir::Graph graph_;
  std::vector<Value> values_;
  std::vector<const Operation*> left_out_by_;  ///< for a variable without a value: the op that lists it as an output
};

}  // namespace

void require_supported_ops(const Program& program) {
  std::set<std::string> types;
  collect_unsupported(program.writer.format, program.main, types);
  require<UnsupportedError>(types.empty(), "the model uses ops that are not supported: ", join(types, ", "));
}

ir::Graph import_program(const Program& program, Parameters parameters) {
  return Importer(program).run(std::move(parameters));
}

std::vector<Value> add_op(ir::Graph& graph, std::string_view type, std::vector<Argument> inputs,
                          const Attributes& attributes) {
  constexpr std::string_view dialect = "pd_op.";
  const bool is_legacy = find_mapping(Format::legacy, type) != nullptr;
  if (type.starts_with(dialect)) type.remove_prefix(dialect.size());
  const Writer writer{is_legacy ? Format::legacy : Format::pir};
  const OpMapping* mapping = find_mapping(writer.format, type);
  if (mapping == nullptr) fail<UnsupportedError>("the op ", quote(type), " is not supported");
  for (const Argument& argument : inputs) {
    for (const Value value : argument.values) {
      require(value && &value.graph() == &graph, "the input ", quote(argument.name), " is not a value of this graph");
    }
  }
  const OriginScope scope(
      graph, {std::string(type), text("%", graph.nodes().size()), mapping->legacy_type(writer.format, type)});
  std::vector<Value> outputs;
  for (const auto& slot : mapping->lower(Call(graph, *mapping, writer, std::move(inputs), attributes)).slots) {
    outputs.insert(outputs.end(), slot.begin(), slot.end());
  }
  return outputs;
}

}  // namespace sampan::formats::paddle
