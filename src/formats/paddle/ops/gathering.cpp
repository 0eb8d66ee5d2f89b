// Ops that read or write at the positions that a tensor names.
#include "formats/paddle/call.h"
#include "ops/arange.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/composites.h"
#include "ops/concat.h"
#include "ops/control_flow.h"
#include "ops/expand.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/scatter.h"
#include "ops/search.h"
#include "ops/sizes.h"
#include "ops/slice.h"
#include "ops/transpose.h"

namespace sampan::formats::paddle {
namespace {

using namespace ir;

Value column(Value matrix, int64_t index) { return squeeze(slice(matrix, 1, index, index + 1), {1}); }

Value lower_scatter(const Call& op) {
  const Value x = op.x();
  const Value ids = op.input("Ids");
  require(ids.rank() <= 2, "the index must be a vector or a column, not ", ids.shape());
  const Value rows = ids.rank() == 2 ? unsqueeze(squeeze(ids, {1}), 1) : unsqueeze(ids, -1);
  Value updates = op.input("Updates");
  if (ids.rank() > 0 && updates.dim(0) != ids.dim(0)) {
    updates = slice(updates, {0}, integers(op.graph(), {0}), slice(shape_of(ids), 0, 0, 1));
  }
  if (op.flag("overwrite", true)) return scatter_nd(x, rows, updates);
  return scatter_nd(scatter_nd(x, rows, filled_like(updates, 0)), rows, updates, Update::add);
}

Value lower_put_along_axis(const Call& op) {
  const Value x = op.x();
  const Value index = op.input("Index");
  const int64_t axis = op.integer("Axis");
  Value values = op.input("Value");
  if (values.shape() != index.shape()) {
    values = slice(values, axis_range(0, index.rank()), integers(op.graph(), Shape(index.rank())), shape_of(index));
  }
  const std::string_view how = op.choice("Reduce", {"assign", "add", "mul", "multiply", "mean", "amax", "amin"});
  const auto put = [&](Value into, Value news, Update update) {
    return scatter_elements(into, index, news, axis, update);
  };
  if (how == "assign") return put(x, values, Update::replace);
  const bool includes_self = op.flag("Include_self", true);
  if (how == "amax" || how == "amin") {
    return put(includes_self ? x : put(x, values, Update::replace), values, how == "amax" ? Update::max : Update::min);
  }
  const bool multiplies = how.starts_with("mul");
  const auto combined = [&](Value into, Value news) {
    if (!includes_self) into = put(into, filled_like(news, multiplies ? 1 : 0), Update::replace);
    return put(into, news, multiplies ? Update::multiply : Update::add);
  };
  const Value total = combined(x, values);
  return how == "mean" ? total / combined(filled_like(x, 1), filled_like(values, 1)) : total;
}

/// NumPy's advanced indices as one tensor of coordinates. A mask stands for the coordinates of its true elements.
Value coordinates(const std::vector<Value>& indices) {
  std::vector<Value> parts;
  for (const Value index : indices) {
    if (index.dtype() != DType::boolean) {
      parts.push_back(cast(index, DType::int64));
      continue;
    }
    const Value found = non_zero(index);
    for (const int axis : axis_range(0, index.rank())) parts.push_back(column(found, axis));
  }
  require(!parts.empty(), "there are no indices");
  for (const Value part : parts) parts[0] = expand(parts[0], shape_of(part));
  for (Value& part : parts) part = expand(part, shape_of(parts[0]));
  return stack(std::move(parts), -1);
}

Value lower_index_put(const Call& op) {
  const Value x = op.x();
  const Value places = coordinates(op.inputs("indices"));
  const Value shape =
      concat({slice(shape_of(places), 0, 0, -1), slice(shape_of(x), 0, places.dim(-1).number(), Slice::beyond)}, 0);
  const Value values = reshape(expand(cast(op.input("value"), x.dtype()), shape), shape);
  return scatter_nd(x, places, values, op.flag("accumulate") ? Update::add : Update::replace);
}

Value lower_index_add(const Call& op) {
  const int64_t axis = op.integer("axis", 0);
  const Value rows = unsqueeze(as_vector(op.input("Index")), 1);
  return swap_axes(scatter_nd(swap_axes(op.x(), 0, axis), rows, swap_axes(op.input("AddValue"), 0, axis), Update::add),
                   0, axis);
}

/// Position i, `counts[i]` times, for each i in turn.
Value repeated_positions(Value counts) {
  const Value zero = scalar_like(counts, 0);
  const Value is_sound = binary(BinaryFunction::less_equal, zero, reduce(Reduction::min, counts, {0}));
  const Value most =
      emit(Guard{"the repeats must not be negative"}, {is_sound, maximum(reduce(Reduction::max, counts, {0}), zero)});
  return column(non_zero(less(arange(most), unsqueeze(counts, 1))), 0);
}

Value lower_repeat_interleave(const Call& op) {
  const Value x = op.x();
  const int axis = normalize_axis(op.integer("dim", 0), x.rank());
  const Value counts = op.size_list("Repeats");
  if (counts.dim(0) == 1) {
    const Value copies = concat({counts, integers(op.graph(), Shape(x.rank() - axis - 1, 1))}, 0);
    return flatten(expand(unsqueeze(x, axis + 1), copies), axis, axis + 2);
  }
  return gather(x, repeated_positions(reshape(counts, axis_length(x, axis))), axis);
}

/// Row i comes from the candidate that `Ids[i]` names.
Value lower_multiplex(const Call& op) {
  const Value ids = cast(as_vector(op.input("Ids")), DType::int64);
  return gather_nd(stack(op.inputs("X"), 0), stack({ids, positions_along(ids, 0)}, 1));
}

Value lower_bincount(const Call& op) {
  const Value x = cast(op.x(), DType::int64);
  require(x.rank() == 1, "takes a vector, not shape ", x.shape());
  const Value bins = arange(maximum(reduce(Reduction::max, x, {0}) + 1, op.scalar("minlength", DType::int64, 0)));
  Value weights = op.optional_input("Weights");
  weights = !weights ? filled_like(x, 1) : weights.dtype() == DType::float32 ? weights : cast(weights, DType::float64);
  const Value zeros = expand(scalar_like(weights, 0), shape_of(bins));
  return scatter_elements(zeros, gather(bins, x, 0, Negative::refused), weights, 0, Update::add);
}

}  // namespace

OpMappings gathering_ops() {
  constexpr std::string_view along_axis = "Axis|axis Reduce|reduce Include_self|include_self";
  return {
      {"gather_nd", "gather_nd", "X Index -> Out", [](const Call& op) { return gather_nd(op.x(), op.input("Index")); }},
      {"index_select", "index_select", "X Index -> Out",
       [](const Call& op) { return gather(op.x(), as_vector(op.input("Index")), op.integer("dim", 0)); }, "dim|axis"},
      {"index_sample", "index_sample", "X Index -> Out",
       [](const Call& op) { return gather_elements(op.x(), op.input("Index"), 1); }},
      {"take_along_axis", "take_along_axis", "Input Index -> Result",
       [](const Call& op) { return gather_elements(op.x(), op.input("Index"), op.integer("Axis")); }, along_axis},
      {"put_along_axis", "put_along_axis", "Input Index Value -> Result", lower_put_along_axis, along_axis},
      {"scatter", "scatter", "X Ids Updates -> Out", lower_scatter},
      {"scatter_nd_add", "scatter_nd_add", "X Index Updates -> Out",
       [](const Call& op) { return scatter_nd(op.x(), op.input("Index"), op.input("Updates"), Update::add); }},
      {"index_put", "index_put", "x indices value -> out", lower_index_put},
      {"index_add", "index_add", "X Index AddValue -> Out", lower_index_add},
      {"repeat_interleave", "repeat_interleave repeat_interleave_with_tensor_index", "X Repeats|RepeatsTensor -> Out",
       lower_repeat_interleave, "dim|axis Repeats|repeats"},
      {"masked_select", "masked_select", "X Mask -> Y",
       [](const Call& op) { return masked_select(op.x(), op.input("Mask")); }},
      {"where_index", "nonzero", "Condition -> Out", [](const Call& op) { return non_zero(op.x()); }},
      {"multiplex", "multiplex", "X Ids -> Out", lower_multiplex},
      {"bincount", "bincount", "X Weights minlength -> Out", lower_bincount},
  };
}

}  // namespace sampan::formats::paddle
