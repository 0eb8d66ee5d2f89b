#include "formats/paddle/program.h"

#include <algorithm>

#include "base/check.h"

namespace sampan::formats::paddle {
namespace {

void mark_reads(const Operation& operation, std::vector<bool>& read) {
  for (const Slot& slot : operation.inputs) {
    for (const VariableId variable : slot.variables) read[variable] = true;
  }
  for (const Block& block : operation.blocks) {
    for (const Operation& inner : block.operations) mark_reads(inner, read);
    for (const VariableId variable : block.results) read[variable] = true;
  }
}

bool writes_any(const Operation& operation, const std::vector<bool>& wanted) {
  const auto in_slot = [&](const Slot& slot) {
    return std::ranges::any_of(slot.variables, [&](VariableId variable) { return wanted[variable]; });
  };
  const auto in_block = [&](const Block& block) {
    return std::ranges::any_of(block.operations, [&](const Operation& inner) { return writes_any(inner, wanted); });
  };
  return std::ranges::any_of(operation.outputs, in_slot) || std::ranges::any_of(operation.blocks, in_block);
}

std::vector<bool> output_variables(const ProgramDesc& program) {
  std::vector<bool> marks(program.variables.size());
  for (const Port& output : program.outputs) marks[output.variable] = true;
  return marks;
}

}  // namespace

VariableId ProgramDesc::declare(Variable variable) {
  variables.push_back(std::move(variable));
  return variables.size() - 1;
}

void ProgramDesc::set_parameters(std::vector<VariableId> stored) {
  const auto name = [&](VariableId variable) -> const std::string& { return variables[variable].name; };
  std::ranges::sort(stored, {}, name);
  const auto twin = std::ranges::adjacent_find(stored, {}, name);
  if (twin != stored.end()) fail<ModelError>("two parameters are named ", quote(name(*twin)));
  parameters = std::move(stored);
}

std::vector<Port> by_column(std::vector<std::pair<std::int64_t, Port>> ports) {
  const std::multimap<std::int64_t, Port> sorted(std::make_move_iterator(ports.begin()),
                                                 std::make_move_iterator(ports.end()));
  std::vector<Port> ordered;
  ordered.reserve(sorted.size());
  for (const auto& [column, port] : sorted) ordered.push_back(port);
  return ordered;
}

void prune(ProgramDesc& program) {
  // A write does not end the need for a variable: branches and tensor arrays change only a part of what came before.
  std::vector<bool> needed = output_variables(program);
  std::vector<Operation>& operations = program.main.operations;
  std::vector<Operation> kept;
  for (auto operation = operations.rbegin(); operation != operations.rend(); ++operation) {
    if (!writes_any(*operation, needed)) continue;
    mark_reads(*operation, needed);
    kept.push_back(std::move(*operation));
  }
  std::reverse(kept.begin(), kept.end());
  operations = std::move(kept);
}

std::vector<bool> used_variables(const ProgramDesc& program) {
  std::vector<bool> used = output_variables(program);
  for (const Operation& operation : program.main.operations) mark_reads(operation, used);
  return used;
}

std::optional<DType> dtype_of_code(std::int64_t code) {
  switch (code) {
    case 0: return DType::boolean;
    case 1: return DType::int16;
    case 2: return DType::int32;
    case 3: return DType::int64;
    case 4: return DType::float16;
    case 5: return DType::float32;
    case 6: return DType::float64;
    case 20: return DType::uint8;
    case 21: return DType::int8;
    case 22: return DType::bfloat16;
    default: return std::nullopt;
  }
}

}  // namespace sampan::formats::paddle
