// The operator for matrix products. A stored right-hand operand is packed once; any other is read where it lies or
// packed a block at a time, whichever costs less.
#include "ops/matmul.h"

#include <algorithm>

#include "base/os/machine.h"
#include "devices/cpu/operators/bfloat16.h"
#include "devices/cpu/operators/layout.h"
#include "devices/cpu/operators/operators.h"
#include "devices/cpu/operators/weights.h"

namespace sampan::cpu {
namespace {

/// Packing pays when this many rows pass over an operand that is larger than the level-1 cache holds.
constexpr int64_t least_rows_to_pack = 24;
constexpr int64_t most_unpacked_bytes = 32 << 10;
/// Up to this many multiplications, plain loops beat the set-up of a tile.
constexpr int64_t most_tiny_products = 32;
/// Each reader packs its own copy. A weight with more readers, as in an unrolled loop, is read where it lies.
constexpr size_t most_packed_copies = 64;

bool accepts_matmul(const ir::Node& node) {
  if (Fused::of(node).head.as<ir::MatMul>() == nullptr) return false;
  const DType dtype = node.operand(0).dtype();
  return dtype == DType::float32 || dtype == DType::bfloat16 || ir::is_byte_integer(dtype) ||
         (dtype == DType::float64 && node.result().dtype() == dtype);
}

View with_axis(View view, size_t from_end) {
  view.shape.insert(view.shape.end() - static_cast<std::ptrdiff_t>(from_end), 1);
  view.strides.insert(view.strides.end() - static_cast<std::ptrdiff_t>(from_end), 1);
  return view;
}

/// An operand as a stack of matrices. A vector gets an axis `from_end` places before the end.
View as_matrices(View view, bool transpose, size_t from_end) {
  return view.rank() == 1 ? with_axis(std::move(view), from_end) : cpu::as_matrices(std::move(view), transpose);
}

/// The left operand as the tile reads it: bfloat16 as float32, and 8-bit integers as int32 pairs of int16.
View widened(Binder& binder, const View& x) {
  if (size_of(x.dtype) >= 4) return with_contiguous_rows(binder, x);
  Shape shape = x.shape;
  if (x.dtype != DType::bfloat16) shape.back() = round_up(shape.back(), 2);  // the odd one out meets a zero
  View wide = binder.temporary(x.dtype == DType::bfloat16 ? DType::float32 : DType::int16, shape, row_major(x.rank()));
  add_conversion(binder, x, wide.part(x.rank() - 1, {0, x.shape.back()}));
  if (wide.dtype == DType::float32) return wide;
  shape.back() /= 2;
  return {wide.buffer, 0, DType::int32, shape, row_major_strides(shape)};
}

/// A stack of products. Leading axes along which y does not change are merged into the rows.
struct Products {
  enum Operand : std::uint8_t { x, y, out, residual };

  Shape stack;
  std::array<Strides, 4> stack_bytes;  ///< by operand
  int64_t rows, depth, columns;
  Matrix right;  ///< the steps of y
  DType y_dtype;
  bool has_residual;
  Gemm gemm;  ///< all but the addresses, the rows and B

