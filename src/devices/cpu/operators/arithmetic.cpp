// The arithmetics that read floats. The one for bytes is in integer/product.cpp.
#include "devices/cpu/operators/arithmetic.h"

#include <algorithm>

#include "devices/cpu/schedule/costs.h"

namespace sampan::cpu {
namespace {

/// Packing pays when this many rows pass over an operand that is larger than the level-1 cache holds.
constexpr int64_t least_rows_to_pack = 24;
constexpr int64_t most_unpacked_bytes = 32 << 10;
/// Up to this many multiplications, plain loops beat the set-up of a tile.
constexpr int64_t most_tiny_products = 32;

void estimate_floats(const Binder& binder, Task& task, const ProductSizes& sizes, DType dtype, double speed = 1) {
  task.weight_bytes = sizes.depth * sizes.columns * sizes.groups * static_cast<int64_t>(size_of(dtype));
  task.cycles = costs::of_float_sums(task.flops * (dtype == DType::float64 ? 2 : 1) / speed, sizes.results,
                                     binder.kernels().lanes);
}

class PackedArithmetic final : public Arithmetic {
 public:
  PackedArithmetic(const Kernels& kernels, const StoredMatrices& stored, const Tile* narrow, StoredEpilogue epilogue)
      : epilogue_(std::move(epilogue)), dtype_(stored.dtype), shape_{stored.groups * stored.columns, stored.depth} {
    for (int64_t g = 0; g < stored.groups; ++g)
      groups_.emplace_back(kernels, stored.of_group(g), dtype_, stored.depth, stored.columns, narrow);
  }

  std::string_view prefix() const override { return groups_[0].prefix(); }

  Plan plan(Binder& binder, Task& task, const ProductSizes& sizes) const override {
    const PackedMatrix& first = groups_[0];
    const Tile& tile = *first.panels().tile;
    estimate_floats(binder, task, sizes, first.is_rounded() ? DType::int8 : dtype_, tile.speed);
    task.scratch_bytes = first.scratch_bytes(sizes.rows);
    return {tile.rows, tile.columns, first.is_rounded(), [this](Gemm gemm, const RightPart& b, const Part& part) {
              gemm.epilogue = epilogue_.get();
              select_columns(gemm, {b.group * gemm.columns, (b.group + 1) * gemm.columns});
              groups_[b.group].multiply(gemm, b.panels, part.scratch);
            }};
  }

  std::function<Tensor()> unpacker() const override {
    if (groups_[0].is_rounded()) return nullptr;
    return [groups = groups_, dtype = dtype_, shape = shape_] { return unpacked_columns(groups, dtype, shape); };
  }

 private:
  StoredEpilogue epilogue_;
  DType dtype_;
  Shape shape_;
  std::vector<PackedMatrix> groups_;
};

class NarrowArithmetic final : public Arithmetic {
 public:
  NarrowArithmetic(Tensor weights, StoredEpilogue epilogue)
      : weights_(std::move(weights)), epilogue_(std::move(epilogue)) {}

  Plan plan(Binder& binder, Task& task, const ProductSizes& sizes) const override {
    estimate_floats(binder, task, sizes, DType::float32);
    return {1, sizes.columns, false, [this, &kernels = binder.kernels()](Gemm gemm, const RightPart&, const Part&) {
              gemm.b = weights_.bytes();
              gemm.epilogue = epilogue_.get();
              kernels.narrow_gemm(gemm);
            }};
  }

 private:
  Tensor weights_;
  StoredEpilogue epilogue_;
};

template <class T>
void multiply_tiny(const Gemm& g, const T* b, Matrix y, double alpha) {
  for (int64_t i = 0; i < g.rows; ++i) {
    const T* a = static_cast<const T*>(g.a) + i * g.a_step;
    for (int64_t j = 0; j < g.columns; ++j) {
      T sum = 0;
      for (int64_t k = 0; k < g.depth; ++k) sum += a[k] * b[k * y.row_step + j * y.column_step];
      static_cast<T*>(g.c.data)[i * g.c.step + j] = sum * static_cast<T>(alpha);
    }
  }
}

class FedArithmetic final : public Arithmetic {
 public:
  FedArithmetic(DType dtype, StoredEpilogue epilogue)
      : dtype_(dtype), size_(static_cast<int64_t>(size_of(dtype))), epilogue_(std::move(epilogue)) {}

