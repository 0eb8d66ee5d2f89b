// The algorithms for integer convolution besides the direct product. All give the same sums.
#include <algorithm>

#include "base/elements.h"
#include "base/os/memory.h"
#include "devices/cpu/operators/convolver.h"
#include "devices/cpu/operators/integer/product.h"
#include "devices/cpu/schedule/costs.h"

namespace sampan::cpu::integer {
namespace {

constexpr int64_t least_winograd_pixels = 96;
/// A depthwise call stages the rows that it shares with the call before again, so it takes several windows' worth.
constexpr int64_t least_windows_per_call = 3;
/// Below this the transforms cost more than they save.
constexpr int64_t least_winograd_channels = 32;
/// Larger layers tend to sit on small maps, where their points take longer to read than to use.
constexpr int64_t most_winograd_filters = int64_t{256} * 384;
constexpr int64_t most_winograd_inputs = INT32_MAX / (4 * 9 * 255 * 255);

/// The weights less their zero points.
std::vector<std::int16_t> centred_weights(const ir::Node& node) {
  const Tensor weights = node.operand(y_operand).tensor();
  const std::vector<int64_t> zeros = elements<int64_t>(node.operand(y_zero_operand).tensor());
  std::vector<int64_t> filter(weights.size() / weights.shape()[0]);
  std::vector<std::int16_t> centred;
  centred.reserve(weights.size());
  for (int64_t m = 0; m < weights.shape()[0]; ++m) {
    load(weights, m * std::ssize(filter), 1, std::span(filter));
    const int64_t zero = zeros[m % zeros.size()];
    for (const int64_t weight : filter) centred.push_back(static_cast<std::int16_t>(weight - zero));
  }
  return centred;
}

/// What the algorithms have in common.
class IntegerConv : public Convolver {
 protected:
  IntegerConv(const ConvSpec& spec, const Target& target, std::string_view algorithm)
      : Convolver(spec, algorithm), table_(*target.integers), epilogue_(*spec.quantized, target) {}

  ConvRows rows_for(const Part& part, const ConvGeometry& at, const StoredByteEpilogue::Bound& bound,
                    const std::int16_t* weights, const ByteEpilogue& epilogue) const {
    const auto image = [](const Place& place, const ImageSteps& steps, int64_t size) {
      return ByteImage{place.data, steps.row * size, steps.pixel * size, place.ring};
    };
    return {.in = image(part.reads[0], at.in, at.in_size),
            .out = image(part.writes[0], at.out, at.out_size),
            .residual = image(part.reads[1], at.residual, at.residual_size),
            .coding = epilogue_.coding(part, bound),
            .y = at.y,
            .x = at.x,
            .inputs = weight_shape_[1] * conv_.groups,
            .outputs = weight_shape_[0],
            .first_row = part.rows.begin,
            .end_row = part.rows.end,
            .width = at.width,
            .weights = weights,
            .epilogue = &epilogue,
            .scratch = part.scratch + bound.scratch_bytes};
  }

  const Table& table_;
  StoredByteEpilogue epilogue_;
};

class IntegerDepthwise final : public IntegerConv {
 public:
  IntegerDepthwise(const ConvSpec& spec, const Target& target) : IntegerConv(spec, target, "int8 depthwise") {
    const int64_t pairs = ceil_div(weight_shape_[3], 2);
    weights_.resize(2 * (weight_shape_[2] * pairs * weight_shape_[0] + Epilogue::column_padding));
    Shape at(4);
    for (const std::int16_t weight : centred_weights(*spec.quantized)) {
      weights_[((at[2] * pairs + at[3] / 2) * weight_shape_[0] + at[0]) * 2 + at[3] % 2] = weight;
      next_index(at, weight_shape_);
    }
  }

 private:
  Run plan(Binder& binder, Task& task, const ConvViews& views, const ConvGeometry& widest) const override {
    const StoredByteEpilogue::Bound bound = epilogue_.bind(binder, task, weight_shape_[0]);
    task.granule = granule_for(least_windows_per_call * widest.y.kernel, 2 * widest.y.stride);
    task.cycles = task.flops / table_.products_per_cycle + static_cast<double>(views.out.count());
    task.scratch_bytes = bound.scratch_bytes + table_.depthwise_scratch_bytes(widest.y, widest.x);
    return [this, bound](const Part& part, const ConvGeometry& at) {
      const ByteEpilogue epilogue = epilogue_.at(part, bound, {0, weight_shape_[0]});
      table_.depthwise(rows_for(part, at, bound, weights_.data(), epilogue));
    };
  }

