// Products beyond the plain matrix product, norms, and the parts of a matrix.
#include <algorithm>
#include <cmath>

#include "formats/paddle/call.h"
#include "ops/arange.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/composites.h"
#include "ops/einsum.h"
#include "ops/gather.h"
#include "ops/inverse.h"
#include "ops/matmul.h"
#include "ops/pad.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/select.h"
#include "ops/sizes.h"
#include "ops/slice.h"
#include "ops/transpose.h"
#include "ops/unary.h"

namespace sampan::formats::paddle {
namespace {

using namespace ir;

Axes all_axes(Value x) { return axis_range(0, x.rank()); }

Value norm(Value x, double order, const Axes& axes, ReducedAxes reduced) {
  require_float(x.type());
  const auto total = [&](Value terms) { return reduce(Reduction::sum, terms, axes, reduced); };
  const auto raised = [](Value base, double exponent) {
    return binary(BinaryFunction::power, base, scalar_like(base, exponent));
  };
  if (order == 0) return total(cast(cast(x, DType::boolean), x.dtype()));
  if (order == 2) return sqrt(total(x * x));
  const Value magnitudes = unary(UnaryFunction::abs, x);
  if (std::isinf(order)) return reduce(order > 0 ? Reduction::max : Reduction::min, magnitudes, axes, reduced);
  return order == 1 ? total(magnitudes) : raised(total(raised(magnitudes, order)), 1 / order);
}

Value lower_p_norm(const Call& op) {
  const Value x = op.x();
  const Axes axes = op.flag("asvector") || x.rank() == 0 ? all_axes(x) : op.axes("axis", {-1});
  return norm(x, op.real("porder", 2), axes, op.flag("keepdim") ? ReducedAxes::kept : ReducedAxes::dropped);
}

Value lower_distance(const Call& op) {
  const Value difference = op.x() - op.input("Y");
  return norm(difference, op.real("p", 2), all_axes(difference), ReducedAxes::dropped);
}

Results lower_l2_normalize(const Call& op) {
  const Value length = sqrt(sum(op.x() * op.x(), op.axes("axis", {1})) + op.real("epsilon", 1e-10F));
  return {op.x() / length, length};
}

Value lower_dot(const Call& op) {
  const Value x = op.x();
  const Value y = op.input("Y");
  require(std::ranges::equal(x.shape(), y.shape(), std::not_fn(differ)), "shapes ", x.shape(), " and ", y.shape(),
          " differ");
  return reduce(Reduction::sum, x * y, {-1}, ReducedAxes::dropped);
}

Value lower_multi_dot(const Call& op) {
  const std::vector<Value>& factors = op.inputs("X");
  require(!factors.empty(), "there is nothing to multiply");
  Value total = factors[0];
  for (size_t i = 1; i < factors.size(); ++i) total = matmul(total, factors[i]);
  return total;
}

Value lower_bilinear(const Call& op) {
  const Value y = einsum("bi,oij,bj->bo", {op.x(), op.input("Weight"), op.input("Y")});
  return op.has("Bias") ? y + op.input("Bias") : y;
}

Value lower_cross(const Call& op) {
  constexpr int64_t first_of_size_3 = 9;
  const Value x = op.x();
  int64_t axis = op.integer("dim", first_of_size_3);
  if (axis == first_of_size_3) axis = std::ranges::find(x.shape(), Size(3)) - x.shape().begin();
  const auto turned = [&](Value vectors, int64_t by) {
    require(vectors.dim(axis) == 3, "axis ", axis, " of ", vectors.shape(), " must have size 3");
    return gather(vectors, integers(op.graph(), {by % 3, (by + 1) % 3, (by + 2) % 3}), axis);
  };
  return turned(x, 1) * turned(op.input("Y"), 2) - turned(x, 2) * turned(op.input("Y"), 1);
}

Value lower_triangle(const Call& op, bool is_lower) {
  return triangle(op.x(), is_lower ? Triangle::lower : Triangle::upper, op.scalar("diagonal", DType::int64, 0));
}

int64_t read_offset(const Call& op) { return std::clamp(op.integer("offset", 0), -Slice::beyond, Slice::beyond); }

/// The diagonal of two axes, which becomes the last axis.
Value diagonal(Value x, int64_t offset, int64_t row_axis, int64_t column_axis) {
  const Axes pair{normalize_axis(row_axis, x.rank()), normalize_axis(column_axis, x.rank())};
  Axes order = all_axes(x);
  for (const int axis : pair) std::erase(order, axis);
  order.insert(order.end(), pair.begin(), pair.end());
  Measure measure(x.graph());
  const Dims dims = measure(x);
  const Size& width = dims[pair[1]];
  const Size first = Size(std::max<int64_t>(-offset, 0)) * width + std::max<int64_t>(offset, 0);
  const Size length = max(min(dims[pair[0]] + std::min<int64_t>(offset, 0), width - std::max<int64_t>(offset, 0)), 0);
  const Value positions = arange(measure.list({length})) * measure.list({width + 1}) + measure.list({first});
  return gather(flatten(transpose(x, std::move(order)), x.rank() - 2, x.rank()), positions, -1);
}

Value lower_diagonal(const Call& op) {
  return diagonal(op.x(), read_offset(op), op.integer("axis1", 0), op.integer("axis2", 1));
}

/// Square matrices with the last axis of `x` on a diagonal.
Value on_diagonal(Value x, int64_t offset, double elsewhere) {
  Shape before(x.rank());
  Shape after(x.rank());
  (offset > 0 ? before : after).at(normalize_axis(-1, x.rank())) = std::abs(offset);
  const Value row = pad(x, integers(x.graph(), before), integers(x.graph(), after));
  const Value columns = positions_along(row, -1);
  const Value is_on = equal(columns - unsqueeze(columns, 1), scalar_like(columns, static_cast<double>(offset)));
  return select(is_on, unsqueeze(row, -2), scalar_like(x, elsewhere));
}

Value lower_diag(const Call& op) {
  require(op.x().rank() <= 2, "takes a vector or a matrix, not shape ", op.x().shape());
  if (op.x().rank() == 2) return diagonal(op.x(), read_offset(op), 0, 1);
  return on_diagonal(as_vector(op.x()), read_offset(op), op.real("padding_value", 0));
}

Value lower_diag_embed(const Call& op) {
  const Value matrices = on_diagonal(op.x(), read_offset(op), 0);
  const Axes pair{normalize_axis(op.integer("dim1", -2), matrices.rank()),
                  normalize_axis(op.integer("dim2", -1), matrices.rank())};
  require(pair[0] != pair[1], "dim1 and dim2 name one axis");
  Axes targets = all_axes(matrices);
  for (const int axis : pair) std::erase(targets, axis);
  targets.insert(targets.end(), pair.begin(), pair.end());
  return transpose(matrices, inverse(targets));
}

}  // namespace

OpMappings linear_algebra_ops() {
  return {
      {"einsum", "einsum", "Operands -> Out",
       [](const Call& op) { return einsum(op.string("equation"), op.inputs("Operands")); }},
      {"mv", "mv", "X Vec -> Out", [](const Call& op) { return matmul(op.x(), op.input("Vec")); }},
      {"inverse", "inverse", "Input -> Output", [](const Call& op) { return emit(Inverse{}, {op.x()}); }},
      {"dot", "dot", "X Y -> Out", lower_dot},
      {"multi_dot", "multi_dot", "X -> Out", lower_multi_dot},
      {"bilinear_tensor_product", "bilinear", "X Y Weight Bias -> Out", lower_bilinear},
      {"cross", "cross", "X Y -> Out", lower_cross, "dim|axis"},
      {"p_norm", "p_norm", "X -> Out", lower_p_norm},
      {"dist", "dist", "X Y -> Out", lower_distance},
      {"norm", "norm", "X -> Out Norm", lower_l2_normalize},
      {"tril_triu", "", "X -> Out", [](const Call& op) { return lower_triangle(op, op.flag("lower")); }},
      {"", "tril", "X -> Out", [](const Call& op) { return lower_triangle(op, true); }},
      {"", "triu", "X -> Out", [](const Call& op) { return lower_triangle(op, false); }},
      {"diagonal", "diagonal", "Input -> Out", lower_diagonal},
      {"trace", "trace", "Input -> Out",
       [](const Call& op) { return reduce(Reduction::sum, lower_diagonal(op), {-1}, ReducedAxes::dropped); }},
      {"diag_v2", "diag", "X -> Out", lower_diag},
      {"diag_embed", "diag_embed", "Input -> Out", lower_diag_embed},
  };
}

}  // namespace sampan::formats::paddle
