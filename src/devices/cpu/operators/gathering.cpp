// Copying the blocks of a tensor that indices pick.
#include <algorithm>
#include <cstring>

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

/// Copies a block. A call of the library would take longer than one element does.
inline void copy_block(const std::byte* from, int64_t bytes, std::byte* to) {
  switch (bytes) {
    case 1: *to = *from; break;
    case 4: std::memcpy(to, from, 4); break;
    case 8: std::memcpy(to, from, 8); break;
    default: std::memcpy(to, from, bytes);
  }
}

/// Reads indices, and turns them into positions.
struct Indices {
  Indices(const ir::Node& node, ir::Gather rule)
      : node(&node), rule(rule), is_wide(node.operand(1).dtype() == DType::int64) {}

  int64_t position(const std::byte* all, int64_t i, int64_t length) const {
    const int64_t index =
        is_wide ? reinterpret_cast<const int64_t*>(all)[i] : reinterpret_cast<const std::int32_t*>(all)[i];
    if (index >= 0 && index < length) [[likely]]
      return index;
    return ir::blaming(*node, [*this, index, length] { return rule.position(index, length); });
  }

  const ir::Node* node;
  ir::Gather rule;  ///< says what an index outside its axis means
  bool is_wide;
};

/// Its arguments are copies, so that writing bytes cannot seem to change them.
void gather_blocks(Indices reader, const std::byte* indices, int64_t next, std::span<const int64_t> lengths,
                   const std::byte* x, int64_t batch, int64_t bytes, std::byte* out, int64_t count) {
  const int64_t first = lengths.empty() ? 1 : lengths[0];
  for (int64_t i = 0; i < count; ++i) {
    int64_t at = lengths.empty() ? batch : batch * first + reader.position(indices, next++, first);
    for (size_t a = 1; a < lengths.size(); ++a) at = at * lengths[a] + reader.position(indices, next++, lengths[a]);
    copy_block(x + at * bytes, bytes, out + i * bytes);
  }
}

/// Each pick has a coordinate on each of the axes in `picked`. The axes before them are batches, which either share
/// the indices or have their own.
void add_gather(Binder& binder, Range picked, bool shares_indices, ir::Gather rule) {
  const View x = dense(binder, binder.operand(0));
  const View indices = dense(binder, binder.operand(1));
  const View out = binder.dense_result(row_major(binder.result_type().rank()));
  const int64_t batches = element_count(std::span(x.shape).first(picked.begin));
  const int64_t block = element_count(std::span(x.shape).subspan(picked.end));
  const int64_t picks = out.count() / (batches * block);
  binder.add({.kernel = "gather",
              .reads = {Binder::whole(x), Binder::whole(indices)},
              .writes = {Binder::whole(out)},
              .images = batches,
              .rows = picks,
              .cycles = static_cast<double>(out.count()) *
                        (costs::per_copied + costs::per_converted_scalar / static_cast<double>(block)),
              .run = [reader = Indices(binder.node(), rule), picks, shares_indices, bytes = block * x.element_size(),
                      lengths = Shape(x.shape.begin() + picked.begin, x.shape.begin() + picked.end)](const Part& part) {
                const int64_t first =
                    ((shares_indices ? 0 : part.image * picks) + part.rows.begin) * std::ssize(lengths);
                gather_blocks(reader, part.reads[1].data, first, lengths, part.reads[0].data, part.image, bytes,
                              part.writes[0].data + (part.image * picks + part.rows.begin) * bytes, part.rows.size());
              }});
}

/// The elements that lie side by side in one row of the indices. `step` is that of x along the row.
void gather_run(Indices reader, const std::byte* indices, Range own, const std::byte* x, int64_t step, int64_t length,
                int64_t axis_step, int64_t size, std::byte* out) {
  for (int64_t i = own.begin; i < own.end; ++i, x += step)
    copy_block(x + reader.position(indices, i, length) * axis_step, size, out + i * size);
}

void bind_gather_elements(Binder& binder) {
  const int axis = binder.node().op().as<ir::GatherElements>()->axis;
  View x = binder.operand(0);
  const View indices = dense(binder, binder.operand(1));
  const View out = binder.dense_result(row_major(indices.rank()));
  const int64_t axis_step = std::exchange(x.strides[axis], 0);
  binder.add({.kernel = "gather",
              .reads = {Binder::whole(x), Binder::whole(indices)},
              .writes = {Binder::whole(out)},
              .rows = out.count(),
              .cycles = static_cast<double>(out.count()) * costs::per_scalar,
              .run = [=, reader = Indices(binder.node(), {axis}), size = x.element_size()](const Part& part) {
                const int64_t width = out.shape.back();
                for (Range own{0, part.rows.begin}; own.end < part.rows.end;) {
                  own = {own.end, std::min((own.end / width + 1) * width, part.rows.end)};
                  gather_run(reader, part.reads[1].data, own,
                             part.reads[0].data + offset_of(own.begin, out.shape, x.strides) * size,
                             x.strides.back() * size, x.shape[axis], axis_step * size, size, part.writes[0].data);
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
          {has_wide_indices<ir::GatherNd>, stateless<bind_gather_nd>},
          {has_wide_indices<ir::GatherElements>, stateless<bind_gather_elements>}};
}

}  // namespace sampan::cpu
