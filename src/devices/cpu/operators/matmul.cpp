// The frame for matrix products, of floats or of bytes.
#include "ops/matmul.h"

#include <algorithm>

#include "devices/cpu/operators/bfloat16.h"
#include "devices/cpu/operators/integer/product.h"
#include "devices/cpu/operators/layout.h"
#include "devices/cpu/schedule/costs.h"

namespace sampan::cpu {
namespace {

/// Each reader packs its own copy. A weight with more readers, as in an unrolled loop, is read where it lies.
constexpr size_t most_packed_copies = 64;

/// A MatMul of bytes is lowered to an IntegerProduct.
bool accepts_matmul(const ir::Node& node) {
  const Fused fused = Fused::of(node);
  const auto* op = fused.product<ir::MatMul>();
  if (op == nullptr) return false;
  if (fused.is_integer()) return integer::has_channel_grids(node, op->transpose_y ? -2 : -1, -1);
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

/// The left operand as a tile reads it: in contiguous rows, and bfloat16 as float32.
View as_rows(Binder& binder, const View& x) {
  if (x.dtype != DType::bfloat16) return with_contiguous_rows(binder, x);
  View wide = binder.temporary(DType::float32, x.shape, row_major(x.rank()));
  add_conversion(binder, x, wide);
  return wide;
}

/// A stack of products. Leading axes along which y does not change are merged into the rows.
struct Products {
  enum Operand : std::uint8_t { x, y, out, residual };

  /// The views are the operands in that order, all as stacks of matrices.
  Products(const std::array<View, 4>& views, bool has_residual)
      : stack(views[out].shape.begin(), views[out].shape.end() - 1),
        has_residual(has_residual),
        gemm{.columns = views[out].shape.back(), .depth = views[x].shape.back(), .result = views[out].dtype} {
    for (size_t i = 0; i < views.size(); ++i) {
      stack_bytes[i] = broadcast_strides(views[i].shape, views[i].strides, views[out].rank());
      stack_bytes[i].pop_back();
    }
    stack_bytes[y].back() = 0;
    merge_axes(stack, stack_bytes);
    const bool has_rows = !stack.empty() && stack_bytes[y].back() == 0;
    if (has_rows) {
      rows = stack.back();
      gemm.a_step = stack_bytes[x].back();
      gemm.c.step = stack_bytes[out].back();
      gemm.c.residual_step = has_residual ? stack_bytes[residual].back() : 0;
      stack.pop_back();
    }
    for (size_t i = 0; i < views.size(); ++i) {
      for (int64_t& stride : stack_bytes[i]) stride *= views[i].element_size();
      row_bytes[i] = has_rows ? stack_bytes[i].back() : 0;
    }
  }

  /// Runs each product that has some of the part's rows.
  void run(const Part& part, const Arithmetic::Plan& plan) const {
    Gemm g = gemm;
    for (int64_t item = part.rows.begin / rows, next = part.rows.begin; next < part.rows.end; ++item, next += g.rows) {
      const int64_t first = next - item * rows;
      const auto at = [&](const Place& place, Operand operand) {
        return place.data + offset_of(item, stack, stack_bytes[operand]) + first * row_bytes[operand];
      };
      g.rows = std::min(rows - first, part.rows.end - next);
      g.a = at(part.reads[0], x);
      g.c.data = at(part.writes[0], out);
      if (has_residual) g.c.residual = at(part.reads[2], residual);
      plan.multiply(g, {part.slices, 0, at(part.reads[1], y)}, part);
    }
  }

  Shape stack;
  std::array<Strides, 4> stack_bytes;  ///< by operand
  std::array<int64_t, 4> row_bytes{};
  int64_t rows = 1;
  bool has_residual;
  Gemm gemm;  ///< all but the addresses and the rows
};

class MatMulOperator {
 public:
  MatMulOperator(const ir::Node& node, const Fused& fused, const Target& target)
      : op_(*fused.product<ir::MatMul>()),
        has_residual_(fused.has_residual()),
        order_(order_for_reader(node.result())) {
    const ir::Value y = node.operand(1);
    // One column that needs no epilogue is a dot product, which reads it as it lies.
    is_stored_ =
        y.is_constant() && y.rank() == 2 && y.type().count() != 0 && y.readers().size() <= most_packed_copies &&
        (fused.is_integer() ? node.operand(integer::y_zero_operand).is_constant()
                            : y.dim(op_.transpose_y ? 0 : 1) != 1 || !fused.steps.empty() || size_of(y.dtype()) < 4);
    arithmetic_ = is_stored_           ? stored_arithmetic(node, fused, target)
                  : fused.is_integer() ? integer::byte_arithmetic(node, target, nullptr)
                                       : fed_arithmetic(y.dtype(), StoredEpilogue(fused, y.dtype()));
    name_ = text(arithmetic_->prefix(), "matmul", fused.suffix());
    if (auto unpack = arithmetic_->unpacker())
      hand_over(y, [unpack, turns = !op_.transpose_y] { return turns ? transposed(unpack(), {1, 0}) : unpack(); });
  }

  void bind(Binder& binder) const {
    const auto like_product = [&](View view) {
      if (binder.operand_type(1).rank() == 1) view = with_axis(std::move(view), 0);
      return binder.operand_type(0).rank() == 1 ? with_axis(std::move(view), 1) : view;
    };
    const View x = as_rows(binder, as_matrices(binder.operand(0), op_.transpose_x, 1));
    const View out = like_product(binder.dense_result(order_));
    // Packed weights are not in any buffer, so the task names x's in their place.
    const View y = is_stored_ ? View{x.buffer, 0, x.dtype, {1, 1}, {0, 0}} : fed_matrices(binder, out.shape);
    const View residual =
        has_residual_ ? with_contiguous_rows(binder, like_product(binder.operand(binder.node().operands().size() - 1)))
                      : out;
    Products p({x, y, out, residual}, has_residual_);
    const ProductSizes sizes{p.rows, p.gemm.depth, p.gemm.columns,
                             1,      out.count(),  {nullptr, y.strides.end()[-2], y.strides.back()}};

    Task task{.kernel = name_,
              .reads = {Binder::whole(x), Binder::whole(y)},
              .writes = {Binder::whole(out)},
              .rows = out.count() / sizes.columns,
              .flops = 2 * static_cast<double>(out.count()) * static_cast<double>(sizes.depth)};
    if (has_residual_) task.reads.push_back(Binder::whole(residual));
    Arithmetic::Plan plan = arithmetic_->plan(binder, task, sizes);
    slice_by_panels(task, sizes, plan);
    task.cycles +=
        costs::per_weight_byte * static_cast<double>(task.weight_bytes) * static_cast<double>(element_count(p.stack));
    task.granule = p.stack.empty() ? plan.tile_rows : p.rows;
    // Threads share the columns when that spares each of them most of a large right-hand operand.
    task.prefers_slices =
        p.stack.empty() && sizes.columns >= p.rows && task.weight_bytes > static_cast<int64_t>(l2_cache_bytes() / 4);
    task.run = [p = std::move(p), plan = std::move(plan)](const Part& part) { p.run(part, plan); };
    binder.add(std::move(task));
  }

 private:
  std::unique_ptr<Arithmetic> stored_arithmetic(const ir::Node& node, const Fused& fused, const Target& target) const {
    const Tensor weights = node.operand(1).tensor();
    const DType dtype = weights.dtype();
    const View view =
        as_matrices({0, 0, dtype, weights.shape(), row_major_strides(weights.shape())}, op_.transpose_y, 0);
    const StoredMatrices stored{
        {weights.bytes(), view.strides[0], view.strides[1]}, dtype, view.shape[0], view.shape[1]};
    if (fused.is_integer()) return integer::byte_arithmetic(node, target, &stored);
    const Tile* rounding =
        dtype == DType::float32 ? dynamic_tile(target.dynamic_tiles, stored.depth, stored.columns) : nullptr;
    return packed_arithmetic(target.kernels, stored, rounding != nullptr ? rounding : bfloat16_tile(node, target),
                             StoredEpilogue(fused, dtype));
  }

  View fed_matrices(Binder& binder, Shape result) const {
    View y = as_matrices(binder.operand(1), op_.transpose_y, 0);
    if (op_.batching == ir::Batching::paired && y.rank() > 2) {
      result.end()[-2] = y.shape.end()[-2];
      y = reshaped(binder, y, result);
    }
    return arithmetic_->prepared(binder, y);
  }

  ir::MatMul op_;
  bool has_residual_;
  Axes order_;
  bool is_stored_ = false;
  std::unique_ptr<const Arithmetic> arithmetic_;
  std::string name_;
};

Operator make_matmul(const ir::Node& node, const Target& target) {
  return [self = std::make_shared<const MatMulOperator>(node, Fused::of(node), target)](Binder& binder) {
    self->bind(binder);
  };
}

}  // namespace

std::vector<OperatorKind> matmul_operators() { return {{accepts_matmul, make_matmul}}; }

}  // namespace sampan::cpu
