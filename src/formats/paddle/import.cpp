#include "formats/paddle/import.h"

#include <algorithm>
#include <set>

#include "formats/blame.h"
#include "formats/paddle/importer.h"
#include "graph/insertion.h"
#include "ops/array.h"
#include "ops/concat.h"
#include "ops/fourier.h"
#include "ops/reshape.h"

namespace sampan::formats::paddle {
namespace {

using ir::Value;

void collect_unsupported(Format format, const Block& block, std::set<std::string>& types) {
  for (const Operation& operation : block.operations) {
    if (find_mapping(format, operation.type) == nullptr && find_complex_mapping(format, operation.type) == nullptr &&
        Importer::find_structural(format, operation.type) == nullptr) {
      types.insert(quote(operation.type));
    }
    for (const Block& inner : operation.blocks) collect_unsupported(format, inner, types);
  }
}

std::span<const VariableId> variables_in(const std::vector<Slot>& slots, Format format, size_t index,
                                         std::span<const std::string_view> names) {
  if (format == Format::pir) return index < slots.size() ? slots[index].variables : std::span<const VariableId>();
  for (const Slot& slot : slots) {
    if (std::ranges::count(names, slot.name) > 0) return slot.variables;
  }
  return {};
}

}  // namespace

const std::vector<Importer::Structural>& Importer::structural_ops() {
  static const std::vector<Structural> table{
      {{"", "if", "Cond -> Out", {}}, &Importer::add_if},
      {{"conditional_block conditional_block_infer", "", "Cond Input -> Out", {}}, &Importer::add_conditional_block},
      {{"select_input", "select_input", "Mask X -> Out", {}}, &Importer::add_select_input},
      {{"select_output", "", "Mask X -> Out", {}}, &Importer::add_select_output},
      {{"while", "while", "Condition -> Out", {}}, &Importer::add_while},
      {{"", "assign_out assign_array", "X -> Out", {}}, &Importer::add_copy},
      {{"", "create_array", "-> Out", {}}, &Importer::add_create_array},
      {{"write_to_array", "array_write", "Array X I -> Out", {}}, &Importer::add_array_write},
      {{"read_from_array", "array_read", "X I -> Out", {}}, &Importer::add_array_read},
      {{"lod_array_length", "array_length", "X -> Out", {}}, &Importer::add_array_length},
      {{"tensor_array_to_tensor", "array_to_tensor", "X -> Out OutIndex", {}}, &Importer::add_array_to_tensor},
      {{"", "slice_array slice_array_dense", "Input starts ends -> Out", {}}, &Importer::add_array_slice},
      {{"", "array_pop", "X -> Array Out", {}}, &Importer::add_array_pop},
  };
  return table;
}

const Importer::Structural* Importer::find_structural(Format format, std::string_view type) {
  if (format == Format::pir && type.ends_with('_')) type.remove_suffix(1);
  for (const Structural& op : structural_ops()) {
    if (std::ranges::count(format == Format::pir ? op.mapping.pir_types : op.mapping.legacy_types, type) > 0)
      return &op;
  }
  return nullptr;
}

Importer::Importer(const ProgramDesc& program)
    : program_(program), held_(program.variables.size()), left_out_by_(program.variables.size()) {}

ir::Graph Importer::run(Parameters parameters) && {
  require<ModelError>(!program_.outputs.empty(), "the program has no outputs; it is not saved for inference");
  for (auto& [variable, tensor] : parameters) {
    require<UnsupportedError>(!is_array(variable), "the parameter ", quote(program_.variables[variable].name),
                              " is a tensor array");
    held_[variable] = {graph().constant(std::move(tensor))};
  }
  for (const Port& input : program_.inputs) held_[input.variable] = {add_input(input)};
  add_block(program_.main);
  for (const Port& output : program_.outputs) graph().add_output(output.name, read_tensor(output.variable));
  graph().remove_unused();
  return std::move(main_graph_);
}

Value Importer::add_input(const Port& input) {
  const Variable& declared = program_.variables[input.variable];
  const std::string name = quote(input.name);
  if (declared.kind != Variable::Kind::tensor || !declared.dtype) {
    fail<UnsupportedError>("input ", name, " is not a tensor of a supported element type");
  }
  ir::Dims shape;
  for (const int64_t size : declared.shape) {
    shape.push_back(size >= 0 ? size : ir::Size::symbol(text(name.substr(1, name.size() - 2), ".", shape.size())));
  }
  return graph().add_input(input.name, {*declared.dtype, std::move(shape)});
}

void Importer::add_block(const Block& block) {
  for (const Operation& operation : block.operations) add_operation(operation);
}

void Importer::add_operation(const Operation& operation) {
  const Format format = program_.writer.format;
  const Structural* structural = find_structural(format, operation.type);
  const OpMapping& mapping = structural != nullptr ? structural->mapping : mapping_for(operation);
  const std::span<const VariableId> first = output(operation, mapping, 0);
  const ir::Origin origin{operation.type, first.empty() ? "" : program_.variables[first[0]].name,
                          mapping.legacy_type(format, operation.type)};
  const ir::Insertion insertion(graph(), origin);
  blaming(origin,
          [&] { (this->*(structural != nullptr ? structural->add : &Importer::add_from_table))(operation, mapping); });
}

bool Importer::reads_complex(const Operation& operation) const {
  bool has_complex = false;
  bool has_real = false;
  for (const Slot& slot : operation.inputs) {
    for (const VariableId variable : slot.variables) {
      const Held& held = held_[variable];
      has_complex = has_complex || held.is_complex;
      has_real = has_real || (!held.is_complex && held.value && is_float(held.value.dtype()));
    }
  }
  if (has_complex && has_real) fail<UnsupportedError>(quote(operation.type), " cannot mix real and complex numbers");
  return has_complex;
}

const OpMapping& Importer::mapping_for(const Operation& operation) const {
  const bool is_complex = reads_complex(operation);
  const auto find = is_complex && !treats_parts_alike(operation.type) ? find_complex_mapping : find_mapping;
  const OpMapping* mapping = find(program_.writer.format, operation.type);
  if (mapping == nullptr)
    fail<UnsupportedError>(quote(operation.type), " is not supported on ", is_complex ? "complex" : "real", " numbers");
  return *mapping;
}

Results Importer::lower(const Operation& operation, const OpMapping& mapping) {
  if (!treats_parts_alike(operation.type) || !reads_complex(operation))
    return mapping.lower(call(operation, mapping, [](Value whole) { return whole; }));
  ir::Values parts = mapping.lower(call(operation, mapping, ir::real_part)).slots[0];
  const ir::Values imaginary = mapping.lower(call(operation, mapping, ir::imaginary_part)).slots[0];
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = ir::stack({parts[i], imaginary[i]}, -1);
  Results results(std::move(parts));
  results.is_complex = true;
  return results;
}

void Importer::add_from_table(const Operation& operation, const OpMapping& mapping) {
  // These two ops take a tensor array as well as a tensor.
  const bool is_copy = operation.type == "assign" || operation.type == "assign_";
  if ((is_copy || operation.type == "slice") && is_array(only(input(operation, mapping, 0)))) {
    return is_copy ? add_copy(operation, mapping) : add_array_slice(operation, mapping);
  }
  for (const Slot& slot : operation.inputs) {
    for (const VariableId variable : slot.variables) require_tensor(variable);
  }
  const Results results = lower(operation, mapping);
  for (size_t i = 0; i < results.slots.size(); ++i) write_tensors(output(operation, mapping, i), results.slots[i]);
  for (const VariableId variable : output(operation, mapping, 0)) held_[variable].is_complex = results.is_complex;
  for (const Slot& slot : operation.outputs) {
    for (const VariableId variable : slot.variables) left_out_by_[variable] = &operation;
  }
}

std::span<const VariableId> Importer::input(const Operation& operation, const OpMapping& mapping, size_t index) const {
  return variables_in(operation.inputs, program_.writer.format, index, mapping.inputs.at(index));
}

std::span<const VariableId> Importer::output(const Operation& operation, const OpMapping& mapping, size_t index) const {
  return variables_in(operation.outputs, program_.writer.format, index, {&mapping.outputs.at(index), 1});
}

VariableId Importer::only(std::span<const VariableId> variables) {
  require(variables.size() == 1, "a slot has ", variables.size(), " variables where one is needed");
  return variables[0];
}

Call Importer::call(const Operation& operation, const OpMapping& mapping, Value (*part_of)(Value)) {
  std::vector<Argument> arguments;
  arguments.reserve(operation.inputs.size());
  for (const Slot& slot : operation.inputs) {
    Argument& argument = arguments.emplace_back(Argument{slot.name, {}});
    for (const VariableId variable : slot.variables) {
      const Held& held = held_[variable];
      argument.values.push_back(held.is_complex && part_of != nullptr ? part_of(scope_->local(held.value))
                                                                      : read(variable));
    }
  }
  return {graph(), mapping, program_.writer, std::move(arguments), operation.attributes};
}

bool Importer::is_array(VariableId variable) const {
  return program_.variables[variable].kind == Variable::Kind::tensor_array;
}

Value Importer::read(VariableId variable) {
  const Held& held = held_[variable];
  if (held.is_complex)
    fail<UnsupportedError>(quote(program_.variables[variable].name), " is complex, which is not supported here");
  if (held.value && !held.is_written) return scope_->local(held.value);
  if (is_array(variable)) return ir::empty_array(graph());  // legacy programs have no op that creates one
  const std::string name = quote(program_.variables[variable].name);
  if (held.value) {
    return ir::emit(ir::Guard{text(name, " is read, but the block that writes it has not run")},
                    {scope_->local(held.is_written), scope_->local(held.value)});
  }
  if (const Operation* writer = left_out_by_[variable]) {
    fail<UnsupportedError>("the side output ", name, " of ", quote(writer->type), " is not supported");
  }
  fail<ModelError>(name, " is read before anything writes it");
}

ir::Values Importer::read(std::span<const VariableId> variables) {
  ir::Values values;
  for (const VariableId variable : variables) values.push_back(read(variable));
  return values;
}

void Importer::require_tensor(VariableId variable) const {
  if (is_array(variable)) {
    fail<UnsupportedError>(quote(program_.variables[variable].name), " is a tensor array where a tensor is needed");
  }
}

Value Importer::read_tensor(VariableId variable) {
  require_tensor(variable);
  return read(variable);
}

void Importer::write(VariableId variable, Value value) {
  // Before Paddle 2.5 a scalar had the shape [1]. Only the declaration shows which was meant.
  const Shape& declared = program_.variables[variable].shape;
  const bool is_old_scalar = value.rank() == 0 && declared.size() == 1 && declared[0] == 1;
  held_[variable] = {is_old_scalar ? ir::unsqueeze(value, 0) : value};
}

void Importer::write_tensors(std::span<const VariableId> variables, const ir::Values& values) {
  require(variables.empty() || variables.size() == values.size(), "gives ", values.size(),
          " results, but the program expects ", variables.size());
  for (size_t i = 0; i < variables.size(); ++i) {
    require_tensor(variables[i]);
    write(variables[i], values[i]);
  }
}

void require_supported_ops(const ProgramDesc& program) {
  std::set<std::string> types;
  collect_unsupported(program.writer.format, program.main, types);
  require<UnsupportedError>(types.empty(), "the model uses ops that are not supported: ", join(types, ", "));
}

ir::Graph import_program(const ProgramDesc& program, Parameters parameters) {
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
  const ir::Insertion insertion(
      graph, ir::Origin{std::string(type), text("%", graph.nodes().size()), mapping->legacy_type(writer.format, type)});
  std::vector<Value> outputs;
  for (const auto& slot : mapping->lower(Call(graph, *mapping, writer, std::move(inputs), attributes)).slots) {
    outputs.insert(outputs.end(), slot.begin(), slot.end());
  }
  return outputs;
}

}  // namespace sampan::formats::paddle
