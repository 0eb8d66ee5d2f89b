// The operators for integer convolution: a product whose rows are the pixels' patches, Winograd's algorithm, or the
// depthwise kernel. All give the same sums.
#include <cstring>

#include "base/elements.h"
#include "base/os/machine.h"
#include "base/os/memory.h"
#include "devices/cpu/operators/convolver.h"
#include "devices/cpu/operators/integer/product.h"
#include "devices/cpu/operators/layout.h"

namespace sampan::cpu {
namespace integer {
namespace {

/// A call should pass this many pixels over the weights, and more when these do not stay in cache.
constexpr int64_t least_call_pixels = 96;
constexpr int64_t least_call_pixels_for_large_weights = 256;
/// A depthwise call stages the rows that it shares with the call before again, so it takes several windows' worth.
constexpr int64_t least_windows_per_call = 3;
/// Below this the transforms cost more than they save.
constexpr int64_t least_winograd_channels = 32;
/// Larger layers tend to sit on small maps, where their points take longer to read than to use.
constexpr int64_t most_winograd_filters = int64_t{256} * 384;
constexpr int64_t most_winograd_inputs = INT32_MAX / (4 * 9 * 255 * 255);

bool accepts_integer_conv(const ir::Node& node) {
  if (Ended::of(node).product<ir::Conv>() == nullptr) return false;
  const ir::Value w = node.operand(y_operand);
  const auto rank = static_cast<int>(w.rank());
  return rank <= 4 && w.is_constant() && w.type().count() != 0 && node.operand(y_zero_operand).is_constant() &&
         has_channel_grids(node, -rank, 1 - rank);
}

/// The steps of an image, in bytes.
ByteImage steps_of(const View& view) {
  return {nullptr, view.strides[2] * view.element_size(), view.strides[3] * view.element_size()};
}

ByteImage placed_at(ByteImage image, const Place& place) {
  return {place.data, image.row_step, image.pixel_step, place.ring};
}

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
class IntegerConv {
 protected:
  IntegerConv(const ir::Node& node, const Target& target, std::string_view algorithm)
      : table_(*target.integers),
        ended_(Ended::of(node)),
        conv_(*ended_.product<ir::Conv>()),
        shape_(to_shape(node.operand(y_operand).shape())),
        epilogue_(node, target),
        name_(text("int8 ", algorithm, " ", shape_[2], "x", shape_[3], ended_.steps())) {}

  struct Bound {
    ByteImage in, out, residual;
    Slide y, x;
    int64_t width;  ///< of the output
    StoredByteEpilogue::Bound epilogue;
  };

  /// Fills in the task's accesses and sizes. It reads the input, `together` rows of results at a time, and then the
  /// residual or the input again.
  Bound bind_images(Binder& binder, Task& task, int64_t together = 1) const {
    const View in = as_image(binder, binder.operand(x_operand));
    const View out = binder.result(channels_last());
    const auto slide = [&](size_t axis) { return slide_along(axis, conv_.window, in.shape, shape_); };
    Bound bound{steps_of(in), steps_of(out), {}, slide(0), slide(1), out.shape[3], {}};
    const RowMap rows{together * bound.y.stride, -bound.y.pad, (bound.y.kernel - 1) * bound.y.dilation + together,
                      together};
    task.kernel = name_;
    task.reads.assign(2, binder.by_image(in, rows));
    if (ended_.has_residual()) {
      const View residual = as_image(binder, binder.operand(binder.node().operands().size() - 1));
      bound.residual = steps_of(residual);
      task.reads[1] = binder.by_image(residual);
    }
    task.writes = {binder.by_image(out)};
    task.images = out.shape[0];
    task.rows = out.shape[2];
    task.weight_bytes = element_count(shape_);
    bound.epilogue = epilogue_.bind(binder, task, shape_[0]);
    return bound;
  }

