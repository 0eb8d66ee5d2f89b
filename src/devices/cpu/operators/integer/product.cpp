#include "devices/cpu/operators/integer/product.h"

#include "base/elements.h"
#include "base/os/machine.h"
#include "base/os/memory.h"
#include "devices/cpu/operators/layout.h"
#include "passes/precision/qdq.h"

namespace sampan::cpu::integer {
namespace {

/// Small weights stay in cache, so a block of A only has to be worth its set-up and had better stay there too.
constexpr int64_t least_block_bytes = 8 << 10;
constexpr int64_t most_block_rows = 256;
/// A file can declare any number of channels with no data behind them. The gains of more are worked out at each call.
constexpr int64_t most_stored_gains = 1 << 20;

}  // namespace

bool has_channel_grids(const ir::Node& node, int y_axis, int result_axis) {
  return node.operand(x_zero_operand).type().count() == 1 &&
         ir::varies_only_along(node.operand(y_zero_operand), y_axis) &&
         (node.result().dtype() == DType::int32 || ir::varies_only_along(node.operand(scale_operand), result_axis));
}

StoredByteEpilogue::StoredByteEpilogue(const ir::Node& node, const Target& target)
    : x_dtype_(node.operand(x_operand).dtype()) {
  const Ended ended = Ended::of(node);
  stored_ = {.result = node.result().dtype(), .levels = ended.levels, .unary = target.kernels.unary};
  if (stored_.result == DType::int32) return;
  // The first affine step joins the product's own scale.
  std::span<const Ended::Stage> stages = ended.stages;
  const ir::Size& channels = node.result().dim(ended.channel_axis());
  const ir::Value scale = node.operand(scale_operand);
  const bool stores_gains = channels.is_number() && channels.number() <= most_stored_gains;
  reads_scale_ = !scale.is_constant() || !stores_gains;
  if (stores_gains) {
    Ended::Stage first{{}, std::vector(channels.number(), 1.0), std::vector(channels.number(), 0.0)};
    if (!stages.empty() && stages[0].step.kind == Action::Kind::affine) {
      first = stages[0];
      stages = stages.subspan(1);
    }
    const std::vector<double> scales = reads_scale_ ? std::vector{1.0} : elements<double>(scale.tensor());
    for (size_t i = 0; i < first.gains.size(); ++i) first.gains[i] *= scales[i % scales.size()];
    stored_.gains = padded(first.gains);
    stored_.shifts = padded(first.shifts);
  }
  for (const Ended::Stage& stage : stages) {
    Action& step = steps_.emplace_back(stage.step);
    if (step.kind != Action::Kind::affine) continue;
    step.gains = padded(stage.gains);
    step.shifts = padded(stage.shifts);
  }
  stored_.actions = steps_.data();
  stored_.action_count = std::ssize(steps_);
}

const float* StoredByteEpilogue::padded(const std::vector<double>& numbers) {
  std::vector<float>& array = arrays_.emplace_back(numbers.size() + Epilogue::column_padding);
  std::ranges::transform(numbers, array.begin(), [](double number) { return static_cast<float>(number); });
  return array.data();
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

Multiplier::Multiplier(const Table& table, int64_t rows, int64_t depth, int64_t columns)
    : table_(&table), depth_(depth), tile_bytes_(table.tile_bytes(depth)), patch_bytes_(round_up(depth, cache_line)) {
  const auto most_bytes = std::max(static_cast<int64_t>(l2_cache_bytes()) * 7 / 16, least_block_bytes);
  const int64_t bytes = std::clamp(depth * columns / 2, least_block_bytes, most_bytes);
  block_rows_ = round_up(std::clamp<int64_t>(bytes / depth, 1, std::min(rows, most_block_rows)), table.tile_rows);
  patches_at_ = round_up(2 * block_rows_ * int64_t{sizeof(std::byte*)}, cache_line);
  staged_at_ = patches_at_ + table.tile_rows * patch_bytes_;
}

void Multiplier::estimate(Task& task, int64_t results) const {
  task.flops = 2 * static_cast<double>(results) * static_cast<double>(depth_);
  task.cycles = task.flops / (2 * table_->products_per_cycle) + 0.6 * static_cast<double>(results);
}

}  // namespace sampan::cpu::integer
