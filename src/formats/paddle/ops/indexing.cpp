// Ops that pick parts of a tensor.
#include <algorithm>

#include "formats/paddle/call.h"
#include "formats/paddle/ops/any_axis.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/composites.h"
#include "ops/gather.h"
#include "ops/reshape.h"
#include "ops/select.h"
#include "ops/sizes.h"
#include "ops/slice.h"

namespace sampan::formats::paddle {
namespace {

using namespace ir;

constexpr int64_t max_parts = 1 << 12;

Value equals(Value list, double number) { return binary(BinaryFunction::equal, list, scalar_like(list, number)); }
Value both(Value a, Value b) { return binary(BinaryFunction::logical_and, a, b); }
bool may_be(const Size& size, int64_t number) {
  return size.is_number() ? size == number : number >= 0 || !size.is_non_negative();
}

/// `x[i]` is written as the slice from i to i + 1 whose axis is then dropped, so for i = -1 an end of 0 is the far end.
Value ends_for_indices(const Call& op, Value starts, Value ends) {
  const Shape axes = op.integers("axes");
  const Shape dropped = op.integers("decrease_axis");
  const Dims first = list_entries(starts.type(), "starts");
  const Dims last = list_entries(ends.type(), "ends");
  if (first.size() != axes.size() || last.size() != axes.size()) return ends;  // the slice says what is wrong
  Shape may_wrap;
  for (size_t i = 0; i < axes.size(); ++i) {
    may_wrap.push_back(std::ranges::count(dropped, axes[i]) > 0 && may_be(first[i], -1) && may_be(last[i], 0) ? 1 : 0);
  }
  if (std::ranges::count(may_wrap, 1) == 0) return ends;
  const Value wraps = both(equals(integers(op.graph(), may_wrap), 1), both(equals(starts, -1), equals(ends, 0)));
  return select(wraps, scalar_like(ends, Slice::beyond), ends);
}

/// The ends as the IR means them. `steps` may be none.
Value read_ends(const Call& op, Value starts, Value steps) {
  Value ends = ends_for_indices(op, starts, op.size_list("ends"));
  if (steps && op.writer().is_before(3, 0)) {
    // Those releases wrote an end of -1 for "backwards through index 0".
    const Value backwards = less(steps, scalar_like(steps, 0));
    if (!backwards.is_constant() || std::ranges::count(elements<int64_t>(backwards.tensor()), 1) > 0) {
      ends = select(both(backwards, equals(ends, -1)), scalar_like(ends, -Slice::beyond), ends);
    }
  }
  return ends;
}

Value lower_slice(const Call& op) {
  const Value starts = op.size_list("starts");
  const Value steps = op.has("strides") ? op.size_list("strides") : Value();
  return squeeze(slice(op.x(), op.axes("axes"), starts, read_ends(op, starts, steps), steps), op.axes("decrease_axis"));
}

/// The value is shaped for the slice as Python shows it: without the indexed axes, and with those that `None` added.
Value value_for_slice(const Call& op, Value value) {
  constexpr int added = -1;
  const size_t rank = op.x().rank();
  const Axes dropped = op.axes("decrease_axis");
  const Axes nones = op.axes("none_axes");
  Axes shown;
  auto none = nones.begin();
  for (const int axis : axis_range(0, rank)) {
    for (; none != nones.end() && *none <= axis; ++none) shown.push_back(added);
    if (std::ranges::count(dropped, axis) == 0) shown.push_back(axis);
  }
  shown.insert(shown.end(), nones.end() - none, added);
  return reshape_by(value, [&](const Dims& given) {
    Dims dims(rank, 1);
    for (size_t back = 1; back <= given.size(); ++back) {
      const Size& size = given[given.size() - back];
      const int axis = back <= shown.size() ? shown[shown.size() - back] : added;
      require(axis != added || !differ(size, 1), "a value of shape ", value.shape(),
              " has too many axes for the slice");
      if (axis != added) dims[axis] = size;
    }
    return dims;
  });
}

Value lower_set_value(const Call& op) {
  const Value x = op.x();
  Value value = op.optional_input("ValueTensor");
  if (!value) value = op.graph().constant(op.tensor("values", x.dtype()).reshaped(op.integers("shape")));
  const Axes axes = op.axes("axes");
  const Value starts = op.size_list("starts");
  const Value steps = op.has("steps") ? op.size_list("steps") : integers(op.graph(), Shape(axes.size(), 1));
  return emit(ReplaceSlice{{axes}},
              {x, starts, read_ends(op, starts, steps), steps, value_for_slice(op, cast(value, x.dtype()))});
}

/// A size of -1 takes the rest of its axis.
Value lower_crop(const Call& op) {
  const Value x = op.x();
  const Value starts = op.has("offsets") ? op.size_list("offsets") : integers(op.graph(), Shape(x.rank()));
  const Value given = op.size_list("shape");
  const Value sizes = select(equals(given, -1), shape_of(x) - starts, given);
  return reshape(slice(x, axis_range(0, x.rank()), starts, starts + sizes), sizes);  // refuses a crop that sticks out
}

std::vector<Value> lower_unstack(const Call& op) {
  const Value x = op.x();
  const int axis = normalize_axis(op.integer("axis", 0), x.rank());
  const int64_t given = op.integer("num", 0);
  require<UnsupportedError>(given > 0 || x.dim(axis).is_number(), "axis ", axis, " of ", x.shape(),
                            " must have a fixed size");
  const int64_t count = given > 0 ? given : x.dim(axis).number();
  require(count <= max_parts, count, " parts are above the limit of ", max_parts);
  const Value whole = reshape_by(x, [&](Dims dims) {
    dims[axis] = count;
    return dims;
  });
  std::vector<Value> parts;
  for (int64_t i = 0; i < count; ++i) parts.push_back(squeeze(slice(whole, axis, i, i + 1), {axis}));
  return parts;
}

/// The size of each part, as a vector of one.
std::vector<Value> part_sizes(const Call& op, Value length) {
  if (const int64_t count = op.integer("num", 0); count > 0) {
    require(count <= max_parts, "num=", count, " is above the limit of ", max_parts);
    return {static_cast<size_t>(count), binary(BinaryFunction::floor_divide, length, integers(op.graph(), {count}))};
  }
  const Value sections = op.size_list("sections");
  const Dims known = list_entries(sections.type(), "sections");
  require(!known.empty() && std::count(known.begin(), known.end(), -1) <= 1, "cannot split into sections ", known);
  std::vector<Value> sizes;
  Value rest = length;
  for (int64_t i = 0; i < std::ssize(known); ++i) {
    require(known[i] == -1 || !is_negative(known[i]), "cannot split into sections ", known);
    sizes.push_back(slice(sections, 0, i, i + 1));
    if (known[i] != -1) rest = rest - maximum(sizes.back(), scalar_like(rest, 0));
  }
  for (size_t i = 0; i < known.size(); ++i) {
    if (may_be(known[i], -1)) {
      const Value taken = maximum(rest, scalar_like(rest, 0));
      sizes[i] = known[i] == -1 ? taken : select(equals(sizes[i], -1), taken, sizes[i]);
    }
  }
  return sizes;
}

std::vector<Value> lower_split(const Call& op) {
  const int axis = normalize_axis(op.integer("axis", 0), op.x().rank());
  return ir::split(op.x(), axis, part_sizes(op, axis_length(op.x(), axis)));
}

Value lower_gather(const Call& op) {
  const Value index = op.input("Index");
  require(index.rank() <= 2, "the index must be a vector or a column, not ", index.shape());
  return gather(op.x(), index.rank() == 2 ? squeeze(index, {1}) : index, op.integer("axis", 0));
}

Value look_up(const Call& op, Value ids) {
  const Value table = op.input("W");
  require(table.rank() == 2, "the table must be a matrix, not ", table.shape());
  const Value rows = gather(table, ids, 0, Negative::refused);
  if (op.integer("padding_idx", -1) == -1) return rows;
  const Value is_padding = binary(BinaryFunction::equal, ids, op.scalar("padding_idx", ids.dtype()));
  return select(unsqueeze(is_padding, -1), scalar_like(rows, 0), rows);
}

}  // namespace

OpMappings indexing_ops() {
  constexpr std::string_view assigning =
      "decrease_axis|decrease_axes values|fp32_values|fp64_values|fp16_values|int32_values|int64_values|bool_values";
  return {
      {"slice", "slice", "Input starts|StartsTensor|StartsTensorList ends|EndsTensor|EndsTensorList -> Out",
       lower_slice},
      {"strided_slice", "strided_slice",
       "Input starts|StartsTensorList|StartsTensor ends|EndsTensorList|EndsTensor "
       "strides|StridesTensorList|StridesTensor -> Out",
       lower_slice},
      {"set_value", "set_value_with_tensor",
       "Input ValueTensor starts|StartsTensorList ends|EndsTensorList steps|StepsTensorList -> Out", lower_set_value,
       assigning},
      {"", "set_value", "Input starts ends steps -> Out", lower_set_value, assigning},
      {"crop_tensor", "crop", "X shape|ShapeTensor|Shape offsets|OffsetsTensor|Offsets -> Out", lower_crop},
      {"unstack", "unstack", "X -> Y", lower_unstack},
      {"unbind", "unbind", "X -> Out", lower_unstack},
      {"split", "split", "X sections|SectionsTensorList axis|AxisTensor -> Out", along_any_axis("axis", lower_split)},
      {"", "split_with_num", "X axis -> Out", along_any_axis("axis", lower_split)},
      {"gather", "gather", "X Index axis|Axis -> Out", along_any_axis("axis", lower_gather)},
      {"lookup_table_v2", "embedding", "Ids W -> Out", [](const Call& op) { return look_up(op, op.x()); }},
      {"lookup_table", "", "Ids W -> Out", [](const Call& op) { return look_up(op, squeeze(op.x(), {-1})); }},
  };
}

}  // namespace sampan::formats::paddle