  std::vector<std::int16_t> weights_;
};

class IntegerWinograd final : public IntegerConv {
 public:
  static bool suits(const Shape& shape, const ir::Conv& conv, const Table& table) {
    const auto is_dense = [](const ir::WindowAxis& axis) { return axis.stride == 1 && axis.dilation == 1; };
    return table.winograd != nullptr && shape[2] == 3 && shape[3] == 3 && conv.groups == 1 &&
           std::ranges::all_of(conv.window.axes, is_dense) && shape[1] % table.panel_columns == 0 &&
           std::min(shape[0], shape[1]) >= least_winograd_channels && shape[1] <= most_winograd_inputs &&
           shape[0] * shape[1] <= most_winograd_filters;
  }

  IntegerWinograd(const ConvSpec& spec, const Target& target)
      : IntegerConv(spec, target, "int8 winograd"),
        count_(round_up(weight_shape_[0], table_.panel_columns) * points * weight_shape_[1]),
        weights_(allocate_pages(count_ * sizeof(std::int16_t))) {
    const auto doubled_points = [](int a, int b, int c) { return std::array{2 * a, a + b + c, a - b + c, 2 * c}; };
    const int64_t width = table_.panel_columns;
    const int64_t point_step = weight_shape_[1] * width;
    const std::vector<std::int16_t> centred = centred_weights(*spec.quantized);
    const std::int16_t* taps = centred.data();
    std::fill_n(weights(), count_, 0);
    for (int64_t m = 0; m < weight_shape_[0]; ++m) {
      std::int16_t* column = weights() + m / width * points * point_step + m % width * 2;
      for (int64_t c = 0; c < weight_shape_[1]; ++c, taps += 9) {
        const std::array rows{doubled_points(taps[0], taps[1], taps[2]), doubled_points(taps[3], taps[4], taps[5]),
                              doubled_points(taps[6], taps[7], taps[8])};
        for (int64_t j = 0; j < 4; ++j) {
          const std::array down = doubled_points(rows[0][j], rows[1][j], rows[2][j]);
          for (int64_t i = 0; i < 4; ++i)
            column[(4 * i + j) * point_step + c / 2 * 2 * width + c % 2] = static_cast<std::int16_t>(down[i]);
        }
      }
    }
  }

 private:
  static constexpr int64_t points = 16;

  RowMap rows_of(const Slide& y) const override { return {2, -y.pad, 4, 2}; }

  Run plan(Binder& binder, Task& task, const ConvViews& views, const ConvGeometry& widest) const override {
    const StoredByteEpilogue::Bound bound = epilogue_.bind(binder, task, weight_shape_[0]);
    task.weight_bytes = count_ * int64_t{sizeof(std::int16_t)};
    task.alignment = 2;
    band_for_weights(task, widest.width, least_winograd_pixels, 1);
    task.slices = ceil_div(weight_shape_[0], table_.panel_columns);
    task.cycles = costs::of_integer_winograd * task.flops / (2 * table_.products_per_cycle) +
                  static_cast<double>(views.out.count());
    task.scratch_bytes = bound.scratch_bytes + table_.winograd_scratch_bytes(weight_shape_[1], weight_shape_[0]);
    return [this, bound](const Part& part, const ConvGeometry& at) {
      const Range columns = channels_in(part.slices, table_.panel_columns, weight_shape_[0]);
      const ByteEpilogue epilogue = epilogue_.at(part, bound, columns);
      table_.winograd(rows_for(part, at, bound, weights(), epilogue), columns.begin, columns.end);
    };
  }

  std::int16_t* weights() const { return reinterpret_cast<std::int16_t*>(weights_.get()); }

  int64_t count_;
  std::shared_ptr<std::byte> weights_;
};

}  // namespace

std::unique_ptr<Convolver> make_depthwise(const ConvSpec& spec, const Target& target) {
  return std::make_unique<IntegerDepthwise>(spec, target);
}

std::unique_ptr<Convolver> make_winograd(const ConvSpec& spec, const Target& target) {
  if (!IntegerWinograd::suits(spec.weights.shape(), spec.conv, *target.integers)) return nullptr;
  return std::make_unique<IntegerWinograd>(spec, target);
}

}  // namespace sampan::cpu::integer
