// The operator for integer matrix products. A stored right-hand matrix is packed once, and any other by a task.
#include "base/os/machine.h"
#include "base/os/memory.h"
#include "devices/cpu/operators/integer/product.h"
#include "devices/cpu/operators/layout.h"

namespace sampan::cpu {
namespace integer {
namespace {

bool accepts_integer_matmul(const ir::Node& node) {
  const Ended ended = Ended::of(node);
  const auto* op = ended.product<ir::MatMul>();
  return op != nullptr && node.operand(x_operand).rank() >= 2 && node.operand(y_operand).rank() >= 2 &&
         has_channel_grids(node, op->transpose_y ? -2 : -1, -1);
}

/// The rows of all products, in order, with the steps in bytes to each operand's part of a row.
struct RowWalk {
  enum Side : std::uint8_t { x, panels, out, residual };

  /// The views have the result's leading axes and rows, or broadcast to them.
  explicit RowWalk(const std::array<View, 4>& views) : shape(views[out].shape.begin(), views[out].shape.end() - 1) {
    for (size_t i = 0; i < views.size(); ++i) {
      steps[i] = broadcast_strides(views[i].shape, views[i].strides, views[out].rank());
      steps[i].pop_back();
      for (int64_t& step : steps[i]) step *= views[i].element_size();
    }
    merge_axes(shape, steps);
    if (!shape.empty() && steps[panels].back() == 0) return;
    shape.push_back(1);
    for (Strides& side : steps) side.push_back(0);
  }

  /// So many consecutive rows meet the same panels.
  int64_t run_length() const { return shape.back(); }
  std::byte* at(const Place& place, Side side, int64_t row) const {
    return place.data + offset_of(row, shape, steps[side]);
  }

  Shape shape;
  std::array<Strides, 4> steps;
};

class IntegerMatMul {
 public:
  IntegerMatMul(const ir::Node& node, const Target& target)
      : table_(*target.integers),
        ended_(Ended::of(node)),
        op_(*ended_.product<ir::MatMul>()),
        epilogue_(node, target),
        name_(text("int8 matmul", ended_.steps())) {
    const ir::Value y = node.operand(y_operand);
    const ir::Value zeros = node.operand(y_zero_operand);
    if (!y.is_constant() || !zeros.is_constant() || y.rank() != 2 || y.type().count() == 0) return;
    const Tensor weights = y.tensor();
    const View view =
        as_matrices({0, 0, weights.dtype(), weights.shape(), row_major_strides(weights.shape())}, op_.transpose_y);
    packed_ = allocate_pages(panel_count(view) * table_.panel_bytes(view.shape[0]));
    table_.pack({weights.bytes(), view.strides[0], view.strides[1]}, y.dtype() == DType::int8,
                reinterpret_cast<const uint8_t*>(zeros.tensor().bytes()), channel_step(zeros.type()), view.shape[0],
                view.shape[1], packed_.get());
  }

