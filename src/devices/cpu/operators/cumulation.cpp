// Running sums along an axis, and ranges.
#include <algorithm>
#include <cstring>

#include "base/elements.h"
#include "devices/cpu/operators/layout.h"
#include "devices/cpu/operators/operators.h"
#include "devices/cpu/schedule/costs.h"
#include "ops/arange.h"
#include "ops/cumulative_sum.h"

namespace sampan::cpu {
namespace {

bool accepts_cumulation(const ir::Node& node) {
  return is_a<ir::CumulativeSum>(node) && node.operand(1).is_constant() && size_of(node.result().dtype()) >= 4;
}

void bind_cumulation(Binder& binder) {
  const auto& op = *binder.node().op().as<ir::CumulativeSum>();
  const View given = binder.operand(0);
  const int axis = normalize_axis(elements<int64_t>(binder.node().operand(1).tensor())[0], given.rank());
  const View in = dense(binder, given, given.order());
  const View out = binder.dense_result(given.order());
  const int64_t length = out.shape[axis];
  const int64_t inner = out.strides[axis];
  constexpr int64_t slice = most_accumulated_columns;
  binder.add({.kernel = op.name,
              .reads = {Binder::whole(in)},
              .writes = {Binder::whole(out)},
              .rows = out.count() / (length * inner),
              .slices = ceil_div(inner, slice),
              .cycles = static_cast<double>(out.count()) * costs::per_computed,
              .run = [=, kernel = binder.kernels().accumulate, size = out.element_size()](const Part& part) {
                const int64_t step = op.reverse ? -inner : inner;
                for (int64_t row = part.rows.begin; row < part.rows.end; ++row) {
                  for (int64_t at = part.slices.begin * slice; at < part.slices.end * slice; at += slice) {
                    const int64_t first = ((row * length + (op.reverse ? length - 1 : 0)) * inner + at) * size;
                    const int64_t columns = std::min(slice, inner - at), rows = length - (op.exclusive ? 1 : 0);
                    std::byte* to = part.writes[0].data + first;
                    if (op.exclusive) std::memset(to, 0, columns * size);
                    if (rows == 0) continue;
                    kernel(out.dtype, {part.reads[0].data + first, step, 1},
                           {rows, columns, to + (length - rows) * step * size, step});
                  }
                }
              }});
}

void bind_range(Binder& binder) {
  if (binder.result_type().count().number() > INT32_MAX) return bind_reference(binder);
  const View out = binder.dense_result({0});
  binder.add({.kernel = ir::Arange::name,
              .reads = {Binder::whole(binder.operand(0)), Binder::whole(binder.operand(2))},
              .writes = {Binder::whole(out)},
              .rows = out.count(),
              .cycles = static_cast<double>(out.count()) * costs::per_streamed,
              .run = [kernel = binder.kernels().count_off, dtype = out.dtype](const Part& part) {
                kernel(dtype, part.reads[0].data, part.reads[1].data, static_cast<std::int32_t>(part.rows.begin),
                       static_cast<std::int32_t>(part.rows.end), part.writes[0].data);
              }});
}

}  // namespace

std::vector<OperatorKind> cumulation_operators() {
  const auto accepts_range = [](const ir::Node& node) {
    return is_a<ir::Arange>(node) && size_of(node.result().dtype()) >= 4;
  };
  return {{accepts_cumulation, stateless<bind_cumulation>}, {accepts_range, stateless<bind_range>}};
}

}  // namespace sampan::cpu
