// Tensor arrays. The IR's array ops trust their operand, so a variable that is declared as an array only ever takes its
// value from one of them or from another such variable.
#include "formats/paddle/importer.h"
#include "ops/array.h"
#include "ops/constants.h"
#include "ops/slice.h"

namespace sampan::formats::paddle {

using ir::Value;

Value Importer::read_array(VariableId variable) {
  require(is_array(variable), quote(program_.variables[variable].name), " is not a tensor array");
  return read(variable);
}

void Importer::write_array(VariableId variable, Value value) {
  require(is_array(variable), quote(program_.variables[variable].name), " is not a tensor array");
  held_[variable] = {value};
}

ir::Type Importer::item_type(VariableId array) {
  Items& items = items_[array];
  items.is_relied_on = true;
  if (items.type) return *items.type;
  const Variable& declared = program_.variables[array];
  require<UnsupportedError>(declared.dtype.has_value(), "the element type of ", quote(declared.name),
                            " is not supported");
  ir::Type type(declared.dtype.value_or(DType::float32), {});
  for (const int64_t size : declared.shape) type.shape.push_back(size >= 0 ? size : ir::Size::symbol());
  return type;
}

void Importer::widen_items(VariableId array, const ir::Type& item) {
  Items& items = items_[array];
  bool changed = !items.type || items.type->dtype != item.dtype || items.type->rank() != item.rank();
  // Reading an item checks its type, so an array of mixed items gives an error and no wrong answer.
  ir::Type& type = changed ? items.type.emplace(item.dtype, item.shape) : *items.type;
  for (size_t axis = 0; axis < item.rank(); ++axis) {
    if (!type.shape[axis].is_number() || type.shape[axis] == item.shape[axis]) continue;
    type.shape[axis] = ir::Size::symbol();
    changed = true;
  }
  if (changed && items.is_relied_on) ++revisions_;
}

void Importer::connect(VariableId from, VariableId to) {
  if (is_array(from) != is_array(to)) {
    fail("only one of ", quote(program_.variables[from].name), " and ", quote(program_.variables[to].name),
         " is a tensor array");
  }
  if (!is_array(from)) return;
  if (const std::optional<ir::Type> item = items_[from].type) widen_items(to, *item);
}

void Importer::connect(std::span<const VariableId> from, std::span<const VariableId> to) {
  require(from.size() == to.size(), from.size(), " values are given where ", to.size(), " are needed");
  for (size_t i = 0; i < from.size(); ++i) connect(from[i], to[i]);
}

void Importer::add_copy(const Operation& operation, const OpMapping& mapping) {
  const VariableId from = only(input(operation, mapping, 0));
  const VariableId to = only(output(operation, mapping, 0));
  connect(from, to);
  write(to, read(from));
}

void Importer::add_create_array(const Operation& operation, const OpMapping& mapping) {
  write_array(only(output(operation, mapping, 0)), ir::empty_array(graph()));
}

void Importer::add_array_write(const Operation& operation, const OpMapping& mapping) {
  const VariableId array = only(output(operation, mapping, 0));
  const Value item = read_tensor(only(input(operation, mapping, 1)));
  widen_items(array, item.type());
  write_array(array, ir::array_write(read_array(array), read_tensor(only(input(operation, mapping, 2))), item));
}

void Importer::add_array_read(const Operation& operation, const OpMapping& mapping) {
  const VariableId array = only(input(operation, mapping, 0));
  const Value storage = read_array(array);
  const Value index = read_tensor(only(input(operation, mapping, 1)));
  write_tensors(output(operation, mapping, 0), {ir::array_read(storage, index, item_type(array))});
}

void Importer::add_array_length(const Operation& operation, const OpMapping& mapping) {
  write_tensors(output(operation, mapping, 0), {ir::array_length(read_array(only(input(operation, mapping, 0))))});
}

void Importer::add_array_to_tensor(const Operation& operation, const OpMapping& mapping) {
  const VariableId array = only(input(operation, mapping, 0));
  const Value storage = read_array(array);
  const Call op = call(operation, mapping);
  const auto join = op.flag("use_stack") ? ir::array_stack : ir::array_concat;
  const Value joined = join(storage, item_type(array), op.integer("axis", 0));
  write_tensors(output(operation, mapping, 0), {joined});
  write_tensors(output(operation, mapping, 1), {joined.node().result(1)});
}

void Importer::add_array_slice(const Operation& operation, const OpMapping& mapping) {
  const VariableId array = only(input(operation, mapping, 0));
  const VariableId result = only(output(operation, mapping, 0));
  const Value storage = read_array(array);
  const Call op = call(operation, mapping);
  const Value start = op.size_list("starts");
  if (!is_array(result)) return write(result, ir::array_read(storage, start, item_type(array)));
  connect(array, result);
  // `a[-1]` is written as the slice from -1 to 0.
  Value end = op.size_list("ends");
  if (ir::scalar_value(start) == -1 && ir::scalar_value(end) == 0) end = ir::integers(graph(), {ir::Slice::beyond});
  write_array(result, ir::emit(ir::ArraySlice{item_type(array)}, {storage, start, end}));
}

void Importer::add_array_pop(const Operation& operation, const OpMapping& mapping) {
  const VariableId array = only(input(operation, mapping, 0));
  const Value storage = read_array(array);
  const int64_t index = call(operation, mapping).integer("index", -1);
  const Value start = ir::integers(graph(), {index});
  const Value end = ir::integers(graph(), {index == -1 ? ir::Slice::beyond : checked_add(index, 1)});
  write_tensors(output(operation, mapping, 1), {ir::array_read(storage, start, item_type(array))});
  write_array(array, ir::emit(ir::ArraySlice{item_type(array), true}, {storage, start, end}));
}

}  // namespace sampan::formats::paddle