  /// Calls `run(gemm, y)` for each product that has some of the part's rows.
  template <class Run>
  void for_each(const Part& part, Run run) const {
    const auto result_size = static_cast<int64_t>(size_of(gemm.result));
    const int64_t a_size = y_dtype == DType::float64 ? 8 : 4;
    Gemm g = gemm;
    for (int64_t item = part.rows.begin / rows, next = part.rows.begin; next < part.rows.end; ++item, next += g.rows) {
      const auto at = [&](const Place& place, Operand operand) {
        return place.data + offset_of(item, stack, stack_bytes[operand]);
      };
      const int64_t first = next - item * rows;
      g.rows = std::min(rows - first, part.rows.end - next);
      g.a = at(part.reads[0], x) + first * g.a_step * a_size;
      g.c.data = at(part.writes[0], out) + first * g.c.step * result_size;
      if (has_residual) g.c.residual = at(part.reads[2], residual) + first * g.c.residual_step * result_size;
      run(g, Matrix{at(part.reads[1], y), right.row_step, right.column_step});
    }
  }
};

/// `views` are x, y, the result and the residual, all as stacks of matrices.
Products stack_products(Binder& binder, std::array<View, 4>& views, ir::Batching batching) {
  const View& out = views[Products::out];
  Products p{.stack = {out.shape.begin(), out.shape.end() - 1},
             .depth = views[Products::y].shape.end()[-2],
             .columns = out.shape.back()};
  View& y = views[Products::y];
  if (batching == ir::Batching::paired && y.rank() > 2) {
    Shape shape = out.shape;
    shape.end()[-2] = p.depth;
    y = reshaped(binder, y, shape);
  }
  p.right = {nullptr, y.strides.end()[-2], y.strides.back()};
  p.y_dtype = y.dtype;
  for (size_t i = 0; i < views.size(); ++i) {
    p.stack_bytes[i] = broadcast_strides(views[i].shape, views[i].strides, out.rank());
    p.stack_bytes[i].pop_back();
  }
  p.stack_bytes[Products::y].back() = 0;
  merge_axes(p.stack, p.stack_bytes);
  p.rows = 1;
  if (!p.stack.empty() && p.stack_bytes[Products::y].back() == 0) {
    p.rows = p.stack.back();
    p.gemm.a_step = p.stack_bytes[Products::x].back();
    p.gemm.c.step = p.stack_bytes[Products::out].back();
    p.gemm.c.residual_step = p.stack_bytes[Products::residual].back();
    p.stack.pop_back();
  }
  for (size_t i = 0; i < views.size(); ++i) {
    for (int64_t& stride : p.stack_bytes[i]) stride *= views[i].element_size();
  }
  p.gemm.depth = views[Products::x].shape.back();
  p.gemm.columns = p.columns;
  p.gemm.result = out.dtype;
  return p;
}

template <class T>
void multiply_tiny(const Gemm& g, Matrix y) {
  const auto alpha = static_cast<T>(g.epilogue->alpha);
  const T* b = static_cast<const T*>(y.data);
  for (int64_t i = 0; i < g.rows; ++i) {
    const T* a = static_cast<const T*>(g.a) + i * g.a_step;
    for (int64_t j = 0; j < g.columns; ++j) {
      T sum = 0;
      for (int64_t k = 0; k < g.depth; ++k) sum += a[k] * b[k * y.row_step + j * y.column_step];
      static_cast<T*>(g.c.data)[i * g.c.step + j] = sum * alpha;
    }
  }
}

class MatMulOperator {
 public:
  MatMulOperator(const ir::Node& node, const Target& target)
      : kernels_(target.kernels),
        steps_(Fused::of(node)),
        op_(*steps_.head.as<ir::MatMul>()),
        epilogue_(steps_, op_.alpha),
        name_(text("matmul", steps_.steps())),
        order_(order_for_reader(node.result())) {
    const ir::Value y = node.operand(1);
    if (!y.is_constant() || y.rank() != 2 || y.type().count() == 0 || y.readers().size() > most_packed_copies) return;
    const Tensor weights = y.tensor();
    const View view =
        as_matrices({0, 0, weights.dtype(), weights.shape(), row_major_strides(weights.shape())}, op_.transpose_y, 0);
    if (view.shape[1] == 1 && is_bare(weights.dtype())) return;
    const Tile* rounding =
        weights.dtype() == DType::float32 ? dynamic_tile(target.dynamic_tiles, view.shape[0], view.shape[1]) : nullptr;
    const PackedMatrix& packed =
        packed_.emplace(kernels_, Matrix{weights.bytes(), view.strides[0], view.strides[1]}, weights.dtype(),
                        view.shape[0], view.shape[1], rounding != nullptr ? rounding : bfloat16_tile(node, target));
    name_.insert(0, packed.prefix());
    if (!is_float(weights.dtype()) || packed.is_rounded()) return;
    hand_over(y, [packed, transpose = op_.transpose_y] {
      return transpose ? transposed(packed.unpack(), {1, 0}) : packed.unpack();
    });
  }

