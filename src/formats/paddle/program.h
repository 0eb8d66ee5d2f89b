// A Paddle program as both readers describe it. It is not SSA: an op may write a variable that already has a value,
// also one of an enclosing block. PIR's in-place ops appear that way, and its tuples as slots with several variables.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/paddle/attribute.h"
#include "sampan/tensor.h"

namespace sampan::formats::paddle {

enum class Format : std::uint8_t { legacy, pir };

/// Who wrote a file. It means what that release meant.
struct Writer {
  Format format = Format::legacy;
  std::int64_t version = 0;  ///< major * 1000000 + minor * 1000 + patch; 0, for unknown, counts as the newest

  static constexpr std::int64_t release(std::int64_t major, std::int64_t minor) {
    return (major * 1000 + minor) * 1000;
  }
  bool is_before(int major, int minor) const { return version > 0 && version < release(major, minor); }
};

/// A declaration. Only those of inputs and parameters are binding; the rest are hints.
struct Variable {
  enum class Kind : std::uint8_t { tensor, tensor_array, other };

  std::string name;
  Kind kind = Kind::other;
  std::optional<DType> dtype = std::nullopt;  ///< none if Sampan has no such type
  Shape shape = {};                           ///< -1 is unknown
};

/// An index into `ProgramDesc::variables`.
using VariableId = std::size_t;

/// What is connected to one input or output of an op. PIR's slots have no names and go by position. A legacy attribute
/// that names variables is an input slot of its name.
struct Slot {
  std::string name;
  std::vector<VariableId> variables;
};

struct Operation;

struct Block {
  std::vector<VariableId> arguments;  ///< PIR only
  std::vector<Operation> operations;
  std::vector<VariableId> results;  ///< PIR only: what it yields
};

struct Operation {
  std::string type;  ///< without PIR's dialect, if that is pd_op
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  Attributes attributes;
  std::vector<Block> blocks;  ///< of control flow
};

/// An input or output of the model.
struct Port {
  std::string name;
  VariableId variable;
};

struct ProgramDesc {
  Writer writer;
  std::vector<Variable> variables;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<VariableId> parameters;  ///< in the order of a combined parameter file
  Block main;                          ///< without the ops that stand for inputs, outputs and parameters

  VariableId declare(Variable variable);
  /// Takes the parameters in any order.
  void set_parameters(std::vector<VariableId> stored);
};

/// The ports, given with their `col` attributes, in that order.
std::vector<Port> by_column(std::vector<std::pair<std::int64_t, Port>> ports);

/// Removes the ops of the main block that no output needs.
void prune(ProgramDesc& program);

/// For each variable, whether an op reads it or it is an output.
std::vector<bool> used_variables(const ProgramDesc& program);

/// The dtype with this number in Paddle's `VarType`, if Sampan has it.
std::optional<DType> dtype_of_code(std::int64_t code);

}  // namespace sampan::formats::paddle
