#include "formats/paddle/ops/any_axis.h"

#include "ops/binary.h"
#include "ops/control_flow.h"
#include "ops/reduce.h"
#include "ops/select.h"

namespace sampan::formats::paddle {
namespace {

using namespace ir;

using AlongAxis = std::function<Values(Scope&, int64_t axis)>;

Values branch_over(Scope& scope, Value axis, std::span<const int64_t> choices, const AlongAxis& along) {
  const auto first = [&](Scope& inner) { return along(inner, choices[0]); };
  const auto others = [&](Scope& inner) {
    return choices.size() <= 2 ? along(inner, choices.back()) : branch_over(inner, axis, choices.subspan(1), along);
  };
  const Value own = scope.local(axis);
  return scope.branch(equal(own, scalar_like(own, static_cast<double>(choices[0]))), first, others);
}

Shape accepted_axes(Scope& scope, int64_t rank, const AlongAxis& along) {
  Shape accepted;
  for (int64_t axis = 0; axis < rank; ++axis) {
    try {
      along(scope, axis);
      accepted.push_back(axis);
    } catch (const OperandError&) {
      if (accepted.empty() && axis == rank - 1) throw;
    }
  }
  return accepted;
}

}  // namespace

Lowering along_any_axis(std::string_view slot, Lowering lower, size_t added) {
  return [slot, lower = std::move(lower), added](const Call& op) -> Results {
    const Values& given = op.inputs(slot);
    const auto rank = static_cast<int64_t>(op.inputs("X").empty() ? 0 : op.inputs("X")[0].rank() + added);
    if (rank == 0 || given.size() != 1 || given[0].is_constant() || given[0].type().count() != 1) return lower(op);
    const AlongAxis along = [&](Scope& scope, int64_t axis) { return lower(op.within(scope, slot, axis)).slots[0]; };
    Scope scope(op.graph());
    const Shape choices = accepted_axes(scope, rank, along);
    Value axis = op.scalar(slot, DType::int64);
    axis = select(less(axis, scalar_like(axis, 0)), axis + static_cast<double>(rank), axis);
    const Value is_accepted = sum(equal(axis, integers(op.graph(), choices)), {0});
    axis = emit(Guard{text("the axis must be one of ", choices, ", counted from either end")}, {is_accepted, axis});
    return branch_over(scope, axis, choices, along);
  };
}

}  // namespace sampan::formats::paddle
