// Pooling and resizing: of images a row at a time, and of all else an axis at a time.
#include <algorithm>
#include <cmath>

#include "devices/cpu/lowering/windows.h"
#include "devices/cpu/operators/layout.h"
#include "devices/cpu/operators/operators.h"
#include "devices/cpu/operators/separable.h"
#include "devices/cpu/schedule/costs.h"
#include "ops/pool.h"
#include "ops/resample.h"
#include "ops/resize.h"

namespace sampan::cpu {
namespace {

/// Bounds the tables of weighted sums.
constexpr double most_samples = 1 << 24;

/// Whether its channels are enough to fill the vectors of the kernels for images, and something gains from that layout.
bool is_deep_image(Binder& binder) {
  constexpr int64_t least_channels = 8;
  constexpr int64_t narrow = 16;  // such rows fill no vector of their own
  const View x = binder.operand(0);
  return x.rank() == 4 && x.shape[1] >= least_channels &&
         (x.is_image() || !binder.node().result().readers().empty() || binder.result_type().dim(3).number() < narrow);
}

/// Makes the result by `pass(view, axis, input size, output size)` for each spatial axis.
template <class Pass>
void add_spatial_passes(Binder& binder, Pass pass) {
  const Shape shape = to_shape(binder.result_type().shape);
  View view = binder.operand(0);
  for (const int axis : in_cheapest_order(axis_range(2, shape.size()), view.shape, shape))
    view = pass(view, axis, view.shape[axis], shape[axis]);
  binder.alias(std::move(view));
}

/// `rules(axis, input size, output size)` gives the rule of each position along a spatial axis, and `map` says which
/// rows they read, if a RowMap can.
template <class Rule, class Rules, class Map>
void add_resampling(Binder& binder, void (*kernel)(const RowResampling<Rule>&), double cycles_per_element, Rules rules,
                    Map map) {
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
  if (is_too_long_to_tabulate(binder)) return bind_reference(binder);
  const PoolOp& op = *binder.node().op().as<PoolOp>();
  const auto spans = [&](size_t axis, int64_t input, int64_t output) {
    std::vector<Span> all;
    all.reserve(output);
    for (const auto& [range, divisor] : op.extents(axis, input, output))
      all.push_back({range.begin, range.end, 1 / static_cast<float>(divisor)});
    return all;
  };
  bool is_by_rows = is_deep_image(binder);
  if constexpr (std::is_same_v<PoolOp, ir::Pool>) {
    // Large windows that overlap share most of their work.
    constexpr int64_t least_overlap = 4;
    is_by_rows = is_by_rows && std::min(op.kernel[0] / op.window.axes[0].stride,
                                        op.kernel[1] / op.window.axes[1].stride) < least_overlap;
  }
  if (!is_by_rows) {
    return add_spatial_passes(binder, [&](const View& view, int axis, int64_t input, int64_t output) {
      std::vector<Span> all = spans(axis - 2, input, output);
      const auto is_itself = [&](const Span& span) {
        return span.begin == &span - all.data() && span.end == span.begin + 1 && span.weight == 1;
      };
      if (input == output && std::ranges::all_of(all, is_itself)) return view;
      return pooled_along(binder, view, axis, std::move(all), op.pooling == ir::Pooling::max);
    });
  }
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
                 costs::per_computed + costs::per_copied * shrink, spans, map);
}

int64_t first_maximum(const float* plane, int64_t width, Range rows, Range columns) {
  if (rows.empty() || columns.empty()) return -1;
  int64_t best = rows.begin * width + columns.begin;
  float largest = plane[best];
  for (int64_t y = rows.begin; y < rows.end; ++y) {
    for (int64_t at = y * width + columns.begin; at < y * width + columns.end; ++at) {
      if (std::isnan(plane[at])) return at;
      best += (at - best) * static_cast<int64_t>(plane[at] > largest);  // a branch could not be predicted
      largest = std::max(largest, plane[at]);
    }
  }
  return best;
}

bool accepts_positions(const ir::Node& node) {
  return is_a<ir::MaxPoolPositions>(node) && node.operand(0).dtype() == DType::float32 && node.operand(0).rank() == 4;
}

void bind_positions(Binder& binder) {
  if (is_too_long_to_tabulate(binder)) return bind_reference(binder);
  const View in = dense(binder, binder.operand(0));
  const View out = binder.dense_result(row_major(4));
  const auto extents = [&](size_t axis) {
    return std::visit([&](const auto& op) { return op.extents(axis, in.shape[axis + 2], out.shape[axis + 2]); },
                      binder.node().op().as<ir::MaxPoolPositions>()->pool);
  };
  binder.add(
      {.kernel = ir::MaxPoolPositions::name,
       .reads = {Binder::whole(in)},
       .writes = {Binder::whole(out)},
       .images = out.shape[0] * out.shape[1],
       .rows = out.shape[2],
       .cycles = static_cast<double>(in.count()) * costs::per_scalar,
       .run = [down = extents(0), across = extents(1), height = in.shape[2], width = in.shape[3]](const Part& part) {
         const float* plane = part.reads[0].as() + part.image * height * width;
         int64_t* next =
             part.writes[0].as<int64_t>() + (part.image * std::ssize(down) + part.rows.begin) * std::ssize(across);
         for (int64_t y = part.rows.begin; y < part.rows.end; ++y) {
           for (const ir::Pool::Extent& x : across) *next++ = first_maximum(plane, width, down[y].range, x.range);
         }
       }});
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

/// How often each row is repeated, if that is all that happens and is only a few times; else 0.
int64_t repeats_in(const std::vector<Blend>& rows, int64_t height) {
  constexpr int64_t most_repeats = 4;
  const int64_t repeats = std::ssize(rows) / height;
  const auto is_repeat = [&](const Blend& row) {
    return row.weight == 0 && row.below == (&row - rows.data()) / repeats;
  };
  const bool is_whole = repeats * height == std::ssize(rows) && repeats <= most_repeats;
  return is_whole && std::ranges::all_of(rows, is_repeat) ? repeats : 0;
}

void bind_resize(Binder& binder) {
  if (is_too_long_to_tabulate(binder)) return bind_reference(binder);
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
  if (!is_deep_image(binder)) {
    if (const View x = binder.operand(0); x.rank() == 4 && x.is_dense(row_major(4))) {
      // Rows that only repeat are made along with the columns, as one longer row.
      if (const int64_t repeats = repeats_in(blends(0, inputs[0], outputs[0]), inputs[0]); repeats > 0) {
        const std::vector<Blend> row = blends(1, inputs[1], outputs[1]);
        std::vector<Blend> rows;
        for (int64_t i = 0; i < repeats; ++i) rows.insert(rows.end(), row.begin(), row.end());
        const View longer = blended_along(binder, x, 3, std::move(rows));
        return binder.alias(reshaped(binder, longer, to_shape(binder.result_type().shape)));
      }
    }
    return add_spatial_passes(binder, [&](const View& view, int axis, int64_t input, int64_t output) {
      return blended_along(binder, view, axis, blends(axis - 2, input, output));
    });
  }
  add_resampling(binder, binder.kernels().resize,
                 op.interpolation == ir::Interpolation::linear ? costs::per_computed : costs::per_scanned, blends,
                 enlargement_map);
}

bool accepts_resample(const ir::Node& node) {
  return is_float32<ir::Resample>(node) && node.op().as<ir::Resample>()->grid != ir::Resample::Grid::region;
}

void bind_resample(Binder& binder) {
  const auto& op = *binder.node().op().as<ir::Resample>();
  const Shape shape = to_shape(binder.result_type().shape);
  View view = binder.operand(0);
  const auto stretches = op.stretches(view.shape, shape, binder.operand_type(2).value.value_or(Tensor()), Tensor());
  // A cubic filter has four taps, and shrinking may widen it.
  const auto is_huge = [](const auto& axis) { return 4 * axis.output / std::min(axis.scale, 1.0) > most_samples; };
  if (std::ranges::any_of(stretches, is_huge)) return bind_reference(binder);
  for (const int axis : in_cheapest_order(op.axes, view.shape, shape)) {
    const ir::Resample::Stretch& stretch = stretches[std::ranges::find(op.axes, axis) - op.axes.begin()];
    if (stretch.changes_nothing()) continue;
    WeightedSums sums;
    std::vector<Blend> picks;
    for (int64_t i = 0; i < shape[axis]; ++i) {
      for (const auto& [position, weight] : op.taps(stretch, i))
        sums.samples.push_back({position, static_cast<float>(weight)});
      sums.ends.push_back(std::ssize(sums.samples));
      if (op.filter == ir::Resample::Filter::nearest)
        picks.push_back({sums.samples[i].offset, sums.samples[i].offset, 0});
    }
    view = picks.empty() ? mixed_along(binder, view, axis, std::move(sums))
                         : blended_along(binder, view, axis, std::move(picks));
  }
  binder.alias(std::move(view));
}

void bind_overlap_add(Binder& binder) {
  const auto& op = *binder.node().op().as<OverlapAdd>();
  const View terms = binder.operand(0);
  Shape shape = to_shape(binder.result_type().shape);
  const int64_t length = std::exchange(shape[1], terms.shape[1] * terms.shape[2]);
  if (static_cast<double>(std::max(length, shape[1])) > most_samples) return bind_reference(binder);
  WeightedSums sums;
  for (int64_t i = 0; i < length; ++i) {
    op.for_each_term(i, terms.shape[1], terms.shape[2], [&](int64_t term) { sums.samples.push_back({term, 1}); });
    sums.ends.push_back(std::ssize(sums.samples));
  }
  binder.alias(mixed_along(binder, reshaped(binder, terms, shape), 1, std::move(sums)));
}

}  // namespace

std::vector<OperatorKind> resampling_operators() {
  return {{is_float32<ir::Pool>, stateless<bind_pool<ir::Pool>>},
          {is_float32<ir::AdaptivePool>, stateless<bind_pool<ir::AdaptivePool>>},
          {accepts_positions, stateless<bind_positions>},
          {is_float32<ir::Resize>, stateless<bind_resize>},
          {accepts_resample, stateless<bind_resample>},
          {is_float32<OverlapAdd>, stateless<bind_overlap_add>}};
}

}  // namespace sampan::cpu
