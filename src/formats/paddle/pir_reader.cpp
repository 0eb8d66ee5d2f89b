// The JSON program of Paddle 3.x.
#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/check.h"
#include "formats/json.h"
#include "formats/limits.h"
#include "formats/paddle/readers.h"

namespace sampan::formats::paddle {
namespace {

using std::int64_t;
using Variables = std::vector<VariableId>;

/// Tuples are copied wherever they are used, so without a limit a small file could ask for huge lists.
constexpr std::size_t max_connections = 1 << 24;

std::string op_type(std::string_view name) {
  constexpr std::array dialects{"builtin.", "", "cf.", "custom_op.", "dist_op."};
  const bool is_numbered = name.size() > 2 && name[1] == '.' && name[0] >= '0' && name[0] <= '4';
  return is_numbered ? text(dialects.at(name[0] - '0'), name.substr(2)) : std::string(name);
}

/// The operand that an in-place op overwrites with its first result.
std::optional<std::size_t> overwritten_operand(std::string_view type) {
  if (type == "assign_out_") return 1;
  if (type == "array_pop") return 0;
  // These change nothing, or only state that serves training.
  const bool is_pure = type == "share_data_" || type == "rnn_" || type.ends_with("batch_norm_") ||
                       type.find("quantize") != std::string_view::npos;
  return type.ends_with('_') && !is_pure ? std::optional<std::size_t>(0) : std::nullopt;
}

std::optional<DType> read_dtype(json::Value type) {
  constexpr std::pair<std::string_view, DType> names[] = {
      {"0.t_f32", DType::float32},   {"0.t_i64", DType::int64},   {"0.t_i32", DType::int32},
      {"0.t_bool", DType::boolean},  {"0.t_f64", DType::float64}, {"0.t_f16", DType::float16},
      {"0.t_bf16", DType::bfloat16}, {"0.t_i8", DType::int8},     {"0.t_ui8", DType::uint8},
      {"0.t_i16", DType::int16},     {"0.t_index", DType::int64}};
  const std::string_view given = type["#"].string();
  for (const auto& [name, dtype] : names) {
    if (name == given) return dtype;
  }
  return std::nullopt;
}

Variable read_variable(std::string name, json::Value type) {
  Variable variable{std::move(name)};
  const std::string_view kind = type["#"].string();
  if (kind != "0.t_dtensor" && kind != "1.t_dense_tensor_array") return variable;
  variable.kind = kind == "0.t_dtensor" ? Variable::Kind::tensor : Variable::Kind::tensor_array;
  variable.dtype = read_dtype(type["D"].item(0));
  for (const json::Value size : type["D"].item(1)) variable.shape.push_back(size.integer());
  return variable;
}

double non_finite(std::string_view name) {
  require<ModelError>(name == "NaN" || name == "INF" || name == "-INF", "the number ", quote(name), " is unknown");
  return name == "NaN" ? std::nan("") : name == "INF" ? HUGE_VAL : -HUGE_VAL;
}

/// Takes a bare value, a list, or a value tagged with its kind.
Attribute read_attribute(json::Value value) {
  switch (value.kind()) {
    case json::Kind::null: return {};
    case json::Kind::integer: return value.integer();
    case json::Kind::real: return value.real();
    case json::Kind::string: return std::string(value.string());
    case json::Kind::array: {
      Attribute list;
      for (const json::Value item : value) list.extend(read_attribute(item));
      return list;
    }
    case json::Kind::object: break;
  }
  const std::string_view kind = value["#"].string();
  if (const auto name = value.find("VD")) return non_finite(name->string());
  const std::optional<json::Value> data = value.find("D");
  if (!data || kind == "1.a_place" || kind == "0.a_type") return {};
  if (kind == "0.a_c64" || kind == "0.a_c128") return "complex";
  return read_attribute(kind == "1.a_scalar" ? data->item(1) : *data);
}

json::Value attribute_of(json::Value op, std::string_view name) {
  for (const json::Value attribute : op["A"]) {
    if (attribute["N"].string() == name) return attribute["AT"]["D"];
  }
  fail<ModelError>("op ", quote(op["#"].string()), " lacks the attribute ", quote(name));
}

class PirReader {
 public:
  ProgramDesc read(json::Value root) && {
    const std::optional<json::Value> base = root.find("base_code");
    require<ModelError>(base && (*base)["magic"].string() == "pir", "the file is JSON, but not a Paddle program");
    // Paddle 3.0 writes version 1, and each minor release has added one. 0 is a development build.
    const int64_t version = (*base)["version"].integer();
    program_.writer = {Format::pir, version > 0 && version < 1000 ? Writer::release(3, version - 1) : 0};
    program_.main = read_region(root["program"]["regions"].item(0));
    program_.outputs = by_column(std::move(fetches_));
    program_.set_parameters(std::move(stored_));
    return std::move(program_);
  }

 private:
  Block read_region(json::Value region) {
    const json::Value source = region["blocks"].item(0);
    Block block;
    for (const json::Value argument : source["args"]) {
      for (const VariableId variable : define(argument["#"].integer(), argument["TT"])) {
        block.arguments.push_back(variable);
      }
    }
    for (const json::Value op : source["ops"]) read_op(op, block);
    return block;
  }