  void bind(Binder& binder) const {
    const auto like_product = [&](View view) {
      if (binder.operand_type(1).rank() == 1) view = with_axis(std::move(view), 0);
      return binder.operand_type(0).rank() == 1 ? with_axis(std::move(view), 1) : view;
    };
    const View x = widened(binder, as_matrices(binder.operand(0), op_.transpose_x, 1));
    const View out = like_product(binder.dense_result(order_));
    // Packed weights are not in any buffer, so the task names x's in their place.
    const View y = as_matrices(
        packed_ ? View{x.buffer, 0, binder.operand_type(1).dtype, to_shape(binder.operand_type(1).shape), {0, 0}}
                : binder.operand(1),
        op_.transpose_y, 0);
    const bool has_residual = steps_.residual != Fused::Residual::none;
    std::array views{x, y, out, has_residual ? with_contiguous_rows(binder, like_product(binder.operand(2))) : out};
    Products p = stack_products(binder, views, op_.batching);
    p.has_residual = has_residual;
    p.gemm.epilogue = epilogue_.get();

    Task task{.kernel = name_,
              .reads = {Binder::whole(x), Binder::whole(views[Products::y])},
              .writes = {Binder::whole(out)},
              .rows = out.count() / p.columns};
    if (has_residual) task.reads.push_back(Binder::whole(views[Products::residual]));
    task.flops = 2 * static_cast<double>(out.count()) * static_cast<double>(p.depth);
    task.weight_bytes = p.depth * p.columns * y.element_size();
    task.cycles = task.flops * static_cast<double>(x.element_size()) / (14.0 * kernels_.lanes) +
                  static_cast<double>(task.weight_bytes) * static_cast<double>(element_count(p.stack)) / 16;
    if (packed_) {
      run_packed(task, std::move(p));
    } else if (!run_without_tile(task, p)) {
      run_unpacked(task, std::move(p));
    }
    binder.add(std::move(task));
  }

 private:
  /// Whether the product has no epilogue but alpha, and a type that needs no widening.
  bool is_bare(DType dtype) const { return size_of(dtype) >= 4 && steps_.is_bare(); }

  /// Threads share the columns when that spares each of them most of a large right-hand operand.
  static void share_out(Task& task, const Products& p, const Tile& tile) {
    task.slices = ceil_div(p.columns, tile.columns);
    task.granule = p.stack.empty() ? tile.rows : p.rows;
    task.prefers_slices =
        p.stack.empty() && p.columns >= p.rows && task.weight_bytes > static_cast<int64_t>(l2_cache_bytes() / 4);
  }

  void run_packed(Task& task, Products p) const {
    const PackedMatrix& packed = *packed_;
    share_out(task, p, *packed.panels().tile);
    task.scratch_bytes = packed.scratch_bytes(p.rows);
    task.cycles /= packed.panels().tile->speed;
    task.run = [&packed, p = std::move(p)](const Part& part) {
      p.for_each(part, [&](const Gemm& gemm, Matrix) { packed.multiply(gemm, part.slices, part.scratch); });
    };
  }