  /// Threads share the columns when that spares each of them most of large weights.
  static void share_out(Task& task, const Bound& bound, int64_t together) {
    const bool has_large_weights = task.weight_bytes > static_cast<int64_t>(l2_cache_bytes() / 2);
    const int64_t pixels = has_large_weights ? least_call_pixels_for_large_weights : least_call_pixels;
    task.granule = std::max(granule_for(pixels, bound.width), together);
    task.prefers_slices = has_large_weights && task.images * task.rows < task.granule;
  }

  ConvRows rows_for(const Part& part, const Bound& bound, const std::int16_t* weights,
                    const ByteEpilogue& epilogue) const {
    return {.in = placed_at(bound.in, part.reads[0]),
            .out = placed_at(bound.out, part.writes[0]),
            .residual = placed_at(bound.residual, part.reads[1]),
            .coding = epilogue_.coding(part, bound.epilogue),
            .y = bound.y,
            .x = bound.x,
            .inputs = shape_[1] * conv_.groups,
            .outputs = shape_[0],
            .first_row = part.rows.begin,
            .end_row = part.rows.end,
            .width = bound.width,
            .weights = weights,
            .epilogue = &epilogue,
            .scratch = part.scratch + bound.epilogue.scratch_bytes};
  }

  const Table& table_;
  Ended ended_;
  ir::Conv conv_;
  Shape shape_;  ///< of the weights
  StoredByteEpilogue epilogue_;
  std::string name_;
};

class IntegerDepthwise : IntegerConv {
 public:
  IntegerDepthwise(const ir::Node& node, const Target& target) : IntegerConv(node, target, "depthwise") {
    const int64_t pairs = ceil_div(shape_[3], 2);
    weights_.resize(2 * (shape_[2] * pairs * shape_[0] + Epilogue::column_padding));
    Shape at(4);
    for (const std::int16_t weight : centred_weights(node)) {
      weights_[((at[2] * pairs + at[3] / 2) * shape_[0] + at[0]) * 2 + at[3] % 2] = weight;
      next_index(at, shape_);
    }
  }

  void bind(Binder& binder) const {
    Task task;
    const Bound bound = bind_images(binder, task);
    task.granule = granule_for(least_windows_per_call * bound.y.kernel, 2 * bound.y.stride);
    const auto results = static_cast<double>(binder.result_type().count().number());
    task.flops = 2 * results * static_cast<double>(shape_[2] * shape_[3]);
    task.cycles = task.flops / table_.products_per_cycle + results;
    task.scratch_bytes = bound.epilogue.scratch_bytes + table_.depthwise_scratch_bytes(bound.y, bound.x);
    task.run = [this, bound](const Part& part) {
      const ByteEpilogue epilogue = epilogue_.at(part, bound.epilogue, {0, shape_[0]});
      table_.depthwise(rows_for(part, bound, weights_.data(), epilogue));
    };
    binder.add(std::move(task));
  }

 private:
  std::vector<std::int16_t> weights_;
};

class IntegerWinograd : IntegerConv {
 public:
  static bool suits(const Shape& shape, const ir::Conv& conv, const Table& table) {
    const auto is_dense = [](const ir::WindowAxis& axis) { return axis.stride == 1 && axis.dilation == 1; };
    return table.winograd != nullptr && shape[2] == 3 && shape[3] == 3 && conv.groups == 1 &&
           std::ranges::all_of(conv.window.axes, is_dense) && shape[1] % table.panel_columns == 0 &&
           std::min(shape[0], shape[1]) >= least_winograd_channels && shape[1] <= most_winograd_inputs &&
           shape[0] * shape[1] <= most_winograd_filters;
  }