  void bind(Binder& binder) const {
    const View x = with_contiguous_rows(binder, as_matrices(binder.operand(x_operand), op_.transpose_x));
    const View out = binder.dense_result(order_for_reader(binder.node().result()));
    const View residual =
        ended_.has_residual() ? with_contiguous_rows(binder, binder.operand(binder.node().operands().size() - 1)) : x;
    // Packed weights are not in any buffer, so the task names x's in their place.
    const View panels = packed_ ? View{x.buffer, 0, DType::uint8, {1, 1}, {0, 0}} : add_packing(binder);
    const RowWalk walk({x, panels, out, residual});
    const int64_t depth = x.shape.back();
    const int64_t columns = out.shape.back();
    const Multiplier multiplier(table_, walk.run_length(), depth, columns);

    Task task{.kernel = name_,
              .reads = {Binder::whole(x), Binder::whole(panels), Binder::whole(residual)},
              .writes = {Binder::whole(out)},
              .rows = out.count() / columns,
              .slices = panel_count(out),
              .granule = table_.tile_rows,
              .weight_bytes = depth * columns};
    task.prefers_slices = walk.shape.size() == 1 && columns >= task.rows &&
                          task.weight_bytes > static_cast<int64_t>(l2_cache_bytes() / 4);
    multiplier.estimate(task, out.count());
    const StoredByteEpilogue::Bound bound = epilogue_.bind(binder, task, columns);
    task.scratch_bytes = bound.scratch_bytes + multiplier.scratch_bytes();
    task.run = [=, this, panel_bytes = table_.panel_bytes(depth)](const Part& part) {
      const Range own = columns_of(part.slices, columns);
      const ByteEpilogue epilogue = epilogue_.at(part, bound, own);
      Product product{.coding = epilogue_.coding(part, bound),
                      .first_column = own.begin,
                      .end_column = own.end,
                      .epilogue = &epilogue};
      for (int64_t first = part.rows.begin; first < part.rows.end;) {
        const int64_t end = std::min(round_up(first + 1, walk.run_length()), part.rows.end);
        product.panels = (packed_ ? packed_.get() : walk.at(part.reads[1], RowWalk::panels, first)) +
                         part.slices.begin * panel_bytes;
        const RowPlaces start{walk.at(part.reads[0], RowWalk::x, first), walk.at(part.writes[0], RowWalk::out, first),
                              walk.at(part.reads[2], RowWalk::residual, first)};
        multiplier.run(product, end - first, part.scratch + bound.scratch_bytes,
                       [&, i = int64_t{-1}](std::byte*) mutable {
                         ++i;
                         return RowPlaces{start.a + i * walk.steps[RowWalk::x].back(),
                                          start.out + i * walk.steps[RowWalk::out].back(),
                                          start.residual + i * walk.steps[RowWalk::residual].back()};
                       });
        first = end;
      }
    };
    binder.add(std::move(task));
  }

 private:
  int64_t panel_count(const View& view) const { return ceil_div(view.shape.back(), table_.panel_columns); }
  Range columns_of(Range panels, int64_t columns) const {
    return {panels.begin * table_.panel_columns, std::min(panels.end * table_.panel_columns, columns)};
  }

  /// Packs each matrix of y into one row of bytes.
  View add_packing(Binder& binder) const {
    const View y = as_matrices(binder.operand(y_operand), op_.transpose_y);
    const View zeros = dense(binder, binder.operand(y_zero_operand));
    const int64_t depth = y.shape.end()[-2];
    const int64_t panel_bytes = table_.panel_bytes(depth);
    const Shape stack(y.shape.begin(), y.shape.end() - 2);
    Shape shape = stack;
    shape.insert(shape.end(), {1, panel_count(y) * panel_bytes});
    View panels = binder.temporary(DType::uint8, shape, row_major(shape.size()));
    binder.add({.kernel = "int8 pack",
                .reads = {Binder::whole(y), Binder::whole(zeros)},
                .writes = {Binder::whole(panels)},
                .images = element_count(stack),
                .rows = panel_count(y),
                .cycles = 0.3 * static_cast<double>(y.count()),
                .run = [=, this, zero_step = channel_step(binder.operand_type(y_zero_operand))](const Part& part) {
                  const Range own = columns_of(part.rows, y.shape.back());
                  const std::byte* corner =
                      part.reads[0].data + offset_of(part.image, stack, y.strides) + own.begin * y.strides.back();
                  table_.pack({corner, y.strides.end()[-2], y.strides.back()}, y.dtype == DType::int8,
                              part.reads[1].as<uint8_t>() + own.begin * zero_step, zero_step, depth, own.size(),
                              part.writes[0].data + part.image * shape.back() + part.rows.begin * panel_bytes);
                }});
    return panels;
  }

  const Table& table_;
  Ended ended_;
  ir::MatMul op_;
  StoredByteEpilogue epilogue_;
  std::string name_;
  std::shared_ptr<std::byte> packed_;
};

Operator make_integer_matmul(const ir::Node& node, const Target& target) {
  return [self = std::make_shared<const IntegerMatMul>(node, target)](Binder& binder) { self->bind(binder); };
}

}  // namespace
}  // namespace integer

std::vector<OperatorKind> integer_matmul_operators() {
  return {{integer::accepts_integer_matmul, integer::make_integer_matmul}};
}

}  // namespace sampan::cpu
