// Ops that make tensors from settings and shapes.

#include "formats/onnx/call.h"
#include "formats/onnx/ops/helpers.h"
#include "ops/arange.h"
#include "ops/cast.h"
#include "ops/composites.h"
#include "ops/concat.h"
#include "ops/expand.h"
#include "ops/scatter.h"
#include "ops/select.h"

namespace sampan::formats::onnx {
namespace {

using namespace ir;

Value lower_constant(const Call& op) {
  if (op.has("value")) return op.graph().constant(op.tensor("value"));
  if (op.has("value_float")) return as_scalar(op.list("value_float", DType::float32));
  if (op.has("value_floats")) return op.list("value_floats", DType::float32);
  if (op.has("value_int")) return as_scalar(op.list("value_int"));
  return op.list("value_ints");
}

Value lower_constant_of_shape(const Call& op) {
  const Value fill = op.has("value") ? op.graph().constant(op.tensor("value")) : scalar(op.graph(), DType::float32, 0);
  return expand(as_scalar(fill), op.list("input"));
}

Value lower_eye_like(const Call& op) {
  const Value x = op.x();
  require(x.rank() == 2, "the input must be a matrix, not ", x.shape());
  Measure measure(op.graph());
  const Dims dims = measure(x);
  const int64_t k = std::clamp<int64_t>(op.integer("k", 0), -max_elements, max_elements),
                top = std::max<int64_t>(-k, 0);
  const Value count = measure.list({max(min(dims[0], dims[1] - k) - top, Size(0))});
  const Value rows = arange(count) + integers(op.graph(), {top});
  const auto filled = [&](double value, Value shape) {
    return expand(scalar(op.graph(), op.dtype("dtype", x.dtype()), value), shape);
  };
  return scatter_nd(filled(0, shape_of(x)), stack({rows, rows + integers(op.graph(), {k})}, 1), filled(1, count));
}

/// An index outside [-depth, depth) gives a row that is all off.
Value lower_one_hot(const Call& op) {
  const int axis = op.axis(op.x().rank() + 1, -1);
  const Value depth = cast(as_scalar(op.input("depth")), DType::int64);
  const Value given = unsqueeze(cast(op.x(), DType::int64), axis);
  const Value indices = select(less(given, scalar_like(given, 0)), given + depth, given);
  const Value is_on = equal(indices, along_axis(arange(depth), given, axis));
  return gather(reshape(op.input("values"), Shape{2}), cast(is_on, DType::int32), 0);
}

Value lower_range(const Call& op) {
  return arange(as_scalar(op.x()), as_scalar(op.input("limit")), as_scalar(op.input("delta")));
}

Value lower_shape(const Call& op) {
  Measure measure(op.graph());
  const Dims dims = measure(op.x());
  const int64_t rank = std::ssize(dims);
  const auto bound = [&](int64_t at) { return std::clamp<int64_t>(at < 0 ? at + rank : at, 0, rank); };
  const int64_t start = bound(op.integer("start", 0));
  return measure.list({dims.begin() + start, dims.begin() + std::max(start, bound(op.integer("end", rank)))});
}

Results lower_dropout(const Call& op) {
  require<UnsupportedError>(!op.flag("training_mode") || op.real("ratio", 0.5) == 0, "training mode is not supported");
  if (!op.has_output(1)) return op.x();
  return {op.x(), expand(scalar(op.graph(), op.opset() < 10 ? op.x().dtype() : DType::boolean, 1), shape_of(op.x()))};
}

}  // namespace

OpMappings creation_ops() {
  return {
      {"Constant", ": value value_float value_floats value_int value_ints", lower_constant},
      {"ConstantOfShape", "input : value", lower_constant_of_shape},
      {"Dropout", "data ratio training_mode : ratio seed", lower_dropout},
      {"EyeLike", "input : dtype k", lower_eye_like},
      {"Identity", "input", [](const Call& op) { return op.x(); }},
      {"OneHot", "indices depth values : axis", lower_one_hot},
      {"Range", "start limit delta : stash_type", lower_range},
      {"Shape", "data : start end", lower_shape},
      {"Size", "data", [](const Call& op) { return count_of(op.x()); }},
  };
}

}  // namespace sampan::formats::onnx
