// Ops that depend on the order of the elements' values.
#include "formats/paddle/call.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/composites.h"
#include "ops/gather.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/search.h"
#include "ops/select.h"
#include "ops/sizes.h"
#include "ops/slice.h"
#include "ops/unary.h"

namespace sampan::formats::paddle {
namespace {

using namespace ir;

Direction descending_if(bool descends) { return descends ? Direction::descending : Direction::ascending; }

/// Makes a ranking along `axis` also serve a 0-D input, which is its own first element.
Lowering ranking(Ranking (*rank)(const Call&, Value x, int axis)) {
  return [rank](const Call& op) -> Results {
    const bool is_scalar = op.x().rank() == 0;
    const Value x = is_scalar ? unsqueeze(op.x(), 0) : op.x();
    const auto [values, positions] = rank(op, x, normalize_axis(op.integer("axis", -1), x.rank()));
    if (!is_scalar) return {values, positions};
    return {reshape(values, Shape{}), reshape(positions, Shape{})};
  };
}

Ranking rank_top(const Call& op, Value x, int axis) {
  return top_k(x, op.scalar("k", DType::int64, 1), axis, descending_if(op.flag("largest", true)));
}

Ranking rank_all(const Call& op, Value x, int axis) { return sort(x, axis, descending_if(op.flag("descending"))); }

Ranking rank_kth(const Call& op, Value x, int axis) {
  require(op.integer("k", 1) > 0, "k must be positive");
  const Ranking least = top_k(x, op.scalar("k", DType::int64, 1), axis, Direction::ascending);
  const auto last = [&](Value list) {
    const Value one = slice(list, axis, -1, Slice::beyond);
    return op.flag("keepdim") ? one : squeeze(one, {axis});
  };
  return {last(least.values), last(least.positions)};
}

Results lower_median(const Call& op) {
  const Axes given = op.x().rank() == 0 ? Axes() : op.axes("axis");
  require<UnsupportedError>(given.size() <= 1, "a median over several axes is not supported");
  const Value x = given.empty() ? as_vector(op.x()) : op.x();
  const int axis = given.empty() ? 0 : normalize_axis(given[0], x.rank());
  const Ranking sorted = sort(x, axis);
  const Value length = axis_length(x, axis);
  const auto pick = [&](Value list, Value position) {
    const Value one = gather(list, position, axis, Negative::refused);
    if (given.empty()) return reshape(one, Shape(op.flag("keepdim") ? op.x().rank() : 0, 1));
    return op.flag("keepdim") ? one : squeeze(one, {axis});
  };
  const Value lower = (length - 1) / 2;
  const Value largest = pick(sorted.values, length - 1);
  const Value has_nan = unary(UnaryFunction::is_nan, largest);
  const Value middle = select(has_nan, largest, pick(sorted.values, lower));
  if (op.choice("mode", {"avg", "min"}) == "min") {
    return {middle, select(has_nan, pick(sorted.positions, length - 1), pick(sorted.positions, lower))};
  }
  const DType real = is_float(x.dtype()) ? x.dtype() : DType::float32;
  return (cast(middle, real) + cast(pick(sorted.values, length / 2), real)) / 2;
}

Groups grouped(const Call& op, Grouping grouping) {
  const Value x = op.x();
  const Groups groups = op.has("axis") ? unique(x, op.integer("axis"), grouping) : unique(as_vector(x), 0, grouping);
  const DType dtype = op.dtype("dtype").value_or(DType::int64);
  return {groups.values, cast(groups.first, dtype), cast(groups.inverse, dtype), cast(groups.counts, dtype)};
}

Results lower_unique(const Call& op) {
  const bool is_sorted = op.flag("is_sorted", op.writer().format == Format::pir);
  const Groups groups = grouped(op, is_sorted ? Grouping::sorted : Grouping::first_seen);
  return {groups.values, groups.first, groups.inverse, groups.counts};
}

Results lower_unique_consecutive(const Call& op) {
  const Groups groups = grouped(op, Grouping::consecutive);
  return {groups.values, groups.inverse, groups.counts};
}

/// Counts the entries that come before each value, which for NaN is all of them.
Value lower_search_sorted(const Call& op) {
  const Value given = op.input("Values");
  const DType common = given.dtype() == op.x().dtype() ? given.dtype() : DType::float64;
  const Value entries = cast(op.x().rank() > 1 ? unsqueeze(op.x(), -2) : op.x(), common);
  const Value values = unsqueeze(cast(given, common), -1);
  const Value follows = binary(op.flag("right") ? BinaryFunction::less : BinaryFunction::less_equal, values, entries);
  const Value precedes =
      cast(unary(UnaryFunction::logical_not, follows), op.flag("out_int32") ? DType::int32 : DType::int64);
  return reduce(Reduction::sum, precedes, {-1}, ReducedAxes::dropped);
}

}  // namespace

OpMappings sorting_ops() {
  return {
      {"top_k_v2 top_k", "topk", "X k|K -> Out Indices", ranking(rank_top)},
      {"argsort", "argsort", "X -> Out Indices", ranking(rank_all)},
      {"kthvalue", "kthvalue", "X -> Out Indices", ranking(rank_kth)},
      {"", "median", "X -> Out Indices", lower_median},
      {"unique", "unique", "X -> Out Indices Index Counts", lower_unique},
      {"unique_consecutive", "unique_consecutive", "X -> Out Index Counts", lower_unique_consecutive},
      {"searchsorted", "searchsorted", "SortedSequence Values -> Out", lower_search_sorted},
  };
}

}  // namespace sampan::formats::paddle