  IntegerWinograd(const ir::Node& node, const Target& target)
      : IntegerConv(node, target, "winograd"),
        count_(round_up(shape_[0], table_.panel_columns) * points * shape_[1]),
        weights_(allocate_pages(count_ * sizeof(std::int16_t))) {
    const auto doubled_points = [](int a, int b, int c) { return std::array{2 * a, a + b + c, a - b + c, 2 * c}; };
    const int64_t width = table_.panel_columns;
    const int64_t point_step = shape_[1] * width;
    const std::vector<std::int16_t> centred = centred_weights(node);
    const std::int16_t* taps = centred.data();
    std::fill_n(weights(), count_, 0);
    for (int64_t m = 0; m < shape_[0]; ++m) {
      std::int16_t* column = weights() + m / width * points * point_step + m % width * 2;
      for (int64_t c = 0; c < shape_[1]; ++c, taps += 9) {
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

  void bind(Binder& binder) const {
    Task task;
    const Bound bound = bind_images(binder, task, 2);
    task.weight_bytes = count_ * int64_t{sizeof(std::int16_t)};
    share_out(task, bound, 2);
    task.alignment = 2;
    task.slices = ceil_div(shape_[0], table_.panel_columns);
    const auto results = static_cast<double>(binder.result_type().count().number());
    task.flops = 18 * results * static_cast<double>(shape_[1]);
    task.cycles = 0.3 * task.flops / table_.products_per_cycle + results;
    task.scratch_bytes = bound.epilogue.scratch_bytes + table_.winograd_scratch_bytes(shape_[1], shape_[0]);
    task.run = [this, bound](const Part& part) {
      const int64_t width = table_.panel_columns;
      const Range columns{part.slices.begin * width, std::min(part.slices.end * width, shape_[0])};
      const ByteEpilogue epilogue = epilogue_.at(part, bound.epilogue, columns);
      table_.winograd(rows_for(part, bound, weights(), epilogue), columns.begin, columns.end);
    };
    binder.add(std::move(task));
  }

 private:
  static constexpr int64_t points = 16;

  std::int16_t* weights() const { return reinterpret_cast<std::int16_t*>(weights_.get()); }

  int64_t count_;
  std::shared_ptr<std::byte> weights_;
};

class IntegerDirectConv : IntegerConv {
 public:
  IntegerDirectConv(const ir::Node& node, const Target& target)
      : IntegerConv(node, target, "conv"),
        depth_(shape_[1] * shape_[2] * shape_[3]),
        outputs_(shape_[0] / conv_.groups),
        panels_(ceil_div(outputs_, table_.panel_columns)),
        panel_bytes_(table_.panel_bytes(depth_)),
        packed_(allocate_pages(conv_.groups * panels_ * panel_bytes_)) {
    const Tensor stored = node.operand(y_operand).tensor();
    const Tensor weights = depth_ == shape_[1] ? stored : transposed(stored, channels_last());
    const Tensor zeros = node.operand(y_zero_operand).tensor();
    const int64_t zero_step = channel_step(node.operand(y_zero_operand).type());
    for (int64_t g = 0; g < conv_.groups; ++g) {
      table_.pack({weights.bytes() + g * outputs_ * depth_, 1, depth_}, weights.dtype() == DType::int8,
                  reinterpret_cast<const uint8_t*>(zeros.bytes()) + g * outputs_ * zero_step, zero_step, depth_,
                  outputs_, packed_.get() + g * panels_ * panel_bytes_);
    }
  }

  void bind(Binder& binder) const {
    Task task;
    const Bound bound = bind_images(binder, task);
    const Multiplier multiplier(table_, task.rows * bound.width, depth_, outputs_);
    share_out(task, bound, 1);
    task.slices = conv_.groups * panels_;
    multiplier.estimate(task, binder.result_type().count().number());
    task.scratch_bytes = bound.epilogue.scratch_bytes + multiplier.scratch_bytes();
    task.run = [this, bound, multiplier](const Part& part) {
      for (int64_t slice = part.slices.begin; slice < part.slices.end; slice = round_up(slice + 1, panels_))
        run(part, bound, multiplier, {slice, std::min(round_up(slice + 1, panels_), part.slices.end)});
    };
    binder.add(std::move(task));
  }

 private:
  /// The slices lie in one group.
  void run(const Part& part, const Bound& bound, const Multiplier& multiplier, Range slices) const {
    const int64_t group = slices.begin / panels_;
    const auto column_of = [&](int64_t slice) {
      return group * outputs_ + std::min((slice - group * panels_) * table_.panel_columns, outputs_);
    };
    const Range columns{column_of(slices.begin), column_of(slices.end)};
    const ByteEpilogue epilogue = epilogue_.at(part, bound.epilogue, columns);
    const Product product{.coding = epilogue_.coding(part, bound.epilogue),
                          .panels = packed_.get() + slices.begin * panel_bytes_,
                          .first_column = columns.begin,
                          .end_column = columns.end,
                          .epilogue = &epilogue};
    Place in = part.reads[0];
    in.data += group * shape_[1];
    RowPlaces row{};
    int64_t y = part.rows.begin - 1;
    int64_t x = bound.width;
    const auto next = [&](std::byte* patch) {
      if (++x >= bound.width) {
        x = 0;
        const int64_t top = ++y * bound.y.stride - bound.y.pad;
        const bool is_one_pixel = depth_ == shape_[1] && top >= 0 && top < bound.y.size;
        row = {is_one_pixel ? in.data + in.row(top) * bound.in.row_step : nullptr,
               part.writes[0].data + part.writes[0].row(y) * bound.out.row_step,
               part.reads[1].data + part.reads[1].row(y) * bound.residual.row_step};
      }
      const int64_t left = x * bound.x.stride - bound.x.pad;
      const bool is_in_place = row.a != nullptr && left >= 0 && left < bound.x.size;
      if (!is_in_place) gather(in, bound, y * bound.y.stride - bound.y.pad, left, product.coding.zero, patch);
      return RowPlaces{is_in_place ? row.a + left * bound.in.pixel_step : patch, row.out + x * bound.out.pixel_step,
                       row.residual + x * bound.residual.pixel_step};
    };
    multiplier.run(product, part.rows.size() * bound.width, part.scratch + bound.epilogue.scratch_bytes, next);
  }

  /// Copies the patch under one position of the kernel, with the zero point where it lies outside the image.
  void gather(const Place& in, const Bound& bound, int64_t top, int64_t left, int32_t zero, std::byte* patch) const {
    const int64_t channels = shape_[1];
    const Slide& x = bound.x;
    const bool is_one_run =
        bound.in.pixel_step == channels && x.dilation == 1 && left >= 0 && left + x.kernel <= x.size;
    const int64_t runs = is_one_run ? 1 : x.kernel;
    const int64_t bytes = is_one_run ? x.kernel * channels : channels;
    for (int64_t ky = 0, y = top; ky < bound.y.kernel; ++ky, y += bound.y.dilation) {
      const std::byte* row = y >= 0 && y < bound.y.size ? in.data + in.row(y) * bound.in.row_step : nullptr;
      for (int64_t run = 0, column = left; run < runs; ++run, column += x.dilation, patch += bytes) {
        if (row != nullptr && column >= 0 && column < x.size) {
          std::memcpy(patch, row + column * bound.in.pixel_step, bytes);
        } else {
          std::memset(patch, zero, bytes);
        }
      }
    }
  }

  int64_t depth_;
  int64_t outputs_, panels_;  ///< of one group
  int64_t panel_bytes_;
  std::shared_ptr<std::byte> packed_;
};

template <class Algorithm>
Operator conv_operator(const ir::Node& node, const Target& target) {
  return [self = std::make_shared<const Algorithm>(node, target)](Binder& binder) { self->bind(binder); };
}

Operator make_integer_conv(const ir::Node& node, const Target& target) {
  const Shape shape = to_shape(node.operand(y_operand).shape());
  const ir::Conv conv = *Ended::of(node).product<ir::Conv>();
  if (shape[1] == 1 && shape[0] == conv.groups) return conv_operator<IntegerDepthwise>(node, target);
  if (IntegerWinograd::suits(shape, conv, *target.integers) && target.is_allowed(winograd))
    return conv_operator<IntegerWinograd>(node, target);
  return conv_operator<IntegerDirectConv>(node, target);
}

}  // namespace
}  // namespace integer

std::vector<OperatorKind> integer_conv_operators() {
  return {{integer::accepts_integer_conv, integer::make_integer_conv}};
}

}  // namespace sampan::cpu