  void read_op(json::Value op, Block& block) {
    const std::string_view name = op["#"].string();
    if (name == "p") {
      read_parameter(op);
    } else if (name == "1.data" || name == "1.feed") {
      program_.inputs.push_back({std::string(attribute_of(op, "name").string()), only(define(op["O"].item(0)))});
    } else if (name == "1.fetch") {
      const Port port{std::string(attribute_of(op, "name").string()), only(operands(op))};
      fetches_.emplace_back(attribute_of(op, "col").integer(), port);
      for (const json::Value result : op["O"]) bind(result["%"].integer(), {port.variable});
    } else if (name == "2.yield") {
      block.results = operands(op);
    } else if (name == "0.combine") {
      bind(op["O"].item(0)["%"].integer(), operands(op));
    } else if (name == "0.split") {
      const Variables tuple = operands(op);
      int64_t index = 0;
      for (const json::Value result : op["O"]) bind(result["%"].integer(), {element(tuple, index++)});
    } else if (name == "0.slice") {
      bind(op["O"].item(0)["%"].integer(), {element(operands(op), attribute_of(op, "index").integer())});
    } else {
      require_room_for_op(block.operations.size());
      block.operations.push_back(read_operation(op));
    }
  }

  void read_parameter(json::Value op) {
    const std::optional<json::Value> flags = op.find("OA");
    // One that is not persistable, such as the dropout state of an RNN, has no record and is treated as absent.
    if (flags && flags->item(0).integer() == 0) return bind(op["O"]["%"].integer(), {});
    const std::string_view name = op["A"].item(3).string();
    const auto [entry, is_new] = parameters_.try_emplace(name);
    if (is_new) {
      entry->second = program_.declare(read_variable(std::string(name), op["O"]["TT"]));
      stored_.push_back(entry->second);
    }
    bind(op["O"]["%"].integer(), {entry->second});
  }

  Operation read_operation(json::Value op) {
    Operation operation{op_type(op["#"].string())};
    for (const json::Value operand : op["I"]) operation.inputs.push_back({{}, variables_of(operand)});
    for (const json::Value attribute : op["A"]) {
      const std::string_view name = attribute["N"].string();
      if (name == "struct_name" || name == "op_callstack" || name == "op_dist_attr") continue;
      operation.attributes.emplace(name, read_attribute(attribute["AT"]));
    }
    if (const auto regions = op.find("regions")) {
      for (const json::Value region : *regions) operation.blocks.push_back(read_region(region));
    }
    const std::optional<std::size_t> overwritten = overwritten_operand(operation.type);
    for (const json::Value result : op["O"]) {
      if (operation.outputs.empty() && overwritten && *overwritten < operation.inputs.size()) {
        operation.outputs.push_back(operation.inputs[*overwritten]);
        bind(result["%"].integer(), operation.outputs[0].variables);
      } else {
        operation.outputs.push_back({{}, define(result)});
      }
    }
    return operation;
  }

  Variables define(json::Value result) {
    const int64_t id = result["%"].integer();
    return id == 0 ? Variables() : define(id, result["TT"]);
  }

  Variables define(int64_t id, json::Value type) {
    Variables variables;
    if (type["#"].string() == "0.t_vec") {
      for (const json::Value item : type["D"]) {
        variables.push_back(program_.declare(read_variable(text("%", id, ".", variables.size()), item)));
      }
    } else {
      variables.push_back(program_.declare(read_variable(text("%", id), type)));
    }
    bind(id, variables);
    return variables;
  }

  void bind(int64_t id, Variables variables) {
    require<ModelError>(id == 0 || values_.emplace(id, std::move(variables)).second, "value %", id,
                        " is defined twice");
  }

  Variables variables_of(json::Value operand) {
    const int64_t id = operand["%"].integer();
    if (id == 0) return {};
    const auto found = values_.find(id);
    require<ModelError>(found != values_.end(), "value %", id, " is used before it is defined");
    connections_ += found->second.size();
    require<ModelError>(connections_ <= max_connections, "the ops have more than ", max_connections, " operands");
    return found->second;
  }

  Variables operands(json::Value op) {
    Variables all;
    for (const json::Value operand : op["I"]) {
      for (const VariableId variable : variables_of(operand)) all.push_back(variable);
    }
    return all;
  }

  static VariableId element(const Variables& tuple, int64_t index) {
    require<ModelError>(index >= 0 && index < std::ssize(tuple), "a tuple of ", tuple.size(), " has no item ", index);
    return tuple[index];
  }

  static VariableId only(const Variables& variables) {
    require<ModelError>(variables.size() == 1, "an input or output must be one value, not ", variables.size());
    return variables[0];
  }

  ProgramDesc program_;
  std::unordered_map<int64_t, Variables> values_;
  std::unordered_map<std::string_view, VariableId> parameters_;
  Variables stored_;
  std::vector<std::pair<int64_t, Port>> fetches_;
  std::size_t connections_ = 0;
};

}  // namespace

bool looks_like_pir(std::string_view bytes) {
  if (bytes.starts_with("\n{\x08")) return false;  // a legacy block of 123 bytes
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  const std::size_t first = bytes.find_first_not_of(" \t\r\n");
  return first != std::string_view::npos && bytes[first] == '{';
}

ProgramDesc read_pir(std::string_view bytes) { return PirReader().read(json::Document(bytes).root()); }

}  // namespace sampan::formats::paddle
