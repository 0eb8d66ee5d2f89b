#include "formats/apply_choices.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/check.h"

namespace sampan::formats {
namespace {

void require_known_value(bool is_known, const std::string& name) {
  require<InputError>(is_known, "outputs: the model has no value ", quote(name), " outside its branches and loops");
}

void choose_outputs(paddle::ProgramDesc& program, std::span<const std::string> names) {
  if (names.empty()) return;
  std::unordered_map<std::string, paddle::VariableId> known;
  for (const paddle::Operation& operation : program.main.operations) {
    for (const paddle::Slot& slot : operation.outputs) {
      for (const paddle::VariableId variable : slot.variables) known[program.variables[variable].name] = variable;
    }
  }
  for (const auto* ports : {&program.inputs, &program.outputs}) {
    for (const paddle::Port& port : *ports) known[port.name] = port.variable;
  }
  program.outputs.clear();
  for (const std::string& name : names) {
    require_known_value(known.contains(name), name);
    program.outputs.push_back({name, known.at(name)});
  }
}

void choose_outputs(onnx::GraphProto& graph, std::span<const std::string> names) {
  if (names.empty()) return;
  std::unordered_set<std::string> known;
  for (const onnx::NodeProto& node : graph.nodes) known.insert(node.outputs.begin(), node.outputs.end());
  for (const auto* ports : {&graph.inputs, &graph.outputs}) {
    for (const onnx::ValueInfoProto& port : *ports) known.insert(port.name);
  }
  graph.outputs.clear();
  for (const std::string& name : names) {
    require_known_value(!name.empty() && known.contains(name), name);
    graph.outputs.push_back({name});
  }
}

}  // namespace

void apply_choices(paddle::ProgramDesc& program, const Choices& choices) {
  choose_outputs(program, choices.outputs);
  for (const paddle::Port& input : program.inputs) {
    const auto open = choices.inputs.open_axes.find(input.name);
    if (open == choices.inputs.open_axes.end()) continue;
    Shape& shape = program.variables[input.variable].shape;
    for (const int axis : open->second) {
      if (axis < std::ssize(shape)) shape[axis] = -1;
    }
  }
}

void apply_choices(onnx::GraphProto& graph, const Choices& choices) {
  choose_outputs(graph, choices.outputs);
  std::erase_if(graph.initializers, [&](const onnx::TensorProto& initializer) {
    return std::ranges::count(choices.inputs.fed_initializers, initializer.name) > 0;
  });
}

}  // namespace sampan::formats