  /// Dot products for a vector operand, and plain loops for tiny ones.
  bool run_without_tile(Task& task, const Products& p) const {
    if (!is_bare(p.y_dtype)) return false;
    const auto dot = kernels_.matrix_vector;
    if (p.depth * p.columns <= most_tiny_products / p.rows) {
      task.run = [p](const Part& part) {
        p.y_dtype == DType::float32 ? p.for_each(part, multiply_tiny<float>) : p.for_each(part, multiply_tiny<double>);
      };
    } else if (p.right.row_step == 1 && p.columns == 1) {
      task.cycles *= 4;
      task.run = [p, dot](const Part& part) {
        p.for_each(part, [&](const Gemm& g, Matrix y) {
          dot(g.result, g.rows, g.depth, {g.a, g.a_step, 1}, y.data, g.epilogue->alpha, g.c.data, g.c.step);
        });
      };
    } else if (p.right.row_step == 1 && p.rows == 1) {
      task.slices = p.columns;
      task.run = [p, dot](const Part& part) {
        p.for_each(part, [&](Gemm g, Matrix y) {
          select_columns(g, part.slices);
          dot(g.result, g.columns, g.depth, {column_of(y, p.y_dtype, part.slices.begin).data, y.column_step, 1}, g.a,
              g.epilogue->alpha, g.c.data, 1);
        });
      };
    }
    return static_cast<bool>(task.run);
  }

  static Matrix column_of(Matrix y, DType dtype, int64_t column) {
    return {static_cast<const std::byte*>(y.data) + column * y.column_step * static_cast<int64_t>(size_of(dtype)),
            y.row_step, y.column_step};
  }

  void run_unpacked(Task& task, Products p) const {
    const Tile& tile = choose_tile(kernels_, p.y_dtype, p.columns);
    Panels panels(tile, p.depth);
    panels.block *= 2;  // no next block is prefetched beside this one
    share_out(task, p, tile);
    const int64_t spread = p.depth * std::abs(p.right.row_step) * static_cast<int64_t>(size_of(p.y_dtype));
    const bool reads_in_place = is_float(p.y_dtype) && p.right.column_step == 1 &&
                                (p.rows < least_rows_to_pack || spread <= most_unpacked_bytes);
    // The columns beyond the last whole panel get the one that suits them.
    const Panels rest(choose_tile(kernels_, p.y_dtype, p.columns % tile.columns), p.depth);
    task.scratch_bytes = std::max(rest.bytes, reads_in_place ? 0 : panels.bytes * std::min(panels.block, task.slices));
    task.run = [panels, rest, reads_in_place, p = std::move(p)](const Part& part) {
      const int64_t width = panels.tile->columns;
      const int64_t end = std::min(part.slices.end * width, p.columns);
      const int64_t whole_end = end == p.columns ? (p.columns / width) * width : end;
      p.for_each(part, [&](const Gemm& whole, Matrix y) {
        for (int64_t column = part.slices.begin * width; column < end;) {
          const bool is_rest = column >= whole_end;
          const Panels& layout = is_rest ? rest : panels;
          const int64_t stop = is_rest          ? column + layout.tile->columns
                               : reads_in_place ? whole_end
                                                : std::min(column + panels.block * width, whole_end);
          Gemm g = whole;
          select_columns(g, {column, std::min(stop, end)});
          const Matrix block = column_of(y, p.y_dtype, column);
          if (reads_in_place && g.columns >= layout.tile->lanes) {
            g.b = block.data;
            g.b_step = y.row_step;
            g.panel_step = layout.tile->columns;
            g.block_panels = layout.block;
          } else {
            layout.tile->pack(block, p.y_dtype, p.depth, g.columns, part.scratch);
            layout.describe(g, part.scratch);
          }
          layout.tile->gemm(g);
          column += g.columns;
        }
      });
    };
  }

  const Kernels& kernels_;
  Fused steps_;
  ir::MatMul op_;
  StoredEpilogue epilogue_;
  std::string name_;
  Axes order_;
  std::optional<PackedMatrix> packed_;
};

Operator make_matmul(const ir::Node& node, const Target& target) {
  return [self = std::make_shared<const MatMulOperator>(node, target)](Binder& binder) { self->bind(binder); };
}

}  // namespace

std::vector<OperatorKind> matmul_operators() { return {{accepts_matmul, make_matmul}}; }

}  // namespace sampan::cpu
