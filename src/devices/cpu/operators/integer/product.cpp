#include "devices/cpu/operators/integer/product.h"

#include <algorithm>

#include "base/elements.h"
#include "base/os/machine.h"
#include "base/os/memory.h"
#include "devices/cpu/operators/layout.h"
#include "devices/cpu/schedule/costs.h"

namespace sampan::cpu::integer {
namespace {

/// Small weights stay in cache, so a block of A only has to be worth its set-up and had better stay there too.
constexpr int64_t least_block_bytes = 8 << 10;
constexpr int64_t most_block_rows = 256;
/// A file can declare any number of channels with no data behind them. The gains of more are worked out at each call.
constexpr int64_t most_stored_gains = 1 << 20;

/// The step between the entries of a scale or zero point that has one, or one for each channel.
int64_t channel_step(const ir::Type& part) { return part.count() == 1 ? 0 : 1; }

/// Stages the rows of A a block at a time, and passes each block over B.
class Multiplier {
 public:
  Multiplier(const Table& table, const ProductSizes& sizes, int64_t residual_size)
      : table_(&table),
        depth_(sizes.depth),
        residual_size_(residual_size),
        tile_bytes_(table.tile_bytes(depth_)),
        patch_bytes_(round_up(depth_, cache_line)) {
    const auto most_bytes = std::max(static_cast<int64_t>(l2_cache_bytes()) * 7 / 16, least_block_bytes);
    const int64_t bytes = std::clamp(depth_ * sizes.columns / 2, least_block_bytes, most_bytes);
    block_rows_ =
        round_up(std::clamp<int64_t>(bytes / depth_, 1, std::min(sizes.rows, most_block_rows)), table.tile_rows);
    patches_at_ = round_up(2 * block_rows_ * int64_t{sizeof(std::byte*)}, cache_line);
    staged_at_ = patches_at_ + table.tile_rows * patch_bytes_;
  }

  int64_t scratch_bytes() const { return staged_at_ + block_rows_ / table_->tile_rows * tile_bytes_; }

  /// `product` has all that `gemm` does not.
  void run(const Gemm& gemm, Product product, std::byte* scratch) const {
    auto** out = reinterpret_cast<std::byte**>(scratch);
    auto** residual = const_cast<const std::byte**>(out + block_rows_);
    const int64_t tile_rows = table_->tile_rows;
    const int64_t out_step = gemm.c.step * static_cast<int64_t>(size_of(gemm.result));
    product.depth = depth_;
    product.staged = scratch + staged_at_;
    product.targets = {out, residual};
    const int64_t even_block = round_up(ceil_div(gemm.rows, ceil_div(gemm.rows, block_rows_)), tile_rows);
    int32_t typical = product.coding.zero;
    int64_t line = 0, in_line = 0;
    for (int64_t block = 0; block < gemm.rows; block += even_block) {
      const int64_t count = std::min(gemm.rows - block, even_block);
      product.tiles = 0;
      for (int64_t first = 0; first < count; first += tile_rows) {
        std::array<const uint8_t*, Table::most_tile_rows> a;
        for (int64_t r = 0; r < tile_rows; ++r) {
          // A short tile repeats its last row.
          const int64_t row = block + std::min(first + r, count - 1);
          out[first + r] = static_cast<std::byte*>(gemm.c.data) + row * out_step;
          residual[first + r] =
              static_cast<const std::byte*>(gemm.c.residual) + row * gemm.c.residual_step * residual_size_;
          if (first + r >= count) {
            a[r] = a[r - 1];
            continue;
          }
          a[r] = in_one_run(gemm, static_cast<const uint8_t*>(gemm.a) + line * gemm.line_step + in_line * gemm.a_step,
                            reinterpret_cast<uint8_t*>(scratch) + patches_at_ + r * patch_bytes_);
          if (++in_line < gemm.line) continue;
          in_line = 0;
          ++line;
        }
        table_->stage(a.data(), depth_, product.coding.is_signed, typical,
                      scratch + staged_at_ + product.tiles++ * tile_bytes_);
      }
      table_->multiply(product);
    }
  }

 private:
  /// The row where it lies, or else gathered at `patch`, so that it can be read up to a multiple of 4 bytes.
  static const uint8_t* in_one_run(const Gemm& gemm, const uint8_t* row, uint8_t* patch) {
    if (gemm.segments == nullptr && gemm.depth % 4 == 0) return row;
    for (int64_t s = 0; s < gemm.segment_count; ++s)
      std::copy_n(row + (gemm.segments != nullptr ? gemm.segments[s] : 0), gemm.depth, patch + s * gemm.depth);
    return patch;
  }

