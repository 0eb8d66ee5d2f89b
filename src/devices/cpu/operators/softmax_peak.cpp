// The most likely class and its probability. Logits are met a block of columns at a time, and each row keeps only its
// running peak, so those of a product never leave the cache.
#include <algorithm>
#include <cmath>
#include <limits>

#include "devices/cpu/lowering/ports.h"
#include "devices/cpu/operators/layout.h"
#include "devices/cpu/operators/operators.h"
#include "devices/cpu/operators/weights.h"
#include "ops/matmul.h"

namespace sampan::cpu {
namespace {

class PeakOperator {
 public:
  PeakOperator(const ir::Node& node, const Target& target)
      : kernels_(target.kernels), op_(*node.op().as<SoftmaxPeak>()) {
    if (!op_.product) return;
    const ir::MatMul& product = *op_.product->head.as<ir::MatMul>();
    const Tensor weights = node.operand(1).tensor();
    const Axes order = product.transpose_y ? Axes{1, 0} : Axes{0, 1};
    const Shape shape = permuted(weights.shape(), order);
    const Strides steps = permuted(row_major_strides(weights.shape()), order);
    packed_.emplace(kernels_, Matrix{weights.bytes(), steps[0], steps[1]}, DType::float32, shape[0], shape[1],
                    dynamic_tile(target.dynamic_tiles, shape[0], shape[1]));
    classes_ = shape[1];
    epilogue_.emplace(*op_.product, product.alpha);
    name_ = text(packed_->prefix(), "matmul", op_.product->steps(), "+", name_);
    if (packed_->is_rounded()) return;
    hand_over(node.operand(1), [packed = *packed_, order] { return transposed(packed.unpack(), order); });
  }

  void bind(Binder& binder) const {
    const View given = rows_of(binder.operand(0));
    Axes order = packed_ ? row_major(given.rank()) : given.order();
    std::ranges::stable_partition(order, [&](int axis) { return axis != op_.axis; });
    const View in = dense(binder, given, order);
    const int64_t length = in.shape[op_.axis];
    const int64_t classes = packed_ ? classes_ : length;
    const int64_t rows = in.count() / length;
    const double flops = packed_ ? 2 * static_cast<double>(in.count()) * static_cast<double>(classes) : 0;
    const int64_t scratch_floats = packed_ ? band_rows * block_columns() + classes : 0;
    binder.add(
        {.kernel = name_,
         .reads = {Binder::whole(in)},
         .writes = {Binder::whole(binder.dense_result(order, 0)), Binder::whole(binder.dense_result(order, 1))},
         .rows = rows,
         .granule = packed_ ? band_rows : 1,
         .scratch_bytes =
             group_rows * int64_t{sizeof(Peak)} + staging_bytes() + scratch_floats * int64_t{sizeof(float)},
         .weight_bytes = packed_ ? packed_->bytes() : 0,
         .flops = flops,
         .cycles = flops / (3.5 * kernels_.lanes) + static_cast<double>(rows) * (static_cast<double>(classes) + 40),
         .run = [this, length, classes](const Part& part) {
           for (int64_t first = part.rows.begin; first < part.rows.end; first += group_rows)
             find_peaks(part, {first, std::min(first + group_rows, part.rows.end)}, length, classes);
         }});
  }

 private:
  /// The rows that pass over a block of weights while it is in cache, and those whose logits exist at one time.
  static constexpr int64_t group_rows = 480;
  static constexpr int64_t band_rows = 24;

  /// The operand as the product sees it.
  View rows_of(const View& x) const {
    return as_matrices(x, packed_ && op_.product->head.as<ir::MatMul>()->transpose_x && x.rank() >= 2);
  }

  int64_t staging_bytes() const { return packed_ ? packed_->scratch_bytes(band_rows) : 0; }

  /// The order of the sums follows from this, so it must not depend on the size of a cache.
  int64_t block_columns() const { return packed_ ? round_up(384, packed_->panels().tile->columns) : 4096; }

  /// `length` is that of the operand's rows.
  void find_peaks(const Part& part, Range rows, int64_t length, int64_t classes) const {
    auto* const peaks = reinterpret_cast<Peak*>(part.scratch);
    std::fill_n(peaks, rows.size(), Peak{-1, std::numeric_limits<float>::lowest(), 0});
    for (int64_t column = 0; column < classes; column += block_columns()) {
      const Range columns{column, std::min(column + block_columns(), classes)};
      for (int64_t row = rows.begin; row < rows.end; row += band_rows) {
        const Rows band{std::min(band_rows, rows.end - row), length, part.reads[0].as() + row * length, length};
        const Rows logits = packed_ ? project(band, columns, reinterpret_cast<std::byte*>(peaks + group_rows))
                                    : Rows{band.count, columns.size(), band.in + column, length};
        kernels_.track_peaks(logits, column, peaks + (row - rows.begin));
      }
    }
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      // A NaN, a positive infinity or a row of negative ones makes every score NaN, and the first NaN wins.
      const Peak& peak = peaks[row - rows.begin];
      const bool is_sound = peak.position >= 0 && !std::isnan(peak.total);
      part.writes[0].as<int64_t>()[row] = is_sound ? peak.position : 0;
      part.writes[1].as()[row] = is_sound ? 1 / peak.total : std::numeric_limits<float>::quiet_NaN();
    }
  }

  /// The logits of `columns`. They start as far into their part of `scratch` as they would into a whole row.
  Rows project(const Rows& band, Range columns, std::byte* scratch) const {
    auto* const logits = reinterpret_cast<float*>(scratch + staging_bytes());
    const int64_t width = packed_->panels().tile->columns;
    packed_->multiply({.rows = band.count,
                       .depth = band.length,
                       .a = band.in,
                       .a_step = band.in_step,
                       .c = {logits, block_columns()},
                       .epilogue = epilogue_->get()},
                      {columns.begin / width, ceil_div(columns.end, width)}, scratch);
    return {band.count, columns.size(), logits + columns.begin, block_columns()};
  }

  const Kernels& kernels_;
  SoftmaxPeak op_;
  std::string name_{SoftmaxPeak::name};
  // With a product:
  std::optional<PackedMatrix> packed_;
  std::optional<StoredEpilogue> epilogue_;
  int64_t classes_ = 0;
};

Operator make_peak(const ir::Node& node, const Target& target) {
  return [self = std::make_shared<const PeakOperator>(node, target)](Binder& binder) { self->bind(binder); };
}

}  // namespace

std::vector<OperatorKind> softmax_peak_operators() { return {{is_a<SoftmaxPeak>, make_peak}}; }

}  // namespace sampan::cpu
