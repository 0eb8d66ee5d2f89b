// Picking, placing and ordering elements.

#include "formats/onnx/call.h"
#include "formats/onnx/ops/helpers.h"
#include "ops/arange.h"
#include "ops/composites.h"
#include "ops/concat.h"
#include "ops/cumulative_sum.h"
#include "ops/expand.h"
#include "ops/search.h"
#include "ops/select.h"
#include "ops/slice.h"
#include "ops/transpose.h"

namespace sampan::formats::onnx {
namespace {

using namespace ir;

Value lower_slice(const Call& op) {
  const Value x = op.x();
  const Value starts = op.list("starts");
  const Value ends = op.list("ends");
  const Value steps = op.has("steps") ? op.list("steps") : integers(op.graph(), Shape(entry_count(starts), 1));
  if (op.is_fixed("axes")) {
    return slice(x, op.has("axes") ? op.axes(x.rank()) : axis_range(0, entry_count(starts)), starts, ends, steps);
  }
  const Value axes = op.list("axes");
  return slice(x, axis_range(0, x.rank()), spread(starts, axes, x.rank(), 0),
               spread(ends, axes, x.rank(), Slice::beyond), spread(steps, axes, x.rank(), 1));
}

/// Without sizes, the parts are equal, except that from opset 18 on the last may be shorter.
Value part_sizes(const Call& op, int axis) {
  const auto count = static_cast<int64_t>(op.output_count());
  require(count > 0 && op.integer("num_outputs", count) == count, "\"num_outputs\" does not fit the ", count,
          " outputs");
  if (op.has("split")) return op.list("split");
  Measure measure(op.graph());
  const Size length = measure(op.x())[axis];
  Dims sizes(count, ceil_div(length, Size(count)));
  if (op.has("num_outputs")) sizes.back() = length - sizes.back() * (count - 1);
  return measure.list(std::move(sizes));
}

Results lower_split(const Call& op) {
  const Value x = op.x();
  const int axis = op.axis(x.rank(), 0);
  const Value sizes = part_sizes(op, axis);
  require(sizes.dim(0) == static_cast<int64_t>(op.output_count()), "has ", op.output_count(), " outputs, but ",
          sizes.dim(0), " sizes");
  return split_by_sizes(x, axis, sizes);
}

Update update_of(const Call& op) { return op.choose<Update>("reduction", {"none", "add", "mul", "max", "min"}); }

Value lower_scatter_elements(const Call& op) {
  return scatter_elements(op.x(), op.input("indices"), op.input("updates"), op.axis(op.x().rank(), 0), update_of(op));
}

Value lower_gather_nd(const Call& op) {
  const int64_t batch_axes = op.integer("batch_dims", 0);
  require(batch_axes >= 0 && batch_axes < std::ssize(op.x().shape()), "batch_dims ", batch_axes, " does not fit ",
          op.x().shape());
  return gather_nd(op.x(), op.input("indices"), batch_axes);
}

Value lower_compress(const Call& op) {
  const Value condition = op.input("condition");
  require(condition.rank() == 1, "the condition must be a vector, not ", condition.shape());
  return gather(op.has("axis") ? op.x() : as_vector(op.x()), as_vector(non_zero(condition)), op.integer("axis", 0));
}

Results lower_top_k(const Call& op) {
  const Direction direction = op.flag("largest", true) ? Direction::descending : Direction::ascending;
  const Ranking best = top_k(op.x(), op.list("k"), op.axis(op.x().rank(), -1), direction);
  return {best.values, best.positions};
}

Results lower_unique(const Call& op) {
  const Groups groups = unique(op.has("axis") ? op.x() : as_vector(op.x()), op.integer("axis", 0),
                               op.flag("sorted", true) ? Grouping::sorted : Grouping::first_seen);
  return {groups.values, groups.first, groups.inverse, groups.counts};
}

Value lower_trilu(const Call& op) {
  const Value diagonal = op.has("k") ? as_scalar(op.list("k")) : scalar(op.graph(), DType::int64, 0);
  return triangle(op.x(), op.flag("upper", true) ? Triangle::upper : Triangle::lower, diagonal);
}

Value lower_reverse_sequence(const Call& op) {
  const Value x = op.x();
  const int time = op.flag("time_axis") ? 1 : 0;
  const int batch = op.flag("batch_axis", true) ? 1 : 0;
  require(x.rank() >= 2 && time != batch, "needs distinct time and batch axes");
  const Value lengths = along_axis(op.list("sequence_lens"), x, batch);
  const Value step = positions_along(x, time);
  return gather_elements(x, expand(select(less(step, lengths), lengths - 1 - step, step), shape_of(x)), time);
}

}  // namespace

std::vector<Value> split_by_sizes(Value x, int axis, Value sizes) {
  require<UnsupportedError>(sizes.dim(0).is_number(), "the number of parts must be fixed");
  std::vector<Value> lengths;
  for (int64_t i = 0; i < sizes.dim(0).number(); ++i) {
    lengths.push_back(slice(sizes, 0, i, i + 1));
    require(scalar_value(lengths.back()).value_or(0) >= 0, "a part has a negative size");
  }
  return ir::split(x, axis, lengths);
}

OpMappings indexing_ops() {
  return {
      {"Compress", "input condition : axis", lower_compress},
      {"Concat", "... : axis", [](const Call& op) { return concat(op.rest(), op.integer("axis")); }},
      {"CumSum", "x axis : exclusive reverse",
       [](const Call& op) {
         return emit(CumulativeSum{op.flag("exclusive"), op.flag("reverse")}, {op.x(), as_scalar(op.input("axis"))});
       }},
      {"Gather", "data indices : axis",
       [](const Call& op) { return gather(op.x(), op.input("indices"), op.integer("axis", 0)); }},
      {"GatherElements", "data indices : axis",
       [](const Call& op) { return gather_elements(op.x(), op.input("indices"), op.integer("axis", 0)); }},
      {"GatherND", "data indices : batch_dims", lower_gather_nd},
      {"NonZero", "X", [](const Call& op) { return transpose(non_zero(op.x()), {1, 0}); }},
      {"ReverseSequence", "input sequence_lens : batch_axis time_axis", lower_reverse_sequence},
      {"Scatter", "data indices updates : axis", lower_scatter_elements},
      {"ScatterElements", "data indices updates : axis reduction", lower_scatter_elements},
      {"ScatterND", "data indices updates : reduction",
       [](const Call& op) { return scatter_nd(op.x(), op.input("indices"), op.input("updates"), update_of(op)); }},
      {"Slice", "data starts ends axes steps : starts ends axes", lower_slice},
      {"Split", "input split : axis num_outputs split", lower_split},
      {"TopK", "X k : axis k largest sorted", lower_top_k},
      {"Trilu", "input k : upper", lower_trilu},
      {"Unique", "X : axis sorted", lower_unique},
  };
}

}  // namespace sampan::formats::onnx
