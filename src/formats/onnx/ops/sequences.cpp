// Sequences, as exporters write them for lists of tensors. None can enter or leave a graph, a branch or a loop.
#include "formats/onnx/call.h"
#include "formats/onnx/ops/helpers.h"
#include "ops/arange.h"
#include "ops/concat.h"
#include "ops/slice.h"

namespace sampan::formats::onnx {
namespace {

using namespace ir;

std::vector<Value> items_of(const Call& op) {
  const Sequence& sequence = op.sequence();
  require<UnsupportedError>(!sequence.whole, "the length of the sequence must be fixed and small");
  std::vector<Value> items;
  for (const Value item : sequence.items) items.push_back(op.frame().scope().local(item));
  return items;
}

/// Among `count` items, and `beyond` places after them.
int64_t position_among(const Call& op, int64_t count, int64_t beyond, std::optional<int64_t> otherwise = {}) {
  const int64_t position = op.integer("position", otherwise);
  require(position >= -count && position < count + beyond, "position ", position, " is out of range for a sequence of ",
          count);
  return position < 0 ? position + count : position;
}

Value part_count(Value whole, int axis, Value step) {
  const Value length = length_of(whole, axis);
  return step ? (length + as_scalar(step) - 1) / as_scalar(step) : length;
}

Value part_at(Value whole, int axis, Value step, Value position) {
  if (!step) return gather(whole, position, axis);
  const Value start = gather(arange(part_count(whole, axis, step)), position, 0) * step;
  return slice(whole, {axis}, start, start + step);
}

Results lower_split_to_sequence(const Call& op) {
  constexpr int64_t most_items = 1024;
  const Value x = op.x();
  const int axis = op.axis(x.rank(), 0);
  const Value given = op.optional_input("split");
  if (given && given.rank() > 0) return Sequence{split_by_sizes(x, axis, op.list("split"))};
  const Value step = given ? op.list("split") : op.flag("keepdims", true) ? integers(op.graph(), {1}) : Value();
  require(!step || scalar_value(step).value_or(1) > 0, "the parts must not be empty");
  const std::optional<double> count = scalar_value(part_count(x, axis, step));
  if (!count || *count > most_items) return Sequence{{}, x, axis, step};
  Sequence sequence;
  for (int64_t i = 0; i < static_cast<int64_t>(*count); ++i)
    sequence.items.push_back(part_at(x, axis, step, scalar(op.graph(), DType::int64, static_cast<double>(i))));
  return sequence;
}

/// The tensor that a sequence is cut from, and the length of its parts, in the scope of `op`.
std::pair<Value, Value> cut_from(const Call& op) {
  const Sequence& sequence = op.sequence();
  Scope& scope = op.frame().scope();
  return {scope.local(sequence.whole), sequence.step ? scope.local(sequence.step) : Value()};
}

Value lower_sequence_at(const Call& op) {
  const Sequence& sequence = op.sequence();
  if (!sequence.whole && op.is_fixed("position"))
    return op.frame().scope().local(sequence.items[position_among(op, std::ssize(sequence.items), 0)]);
  const Value position = as_scalar(op.list("position"));
  if (!sequence.whole) return gather(stack(items_of(op), 0), position, 0);
  const auto [whole, step] = cut_from(op);
  return part_at(whole, sequence.axis, step, position);
}

Value lower_sequence_length(const Call& op) {
  if (!op.sequence().whole) return scalar(op.graph(), DType::int64, static_cast<double>(op.sequence().items.size()));
  const auto [whole, step] = cut_from(op);
  return part_count(whole, op.sequence().axis, step);
}

Results lower_sequence_insert(const Call& op) {
  std::vector<Value> items = items_of(op);
  items.insert(items.begin() + position_among(op, std::ssize(items), 1, std::ssize(items)), op.input("tensor"));
  return Sequence{std::move(items)};
}

Results lower_sequence_erase(const Call& op) {
  std::vector<Value> items = items_of(op);
  items.erase(items.begin() + position_among(op, std::ssize(items), 0, -1));
  return Sequence{std::move(items)};
}

}  // namespace

OpMappings sequence_ops() {
  return {
      {"ConcatFromSequence", "sequence[] : axis new_axis",
       [](const Call& op) { return (op.flag("new_axis") ? stack : concat)(items_of(op), op.integer("axis")); }},
      {"SequenceAt", "sequence[] position", lower_sequence_at},
      {"SequenceConstruct", "...", [](const Call& op) { return Sequence{op.rest()}; }},
      {"SequenceEmpty", ": dtype", [](const Call&) { return Sequence{}; }},
      {"SequenceErase", "sequence[] position", lower_sequence_erase},
      {"SequenceInsert", "sequence[] tensor position", lower_sequence_insert},
      {"SequenceLength", "sequence[]", lower_sequence_length},
      {"SplitToSequence", "input split : axis keepdims", lower_split_to_sequence},
  };
}

}  // namespace sampan::formats::onnx
