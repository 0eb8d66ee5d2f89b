// Copying the blocks of a tensor that indices pick.
#include <algorithm>

#include "devices/cpu/operators/layout.h"
#include "devices/cpu/operators/operators.h"
#include "devices/cpu/schedule/costs.h"
#include "ops/gather.h"
#include "ops/scatter.h"

namespace sampan::cpu {
namespace {

template <class T>
bool has_wide_indices(const ir::Node& node) {
  return is_a<T>(node) && size_of(node.operand(1).dtype()) >= 4;
}

/// Each pick has a coordinate on each of the axes in `picked`. The axes before them are batches, which either share
/// the indices or have their own. `rule` says what an index outside its axis means.
void add_gather(Binder& binder, Range picked, bool shares_indices, ir::Gather rule) {
  const View x = dense(binder, binder.operand(0));
  const View indices = dense(binder, binder.operand(1));
  const View out = binder.dense_result(row_major(binder.result_type().rank()));
  const int64_t batches = element_count(std::span(x.shape).first(picked.begin));
  const int64_t block = element_count(std::span(x.shape).subspan(picked.end));
  const int64_t picks = out.count() / (batches * block);
  binder.add(
      {.kernel = "gather",
       .reads = {Binder::whole(x), Binder::whole(indices)},
       .writes = {Binder::whole(out)},
       .images = batches,
       .rows = picks,
       .cycles = static_cast<double>(out.count()) *
                 (costs::per_copied + costs::per_converted_scalar / static_cast<double>(block)),
       .run = [&node = binder.node(), rule, picks, shares_indices, bytes = block * x.element_size(),
               is_wide = indices.dtype == DType::int64,
               lengths = Shape(x.shape.begin() + picked.begin, x.shape.begin() + picked.end)](const Part& part) {
         int64_t next = ((shares_indices ? 0 : part.image * picks) + part.rows.begin) * std::ssize(lengths);
         for (int64_t i = part.rows.begin; i < part.rows.end; ++i) {
           int64_t at = part.image;
           for (const int64_t length : lengths) {
             const int64_t index = is_wide ? part.reads[1].as<int64_t>()[next] : part.reads[1].as<std::int32_t>()[next];
             at = at * length + (index >= 0 && index < length
                                     ? index
                                     : ir::blaming(node, [&] { return rule.position(index, length); }));
             ++next;
           }
           std::copy_n(part.reads[0].data + at * bytes, bytes, part.writes[0].data + (part.image * picks + i) * bytes);
         }
       }});
}

void bind_gather(Binder& binder) {
  const auto& op = *binder.node().op().as<ir::Gather>();
  add_gather(binder, {op.axis, op.axis + 1}, true, op);
}

void bind_gather_nd(Binder& binder) {
  const auto first = static_cast<int64_t>(binder.node().op().as<ir::GatherNd>()->batch_axes);
  add_gather(binder, {first, first + binder.operand_type(1).dim(-1).number()}, false, {0, ir::Negative::from_end});
}

}  // namespace

std::vector<OperatorKind> gathering_operators() {
  return {{has_wide_indices<ir::Gather>, stateless<bind_gather>},
          {has_wide_indices<ir::GatherNd>, stateless<bind_gather_nd>}};
}

}  // namespace sampan::cpu