  const Table* table_;
  int64_t depth_;
  int64_t residual_size_;
  int64_t tile_bytes_, patch_bytes_;
  int64_t block_rows_ = 0;
  int64_t patches_at_ = 0, staged_at_ = 0;  ///< in the scratch
};

class ByteArithmetic final : public Arithmetic {
 public:
  ByteArithmetic(const ir::Node& node, const Target& target, const StoredMatrices* stored)
      : table_(*target.integers),
        epilogue_(node, target),
        residual_size_(static_cast<int64_t>(size_of(node.operands().back().dtype()))) {
    if (stored == nullptr) return;
    const Tensor zeros = node.operand(y_zero_operand).tensor();
    const int64_t zero_step = channel_step(node.operand(y_zero_operand).type());
    group_bytes_ = panel_count(stored->columns) * table_.panel_bytes(stored->depth);
    packed_ = allocate_pages(stored->groups * group_bytes_);
    for (int64_t g = 0; g < stored->groups; ++g) {
      table_.pack(stored->of_group(g), stored->dtype == DType::int8,
                  reinterpret_cast<const uint8_t*>(zeros.bytes()) + g * stored->columns * zero_step, zero_step,
                  stored->depth, stored->columns, packed_.get() + g * group_bytes_);
    }
  }

  std::string_view prefix() const override { return "int8 "; }

  /// Packs each matrix into one row of bytes.
  View prepared(Binder& binder, const View& y) const override {
    const View zeros = dense(binder, binder.operand(y_zero_operand));
    const int64_t zero_step = channel_step(binder.operand_type(y_zero_operand));
    const int64_t depth = y.shape.end()[-2];
    const int64_t panel_bytes = table_.panel_bytes(depth);
    const Shape stack(y.shape.begin(), y.shape.end() - 2);
    Shape shape = stack;
    shape.insert(shape.end(), {1, panel_count(y.shape.back()) * panel_bytes});
    View panels = binder.temporary(DType::uint8, shape, row_major(shape.size()));
    binder.add({.kernel = "int8 pack",
                .reads = {Binder::whole(y), Binder::whole(zeros)},
                .writes = {Binder::whole(panels)},
                .images = element_count(stack),
                .rows = panel_count(y.shape.back()),
                .cycles = costs::per_scanned * static_cast<double>(y.count()),
                .run = [=, this](const Part& part) {
                  const Range own = channels_in(part.rows, table_.panel_columns, y.shape.back());
                  const std::byte* corner =
                      part.reads[0].data + offset_of(part.image, stack, y.strides) + own.begin * y.strides.back();
                  table_.pack({corner, y.strides.end()[-2], y.strides.back()}, y.dtype == DType::int8,
                              part.reads[1].as<uint8_t>() + own.begin * zero_step, zero_step, depth, own.size(),
                              part.writes[0].data + part.image * shape.back() + part.rows.begin * panel_bytes);
                }});
    return panels;
  }

  Plan plan(Binder& binder, Task& task, const ProductSizes& sizes) const override {
    const Multiplier multiplier(table_, sizes, residual_size_);
    const StoredByteEpilogue::Bound bound = epilogue_.bind(binder, task, sizes.groups * sizes.columns);
    task.scratch_bytes = bound.scratch_bytes + multiplier.scratch_bytes();
    task.weight_bytes = sizes.groups * sizes.depth * sizes.columns;
    task.cycles =
        task.flops / (2 * table_.products_per_cycle) + costs::per_byte_result * static_cast<double>(sizes.results);
    return {table_.tile_rows, table_.panel_columns, true,
            [=, this, panel_bytes = table_.panel_bytes(sizes.depth)](const Gemm& gemm, const RightPart& b,
                                                                     const Part& part) {
              const Range in_group = channels_in(b.panels, table_.panel_columns, gemm.columns);
              const Range own{b.group * gemm.columns + in_group.begin, b.group * gemm.columns + in_group.end};
              const ByteEpilogue epilogue = epilogue_.at(part, bound, own);
              multiplier.run(
                  gemm,
                  {.coding = epilogue_.coding(part, bound),
                   .panels = (packed_ ? packed_.get() + b.group * group_bytes_ : b.fed) + b.panels.begin * panel_bytes,
                   .first_column = own.begin,
                   .end_column = own.end,
                   .epilogue = &epilogue},
                  part.scratch + bound.scratch_bytes);
            }};
  }

