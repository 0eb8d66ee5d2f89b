// Ops that only move elements. All but concat are views.
#include <algorithm>

#include "devices/cpu/operators/layout.h"
#include "devices/cpu/operators/operators.h"
#include "ops/concat.h"
#include "ops/expand.h"
#include "ops/reshape.h"
#include "ops/slice.h"
#include "ops/transpose.h"

namespace sampan::cpu {
namespace {

Shape result_shape(const Binder& binder) { return to_shape(binder.result_type().shape); }

void bind_reshape(Binder& binder) { binder.alias(reshaped(binder, binder.operand(0), result_shape(binder))); }

void bind_transpose(Binder& binder) {
  binder.alias(binder.operand(0).permuted(binder.node().op().as<ir::Transpose>()->order));
}

void bind_expand(Binder& binder) { binder.alias(binder.operand(0).broadcast_to(result_shape(binder))); }

void bind_slice(Binder& binder) {
  const std::array types{&binder.operand_type(0), &binder.operand_type(1), &binder.operand_type(2),
                         &binder.operand_type(3)};
  View view = binder.operand(0);
  view.offset += binder.node().op().as<ir::Slice>()->narrow(ir::Types(types), view.strides);
  view.shape = result_shape(binder);
  binder.alias(std::move(view));
}

void bind_concat(Binder& binder) {
  const int axis = binder.node().op().as<ir::Concat>()->axis;
  std::vector<View> parts;
  for (size_t i = 0; i < binder.node().operands().size(); ++i) parts.push_back(binder.operand(i));
  const std::optional<View>& placed = binder.placed_result();
  const View joined = placed ? *placed : binder.result(std::ranges::max_element(parts, {}, &View::count)->order());
  int64_t start = 0;
  for (const View& part : parts) {
    const View target = joined.part(axis, {start, start + part.shape[axis]});
    start += part.shape[axis];
    const bool is_there =
        part.buffer == target.buffer && part.offset == target.offset && part.strides == target.strides;
    if (!is_there && part.count() > 0) add_copy(binder, part, target);
  }
}

}  // namespace

std::vector<OperatorKind> movement_operators() {
  return {{is_a<ir::Reshape>, stateless<bind_reshape>},
          {is_a<ir::Transpose>, stateless<bind_transpose>},
          {is_a<ir::Expand>, stateless<bind_expand>},
          {is_a<ir::Slice>, stateless<bind_slice>},
          {is_a<ir::Concat>, stateless<bind_concat>}};
}

}  // namespace sampan::cpu
