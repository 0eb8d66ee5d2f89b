// Pooling and resizing of images.
#include <algorithm>

#include "devices/cpu/operators/layout.h"
#include "devices/cpu/operators/operators.h"
#include "ops/pool.h"
#include "ops/resize.h"

namespace sampan::cpu {
namespace {

template <class T>
bool is_on_images(const ir::Node& node) {
  return is_float32<T>(node) && node.result().rank() == 4;
}

/// `rules(axis, input size, output size)` gives the rule of each position along a spatial axis, and `map` says which
/// rows they read, if a RowMap can.
template <class Rule, class Rules, class Map>
void add_resampling(Binder& binder, void (*kernel)(const RowResampling<Rule>&), double cycles_per_element, Rules rules,
                    Map map) {
  if (is_too_long_to_tabulate(binder)) return bind_reference(binder);
  const View in = as_image(binder, binder.operand(0));
  const View out = binder.result(channels_last());
  std::vector<Rule> down = rules(0, in.shape[2], out.shape[2]);
  const std::optional<RowMap> rows = map(down, in.shape[2]);
  binder.add({.kernel = binder.node().op().name(),
              .reads = {binder.by_image(in, rows)},
              .writes = {binder.by_image(out)},
              .images = out.shape[0],
              .rows = out.shape[2],
              .granule = granule_for(least_band_elements, out.shape[1] * out.shape[3]),
              .cycles = static_cast<double>(out.count()) * cycles_per_element,
              .run = [kernel, down = std::move(down), across = rules(1, in.shape[3], out.shape[3]),
                      from = ImageSteps(in), to = ImageSteps(out), channels = out.shape[1]](const Part& part) {
                for (int64_t y = part.rows.begin; y < part.rows.end; ++y) {
                  float* row = part.writes[0].as() + part.writes[0].row(y) * to.row;
                  kernel({from.at(part.reads[0]), down[y], across.data(), row, to.pixel, std::ssize(across), channels});
                }
              }});
}

template <class PoolOp>
void bind_pool(Binder& binder) {
  const PoolOp& op = *binder.node().op().as<PoolOp>();
  const auto spans = [&](size_t axis, int64_t input, int64_t output) {
    std::vector<Span> all;
    all.reserve(output);
    for (const auto& [range, divisor] : op.extents(axis, input, output))
      all.push_back({range.begin, range.end, 1 / static_cast<float>(divisor)});
    return all;
  };
  const auto map = [&](const std::vector<Span>&, [[maybe_unused]] int64_t height) -> std::optional<RowMap> {
    if constexpr (std::is_same_v<PoolOp, ir::Pool>) {
      const ir::WindowAxis axis = op.window.resolved(0, height, op.kernel[0]);
      return RowMap{axis.stride, -axis.pad_before, op.kernel[0]};
    }
    return std::nullopt;
  };
  const double shrink = static_cast<double>(binder.operand_type(0).count().number()) /
                        static_cast<double>(binder.result_type().count().number());
  add_resampling(binder, op.pooling == ir::Pooling::max ? binder.kernels().max_pool : binder.kernels().average_pool,
                 1 + shrink / 2, spans, map);
}

/// The rows that an enlargement by a whole factor reads.
std::optional<RowMap> enlargement_map(const std::vector<Blend>& rows, int64_t height) {
  if (std::ssize(rows) % height != 0) return std::nullopt;
  const int64_t factor = std::ssize(rows) / height;
  int64_t lowest = 0;
  int64_t highest = 0;
  for (int64_t y = 0; y < std::ssize(rows); ++y) {
    lowest = std::min(lowest, rows[y].below - y / factor);
    highest = std::max(highest, rows[y].above - y / factor);
  }
  return RowMap{1, lowest, highest - lowest + 1, factor};
}

void bind_resize(Binder& binder) {
  const auto& op = *binder.node().op().as<ir::Resize>();
  const std::optional<Tensor> scales =
      binder.node().operands().size() > 2 ? binder.operand_type(2).value : std::nullopt;
  const Shape inputs = ir::spatial(to_shape(binder.operand_type(0).shape));
  const Shape outputs = ir::spatial(to_shape(binder.result_type().shape));
  const auto blends = [&](size_t axis, int64_t, int64_t output) {
    std::vector<Blend> all;
    all.reserve(output);
    for (const auto& [below, above, weight] : op.taps(axis, inputs, outputs, scales))
      all.push_back({below, above, weight});
    return all;
  };
  add_resampling(binder, binder.kernels().resize, op.interpolation == ir::Interpolation::linear ? 1 : 0.3, blends,
                 enlargement_map);
}

}  // namespace

std::vector<OperatorKind> resampling_operators() {
  return {{is_on_images<ir::Pool>, stateless<bind_pool<ir::Pool>>},
          {is_on_images<ir::AdaptivePool>, stateless<bind_pool<ir::AdaptivePool>>},
          {is_on_images<ir::Resize>, stateless<bind_resize>}};
}

}  // namespace sampan::cpu
