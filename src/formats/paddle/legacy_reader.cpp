// The protobuf `ProgramDesc` of Paddle 1.x and 2.x. The case labels are the field numbers of framework.proto.
#include <unordered_map>

#include "base/check.h"
#include "formats/limits.h"
#include "formats/paddle/readers.h"
#include "formats/protobuf.h"

namespace sampan::formats::paddle {
namespace {

using protobuf::Reader;
using std::int64_t;

constexpr std::size_t max_block_depth = 32;

enum VariableType : std::uint8_t {
  tensor = 7,
  feed_list = 9,
  fetch_list = 10,
  tensor_array = 13,
  reader = 15,
  raw = 17
};

/// The last field of this number, or nothing.
std::string_view member(std::string_view message, std::uint64_t number) {
  std::string_view found;
  for (Reader field(message); field.next();) {
    if (field.number() == number) found = field.bytes();
  }
  return found;
}

int64_t integer_member(std::string_view message, std::uint64_t number) {
  int64_t found = 0;
  for (Reader field(message); field.next();) {
    if (field.number() == number) found = field.integer();
  }
  return found;
}

Attribute read_scalar(std::string_view message) {
  for (Reader field(message); field.next();) {
    if (field.number() == 2 || field.number() == 3) return field.integer();
    if (field.number() == 4) return field.real();
  }
  return "complex";
}

class LegacyReader {
 public:
  ProgramDesc read(std::string_view message) && {
    for (Reader field(message); field.next();) {
      if (field.number() == 1) unread_blocks_.emplace_back(field.bytes());
      if (field.number() == 4) program_.writer.version = integer_member(field.bytes(), 1);
    }
    program_.main = read_block(0);
    program_.inputs = by_column(std::move(feeds_));
    program_.outputs = by_column(std::move(fetches_));
    program_.set_parameters(std::move(stored_));
    return std::move(program_);
  }

 private:
  using Ports = std::vector<std::pair<int64_t, Port>>;

  Block read_block(int64_t index) {
    require<ModelError>(index >= 0 && index < std::ssize(unread_blocks_) && unread_blocks_[index], "block ", index,
                        " is missing or is used twice");
    require<ModelError>(scopes_.size() < max_block_depth, "blocks are nested more than ", max_block_depth, " deep");
    const std::string_view message = *std::exchange(unread_blocks_[index], std::nullopt);
    scopes_.emplace_back();
    for (Reader field(message); field.next();) {
      if (field.number() == 3) read_variable(field.bytes());
    }
    Block block;
    for (Reader field(message); field.next();) {
      if (field.number() != 4) continue;
      Operation operation = read_operation(field.bytes());
      if (operation.type == "feed") {
        add_port(operation, operation.outputs, feeds_);
      } else if (operation.type == "fetch") {
        add_port(operation, operation.inputs, fetches_);
      } else {
        require_room_for_op(block.operations.size());
        block.operations.push_back(std::move(operation));
      }
    }
    scopes_.pop_back();
    return block;
  }

  void read_variable(std::string_view message) {
    const std::string_view name = member(message, 1);
    const std::string_view type = member(message, 2);
    const int64_t kind = integer_member(type, 1);
    Variable variable;
    if (kind == tensor || kind == tensor_array) {
      variable = read_tensor_description(member(member(type, kind == tensor ? 3 : 4), 1));
      if (kind == tensor_array) variable.kind = Variable::Kind::tensor_array;
    }
    variable.name = name;
    const VariableId id = scopes_.back()[name] = program_.declare(std::move(variable));
    const bool has_data = kind != feed_list && kind != fetch_list && kind != reader && kind != raw;
    if (scopes_.size() == 1 && has_data && integer_member(message, 3) != 0) stored_.push_back(id);
  }

  VariableId variable_named(std::string_view name) {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->find(name); found != scope->end()) return found->second;
    }
    return scopes_.front()[name] = program_.declare({std::string(name)});
  }

  Operation read_operation(std::string_view message) {
    Operation operation;
    for (Reader field(message); field.next();) {
      switch (field.number()) {
        case 1: operation.inputs.push_back(read_slot(field.bytes())); break;
        case 2: operation.outputs.push_back(read_slot(field.bytes())); break;
        case 3: operation.type = field.bytes(); break;
        case 4: read_attribute(field.bytes(), operation); break;
        default: break;
      }
    }
    return operation;
  }

  Slot read_slot(std::string_view message) {
    Slot slot;
    for (Reader field(message); field.next();) {
      if (field.number() == 1) slot.name = field.bytes();
      if (field.number() == 2 && field.bytes() != "@EMPTY@") slot.variables.push_back(variable_named(field.bytes()));
    }
    return slot;
  }

  void read_attribute(std::string_view message, Operation& operation) {
    std::string_view name;
    Attribute::Integers integers;
    Attribute::Reals reals;
    Attribute::Strings strings;
    Attribute value;
    Shape blocks;
    std::vector<VariableId> variables;
    for (Reader field(message); field.next();) {
      switch (field.number()) {
        case 1: name = field.bytes(); break;
        case 3:
        case 6:
        case 10:
        case 11:
        case 13:
        case 15: field.append_integers(integers); break;
        case 4:
        case 7: field.append_floats(reals); break;
        case 16:
        case 19: field.append_doubles(reals); break;
        case 5:
        case 8: strings.emplace_back(field.bytes()); break;
        case 12:
        case 14: field.append_integers(blocks); break;
        case 17:
        case 18: variables.push_back(variable_named(field.bytes())); break;
        case 20:
        case 21: value.extend(read_scalar(field.bytes())); break;
        default: break;
      }
      if (name == "op_callstack") return;  // most of a published file
    }
    for (const int64_t index : blocks) operation.blocks.push_back(read_block(index));
    if (!variables.empty()) return operation.inputs.push_back({std::string(name), std::move(variables)});
    if (!integers.empty()) value = std::move(integers);
    if (!reals.empty()) value = std::move(reals);
    if (!strings.empty()) value = std::move(strings);
    operation.attributes.emplace(name, std::move(value));
  }

  void add_port(const Operation& operation, const std::vector<Slot>& slots, Ports& ports) const {
    const auto column = operation.attributes.find("col");
    const bool has_column = column != operation.attributes.end() && column->second.size() == 1 &&
                            std::holds_alternative<Attribute::Integers>(column->second.items);
    require<ModelError>(scopes_.size() == 1 && has_column && slots.size() == 1 && slots[0].variables.size() == 1, "a ",
                        operation.type, " op must be in block 0 and have a column and one variable");
    const VariableId variable = slots[0].variables[0];
    ports.emplace_back(std::get<Attribute::Integers>(column->second.items)[0],
                       Port{program_.variables[variable].name, variable});
  }

  ProgramDesc program_;
  std::vector<std::optional<std::string_view>> unread_blocks_;
  std::vector<std::unordered_map<std::string_view, VariableId>> scopes_;
  std::vector<VariableId> stored_;
  Ports feeds_;
  Ports fetches_;
};

}  // namespace

bool looks_like_legacy(std::string_view bytes) { return bytes.starts_with('\n'); }  // the tag of the first block

ProgramDesc read_legacy(std::string_view bytes) { return LegacyReader().read(bytes); }

Variable read_tensor_description(std::string_view message) {
  Variable variable{{}, Variable::Kind::tensor};
  for (Reader field(message); field.next();) {
    if (field.number() == 1) variable.dtype = dtype_of_code(field.integer());
    if (field.number() == 2) field.append_integers(variable.shape);
  }
  return variable;
}

}  // namespace sampan::formats::paddle