 private:
  int64_t panel_count(int64_t columns) const { return ceil_div(columns, table_.panel_columns); }

  const Table& table_;
  StoredByteEpilogue epilogue_;
  int64_t residual_size_;  ///< of an element, if there is a residual
  int64_t group_bytes_ = 0;
  std::shared_ptr<std::byte> packed_;
};

}  // namespace

bool has_channel_grids(const ir::Node& node, int y_axis, int result_axis) {
  const auto suits = [&](ir::Value part, int axis) {
    return node.operand(y_operand).rank() > 1 ? ir::varies_only_along(part, axis) : part.type().count() == 1;
  };
  return node.operand(x_zero_operand).type().count() == 1 && suits(node.operand(y_zero_operand), y_axis) &&
         (node.result().dtype() == DType::int32 || suits(node.operand(scale_operand), result_axis));
}

std::unique_ptr<Arithmetic> byte_arithmetic(const ir::Node& node, const Target& target, const StoredMatrices* stored) {
  return std::make_unique<ByteArithmetic>(node, target, stored);
}

StoredByteEpilogue::StoredByteEpilogue(const ir::Node& node, const Target& target)
    : x_dtype_(node.operand(x_operand).dtype()) {
  const Fused fused = Fused::of(node);
  stored_ = {.result = node.result().dtype(), .levels = fused.levels, .unary = target.kernels.unary};
  if (stored_.result == DType::int32) return;
  const auto kept = [&](const std::vector<double>& numbers) {
    return arrays_.emplace_back(padded_array(numbers)).values<float>().data();
  };
  // The first affine step joins the product's own scale.
  std::span<const Fused::Step> steps = fused.steps;
  const ir::Size channels = node.operand(y_operand).rank() > 1 ? node.result().dim(fused.channel_axis()) : ir::Size(1);
  const ir::Value scale = node.operand(scale_operand);
  const bool stores_gains = channels.is_number() && channels.number() <= most_stored_gains;
  reads_scale_ = !scale.is_constant() || !stores_gains;
  if (stores_gains) {
    Fused::Step first{{}, std::vector(channels.number(), 1.0), std::vector(channels.number(), 0.0)};
    if (!steps.empty() && steps[0].is_affine()) {
      first = steps[0];
      steps = steps.subspan(1);
    }
    const std::vector<double> scales = reads_scale_ ? std::vector{1.0} : elements<double>(scale.tensor());
    for (size_t i = 0; i < first.gains.size(); ++i) first.gains[i] *= scales[i % scales.size()];
    stored_.gains = kept(first.gains);
    stored_.shifts = kept(first.shifts);
  }
  for (const Fused::Step& step : steps) {
    Action& action = steps_.emplace_back(step.action);
    if (!step.is_affine()) continue;
    action.gains = kept(step.gains);
    action.shifts = kept(step.shifts);
  }
  stored_.actions = steps_.data();
  stored_.action_count = std::ssize(steps_);
}

StoredByteEpilogue::Bound StoredByteEpilogue::bind(Binder& binder, Task& task, int64_t channels) const {
  Bound bound{task.reads.size(), channels, 0, 0};
  task.reads.push_back(Binder::whole(binder.operand(x_zero_operand)));
  if (!reads_scale_) return bound;
  task.reads.push_back(Binder::whole(dense(binder, binder.operand(scale_operand))));
  bound.scale_step = channel_step(binder.operand_type(scale_operand));
  bound.scratch_bytes = round_up(2 * (channels + Epilogue::column_padding) * int64_t{sizeof(float)}, cache_line);
  return bound;
}

ByteEpilogue StoredByteEpilogue::at(const Part& part, const Bound& bound, Range channels) const {
  if (!reads_scale_) return stored_;
  ByteEpilogue epilogue = stored_;
  const float* scales = part.reads[bound.first_read + 1].as();
  auto* gains = reinterpret_cast<float*>(part.scratch);
  for (int64_t i = channels.begin; i < channels.end; ++i)
    gains[i] = scales[i * bound.scale_step] * (stored_.gains != nullptr ? stored_.gains[i] : 1);
  std::fill_n(gains + channels.end, Epilogue::column_padding, 0.0F);
  epilogue.gains = gains;
  if (epilogue.shifts != nullptr) return epilogue;
  float* zeros = gains + bound.channels + Epilogue::column_padding;
  std::fill_n(zeros + channels.begin, channels.size() + Epilogue::column_padding, 0.0F);
  epilogue.shifts = zeros;
  return epilogue;
}

}  // namespace sampan::cpu::integer
