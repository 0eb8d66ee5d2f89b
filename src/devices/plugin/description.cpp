#include "devices/plugin/description.h"

#include <algorithm>
#include <cmath>

namespace sampan::plugin {
namespace {

static_assert(static_cast<int>(DType::boolean) == SAMPAN_ELEMENT_BOOL &&
              static_cast<int>(DType::int64) == SAMPAN_ELEMENT_INT64 &&
              static_cast<int>(DType::float64) == SAMPAN_ELEMENT_FLOAT64);

ir::Graph expanded(ir::Graph graph) {
  expand_products(graph);
  return graph;
}

std::vector<SampanValueKind> kinds_by_slot(const ir::Graph& graph, const ir::Specializer& specializer) {
  const auto folded = ir::needed_at_binding(graph);
  std::vector<SampanValueKind> kinds;
  for (const ir::Value value : specializer.values()) {
    kinds.push_back(value.is_constant()              ? SAMPAN_VALUE_CONSTANT
                    : folded.contains(&value.node()) ? SAMPAN_VALUE_FOLDED
                    : value.node().is_leaf()         ? SAMPAN_VALUE_INPUT
                                                     : SAMPAN_VALUE_RESULT);
  }
  return kinds;
}

}  // namespace

Outline::Outline(ir::Graph piece, bool is_repeated)
    : graph(expanded(std::move(piece))), specializer(graph), is_repeated(is_repeated) {
  const std::vector<SampanValueKind> kinds = kinds_by_slot(graph, specializer);
  std::vector<bool> is_shown(kinds.size());
  for (size_t i = 0; i < specializer.output_slots().size(); ++i) {
    const size_t slot = specializer.output_slots()[i];
    if (kinds[slot] != SAMPAN_VALUE_RESULT) continue;
    is_shown[slot] = true;
    outputs.push_back(i);
  }
  for (auto instruction = specializer.instructions().rbegin(); instruction != specializer.instructions().rend();
       ++instruction) {
    if (instruction->runs_at_binding ||
        std::ranges::none_of(instruction->results, [&](size_t slot) { return is_shown[slot]; }))
      continue;
    for (const size_t slot : instruction->operands) is_shown[slot] = true;
    for (const size_t slot : instruction->results) is_shown[slot] = true;
    const ir::Op& op = instruction->node->op();
    nodes.push_back({&*instruction, std::string(op.name()), instruction->node->label(), op.attributes()});
  }
  std::ranges::reverse(nodes);
  value_in_slot.resize(kinds.size());
  for (size_t slot = 0; slot < kinds.size(); ++slot) {
    if (!is_shown[slot]) continue;
    value_in_slot[slot] = values.size();
    Value& value = values.emplace_back(Value{slot, kinds[slot]});
    if (value.kind == SAMPAN_VALUE_CONSTANT) value.constant = specializer.values()[slot].tensor();
    if (value.kind == SAMPAN_VALUE_INPUT) inputs.push_back(slot);
  }
}

Description::Description(const Outline& outline, const ir::Specializer::Facts* facts) {
  for (const Outline::Value& value : outline.values) {
    const ir::Type& type = facts != nullptr ? facts->type(value.slot) : outline.specializer.values()[value.slot].type();
    values_.push_back(describe(value, type, facts));
  }
  for (const Outline::Node& node : outline.nodes) {
    const ir::Specializer::Instruction& instruction = *node.instruction;
    ir::Attributes& derived = derived_.emplace_back();
    if (facts != nullptr) {
      std::vector<const ir::Type*> types;
      for (const size_t slot : instruction.operands) types.push_back(&facts->type(slot));
      derived = ir::blaming(*instruction.node, [&] {
        return derive(instruction.node->op(), ir::Types(types), facts->type(instruction.results[0]));
      });
    }
    nodes_.push_back({nodes_.size(), node.op.c_str(), node.label.c_str(), instruction.operands.size(),
                      list(outline, instruction.operands), instruction.results.size(),
                      list(outline, instruction.results), node.attributes.size(), describe(node.attributes),
                      derived.size(), describe(derived)});
  }
  link_readers();
  std::vector<size_t> outputs;
  for (const size_t position : outline.outputs) outputs.push_back(outline.specializer.output_slots()[position]);
  for (const size_t slot : outputs) values_[outline.value_in_slot[slot]].is_output = true;
  graph_ = {values_.size(), values_.data(),         nodes_.size(),
            nodes_.data(),  outline.inputs.size(),  list(outline, outline.inputs),
            outputs.size(), list(outline, outputs), outline.is_repeated};
}

SampanValue Description::describe(const Outline::Value& value, const ir::Type& type,
                                  const ir::Specializer::Facts* facts) {
  Shape& shape = integers_.emplace_back();
  for (const ir::Size& size : type.shape) shape.push_back(size.is_number() ? size.number() : SAMPAN_UNKNOWN_SIZE);
  const Tensor& known =
      value.kind == SAMPAN_VALUE_FOLDED && facts != nullptr ? facts->tensor(value.slot) : value.constant;
  return {.index = values_.size(),
          .kind = value.kind,
          .type = static_cast<SampanElementType>(type.dtype),
          .rank = shape.size(),
          .shape = shape.data(),
          .data = known.size() > 0 ? known.bytes() : nullptr};
}

const SampanAttribute* Description::describe(const ir::Attributes& attributes) {
  std::vector<SampanAttribute>& all = attributes_.emplace_back();
  for (const ir::Attribute& attribute : attributes) {
    std::vector<double>& reals = reals_.emplace_back();
    Shape& integers = integers_.emplace_back();
    const auto add = [&]<class Number>(Number number) {
      const double real = reals.emplace_back(static_cast<double>(number));
      if (std::is_integral_v<Number> || (real == std::trunc(real) && std::abs(real) < 0x1p63))
        integers.push_back(static_cast<int64_t>(number));
    };
    const char* words = nullptr;
    std::visit(
        [&]<class T>(const T& setting) {
          if constexpr (std::is_same_v<T, std::string>) {
            words = setting.c_str();
          } else if constexpr (std::is_arithmetic_v<T>) {
            add(setting);
          } else {
            std::ranges::for_each(setting, add);
          }
        },
        attribute.value);
    all.push_back({attribute.name.c_str(), words, reals.size(), reals.data(),
                   integers.size() == reals.size() ? integers.data() : nullptr});
  }
  return all.data();
}

const SampanValue* const* Description::list(const Outline& outline, const std::vector<size_t>& slots) {
  std::vector<const SampanValue*>& all = lists_.emplace_back();
  for (const size_t slot : slots) all.push_back(&values_[outline.value_in_slot[slot]]);
  return all.data();
}

void Description::link_readers() {
  readers_.resize(values_.size());
  for (const SampanNode& node : nodes_) {
    for (size_t i = 0; i < node.operand_count; ++i) readers_[node.operands[i]->index].push_back(&node);
    for (size_t i = 0; i < node.result_count; ++i) values_[node.results[i]->index].producer = &node;
  }
  for (SampanValue& value : values_) {
    value.reader_count = readers_[value.index].size();
    value.readers = readers_[value.index].data();
  }
}

}  // namespace sampan::plugin
