// Reading and updating the blocks of a tensor that indices pick.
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

/// Calls `visit(block, pick)` for each pick from `first` on. Its arguments are copies, so that writing bytes cannot
/// seem to change them.
template <class Visit>
void for_each_block(Indices reader, const std::byte* indices, int64_t first, int64_t count,
                    std::span<const int64_t> lengths, int64_t batch, Visit visit) {
  const int64_t outermost = lengths.empty() ? 1 : lengths[0];
  for (int64_t i = 0, next = first * std::ssize(lengths); i < count; ++i) {
    int64_t at = lengths.empty() ? batch : batch * outermost + reader.position(indices, next++, outermost);
    for (size_t a = 1; a < lengths.size(); ++a) at = at * lengths[a] + reader.position(indices, next++, lengths[a]);
    visit(at, i);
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
                const int64_t first = part.image * picks + part.rows.begin;
                for_each_block(reader, part.reads[1].data, shares_indices ? part.rows.begin : first, part.rows.size(),
                               lengths, part.image,
                               [bytes, x = part.reads[0].data, to = part.writes[0].data + first * bytes](
                                   int64_t at, int64_t i) { copy_block(x + at * bytes, bytes, to + i * bytes); });
              }});
}

/// Where the indices of a GatherElements or ScatterElements point.
class ElementPicks {
 public:
  ElementPicks(const Binder& binder, const View& into, int axis)
      : reader_(binder.node(), {axis}),
        shape_(to_shape(binder.operand_type(1).shape)),
        strides_(into.strides),
        length_(into.shape[axis]),
        axis_step_(std::exchange(strides_[axis], 0)) {}

  /// Calls `visit(offset, i)` for each index i of `all` that lies in `columns` of the last axis.
  template <class Visit>
  void for_each(const std::byte* indices, Range all, Range columns, Visit visit) const {
    const Indices reader = reader_;
    const int64_t width = shape_.back(), step = strides_.back(), length = length_, axis_step = axis_step_;
    for (int64_t row = all.begin / width * width; row < all.end; row += width) {
      const int64_t begin = std::max(row + columns.begin, all.begin), end = std::min(row + columns.end, all.end);
      for (int64_t i = begin, offset = offset_of(begin, shape_, strides_); i < end; ++i, offset += step)
        visit(offset + reader.position(indices, i, length) * axis_step, i);
    }
  }

 private:
  Indices reader_;
  Shape shape_;
  Strides strides_;
  int64_t length_, axis_step_;
};

/// Calls `call` with a number of that size.
template <class Call>
void with_size(int64_t size, Call call) {
  size == 1   ? call(std::uint8_t{0})
  : size == 2 ? call(std::uint16_t{0})
  : size == 4 ? call(std::uint32_t{0})
              : call(std::uint64_t{0});
}

void bind_gather_elements(Binder& binder) {
  const View x = binder.operand(0);
  const View indices = dense(binder, binder.operand(1));
  const View out = binder.dense_result(row_major(indices.rank()));
  const ElementPicks picks(binder, x, binder.node().op().as<ir::GatherElements>()->axis);
  binder.add({.kernel = "gather",
              .reads = {Binder::whole(x), Binder::whole(indices)},
              .writes = {Binder::whole(out)},
              .rows = out.count(),
              .cycles = static_cast<double>(out.count()) * costs::per_scalar,
              .run = [picks, width = out.shape.back(), size = x.element_size()](const Part& part) {
                with_size(size, [&]<class T>(T) {
                  picks.for_each(part.reads[1].data, part.rows, {0, width},
                                 [from = part.reads[0].data, to = part.writes[0].data](int64_t at, int64_t i) {
                                   std::memcpy(to + i * sizeof(T), from + at * int64_t{sizeof(T)}, sizeof(T));
                                 });
                });
              }});
}

template <class Scatter>
bool accepts_scatter(const ir::Node& node) {
  return has_wide_indices<Scatter>(node) &&
         (node.op().as<Scatter>()->update == ir::Update::replace || size_of(node.result().dtype()) >= 4);
}