  Plan plan(Binder& binder, Task& task, const ProductSizes& sizes) const override {
    estimate_floats(binder, task, sizes, dtype_);
    if (size_ < 4 || !epilogue_.is_bare()) return on_tiles(binder.kernels(), task, sizes);
    const auto dot = binder.kernels().matrix_vector;
    const double alpha = epilogue_.get()->alpha;
    const Matrix y = sizes.fed;
    if (sizes.depth * sizes.columns <= most_tiny_products / sizes.rows) {
      return {1, sizes.columns, false, [y, alpha](const Gemm& g, const RightPart& b, const Part&) {
                g.result == DType::float32 ? multiply_tiny(g, reinterpret_cast<const float*>(b.fed), y, alpha)
                                           : multiply_tiny(g, reinterpret_cast<const double*>(b.fed), y, alpha);
              }};
    }
    if (y.row_step == 1 && sizes.columns == 1) {
      task.cycles *= costs::without_reuse;
      return {1, 1, false, [dot, alpha](const Gemm& g, const RightPart& b, const Part&) {
                dot(g.result, g.rows, g.depth, {g.a, g.a_step, 1}, b.fed, alpha, g.c.data, g.c.step);
              }};
    }
    if (y.row_step != 1 || sizes.rows != 1) return on_tiles(binder.kernels(), task, sizes);
    return {1, 1, false, [this, dot, y, alpha](Gemm g, const RightPart& b, const Part&) {
              select_columns(g, b.panels);
              dot(g.result, g.columns, g.depth, {b.fed + b.panels.begin * y.column_step * size_, y.column_step, 1}, g.a,
                  alpha, g.c.data, 1);
            }};
  }

 private:
  Plan on_tiles(const Kernels& kernels, Task& task, const ProductSizes& sizes) const {
    const Tile& tile = choose_tile(kernels, dtype_, sizes.columns);
    const int64_t width = tile.columns;
    const Matrix y = sizes.fed;
    Panels panels(tile, sizes.depth);
    panels.block *= 2;  // no next block is prefetched beside this one
    const bool reads_in_place =
        y.column_step == 1 &&
        (sizes.rows < least_rows_to_pack || sizes.depth * std::abs(y.row_step) * size_ <= most_unpacked_bytes);
    // The columns beyond the last whole panel get the one that suits them.
    const Panels rest(choose_tile(kernels, dtype_, sizes.columns % width), sizes.depth);
    task.scratch_bytes = std::max(
        rest.bytes, reads_in_place ? 0 : panels.bytes * std::min(panels.block, ceil_div(sizes.columns, width)));
    return {tile.rows, width, false, [=, this](Gemm whole, const RightPart& b, const Part& part) {
              whole.epilogue = epilogue_.get();
              const int64_t end = std::min(b.panels.end * width, whole.columns);
              const int64_t whole_end = end / width * width;
              for (int64_t column = b.panels.begin * width; column < end;) {
                const bool is_rest = column >= whole_end;
                const Panels& layout = is_rest ? rest : panels;
                const int64_t stop = is_rest          ? column + layout.tile->columns
                                     : reads_in_place ? whole_end
                                                      : std::min(column + panels.block * width, whole_end);
                Gemm g = whole;
                select_columns(g, {column, std::min(stop, end)});
                const Matrix block{b.fed + column * y.column_step * size_, y.row_step, y.column_step};
                if (reads_in_place && g.columns >= layout.tile->lanes) {
                  g.b = block.data;
                  g.b_step = y.row_step;
                  g.panel_step = layout.tile->columns;
                  g.block_panels = layout.block;
                } else {
                  layout.tile->pack(block, dtype_, g.depth, g.columns, part.scratch);
                  layout.describe(g, part.scratch);
                }
                layout.tile->gemm(g);
                column += g.columns;
              }
            }};
  }

  DType dtype_;
  int64_t size_;
  StoredEpilogue epilogue_;
};

}  // namespace

void slice_by_panels(Task& task, const ProductSizes& sizes, const Arithmetic::Plan& plan) {
  task.slices = sizes.groups * ceil_div(sizes.columns, plan.panel_columns);
  if (sizes.groups > 1) return;
  task.channels = sizes.columns;
  task.slice_channels = plan.panel_columns;
}

std::unique_ptr<Arithmetic> packed_arithmetic(const Kernels& kernels, const StoredMatrices& stored, const Tile* narrow,
                                              StoredEpilogue epilogue) {
  return std::make_unique<PackedArithmetic>(kernels, stored, narrow, std::move(epilogue));
}

std::unique_ptr<Arithmetic> narrow_arithmetic(Tensor weights, StoredEpilogue epilogue) {
  return std::make_unique<NarrowArithmetic>(std::move(weights), std::move(epilogue));
}

std::unique_ptr<Arithmetic> fed_arithmetic(DType dtype, StoredEpilogue epilogue) {
  return std::make_unique<FedArithmetic>(dtype, std::move(epilogue));
}

}  // namespace sampan::cpu