/// Copies operand 0 to the result, and gives `task` the updates. Those of one element keep their order, because only
/// one row and slice of the task has them. `walk(part, apply)` calls `apply(offset in the result, offset in the
/// updates)`.
template <class Walk>
void add_scatter(Binder& binder, const View& out, ir::Update update, Task task, Walk walk) {
  const View updates = dense(binder, binder.operand(2));
  task.kernel = "scatter";
  task.reads = {Binder::whole(updates), Binder::whole(dense(binder, binder.operand(1))), Binder::whole(out)};
  task.writes = {Binder::whole(out)};
  task.cycles = static_cast<double>(updates.count()) * costs::per_scalar;
  task.run = [walk, update, dtype = out.dtype](const Part& part) {
    const auto apply = [&]<class T>(T, auto how) {
      walk(part, [how, to = part.writes[0].as<T>(), from = part.reads[0].as<T>()](int64_t at, int64_t i) {
        to[at] = ir::updated(how, to[at], from[i]);
      });
    };
    const auto combine = [&](auto number) {
      update == ir::Update::add ? apply(number, std::integral_constant<ir::Update, ir::Update::add>())
                                : apply(number, update);
    };
    if (update == ir::Update::replace) {
      with_size(static_cast<int64_t>(size_of(dtype)),
                [&](auto bits) { apply(bits, std::integral_constant<ir::Update, ir::Update::replace>()); });
    } else if (is_float(dtype)) {
      dtype == DType::float32 ? combine(0.0F) : combine(0.0);
    } else {
      dtype == DType::int32 ? combine(std::int32_t{0}) : combine(int64_t{0});
    }
  };
  add_copy(binder, binder.operand(0), out);
  binder.add(std::move(task));
}

constexpr int64_t scattered_slice = 256;

Range columns_of(const Part& part, int64_t slice, int64_t width) {
  return {part.slices.begin * slice, std::min(part.slices.end * slice, width)};
}

void bind_scatter_elements(Binder& binder) {
  const auto& op = *binder.node().op().as<ir::ScatterElements>();
  const Shape shape = to_shape(binder.operand_type(1).shape);
  const View out = binder.dense_result(row_major(shape.size()));
  const int64_t width = shape.back(), line = element_count(std::span(shape).subspan(op.axis));
  const int64_t slice = op.axis + 1 == std::ssize(shape) ? width : scattered_slice;
  add_scatter(binder, out, op.update,
              {.rows = element_count(std::span(shape).first(op.axis)), .slices = ceil_div(width, slice)},
              [=, picks = ElementPicks(binder, out, op.axis)](const Part& part, auto apply) {
                picks.for_each(part.reads[1].data, {part.rows.begin * line, part.rows.end * line},
                               columns_of(part, slice, width), apply);
              });
}

void bind_scatter_nd(Binder& binder) {
  const View out = binder.dense_result(row_major(binder.result_type().rank()));
  const Shape shape = to_shape(binder.operand_type(1).shape);
  const int64_t picks = element_count(std::span(shape).first(shape.size() - 1));
  const int64_t block = element_count(std::span(out.shape).subspan(shape.back()));
  add_scatter(binder, out, binder.node().op().as<ir::ScatterNd>()->update, {.slices = ceil_div(block, scattered_slice)},
              [=, reader = Indices(binder.node(), {0}),
               lengths = Shape(out.shape.begin(), out.shape.begin() + shape.back())](const Part& part, auto apply) {
                const Range own = columns_of(part, scattered_slice, block);
                for_each_block(reader, part.reads[1].data, 0, picks, lengths, 0, [=](int64_t at, int64_t i) {
#pragma omp simd
                  for (int64_t c = own.begin; c < own.end; ++c) apply(at * block + c, i * block + c);
                });
              });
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
          {has_wide_indices<ir::GatherElements>, stateless<bind_gather_elements>},
          {accepts_scatter<ir::ScatterNd>, stateless<bind_scatter_nd>},
          {accepts_scatter<ir::ScatterElements>, stateless<bind_scatter_elements>}};
}

}  // namespace sampan::cpu
