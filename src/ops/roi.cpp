#include "ops/roi.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "ops/operands.h"

namespace sampan::ir {
namespace {

/// Along one axis of a bin. It keeps a wild box from taking for ever.
constexpr int64_t max_samples = 1 << 16;

Type infer_regions(Types operands, int64_t height, int64_t width) {
  const Type& x = operands[0];
  const Type& boxes = operands[1];
  require_float(x);
  require_same_dtype(x, boxes);
  require_rank(x, 4, "the input");
  require(x.dim(2) != 0 && x.dim(3) != 0, "the input ", x.shape, " has no pixels to read");
  require_rank(boxes, 2, "the boxes");
  require_shape(boxes, {boxes.dim(0), 4}, "the boxes");
  require_integers(operands[2], {boxes.dim(0)}, "the images of the boxes");
  require(height > 0 && width > 0, "the pooled size must be positive, but is ", height, " x ", width);
  return {x.dtype, {boxes.dim(0), x.dim(1), height, width}};
}

/// `bin_rule(box, y, x)` gives the function that computes that bin from the pixels of a result's channel.
template <class BinRule>
void pool_regions(Tensors operands, Tensor& out, BinRule bin_rule) {
  const Shape& shape = operands[0].shape();
  const int64_t channels = out.shape()[1];
  const int64_t channel_size = shape[1] / channels * shape[2] * shape[3];
  const int64_t height = out.shape()[2];
  const int64_t width = out.shape()[3];
  const Working<double> pixels = working_copy<double>(operands[0]);
  const Working<double> boxes = working_copy<double>(operands[1]);
  const std::vector<int64_t> images = image_indices(operands[2], shape[0]);
  Working<double> pooled = filled<double>(channels * height * width);
  for (int64_t r = 0; r < std::ssize(images); ++r) {
    for (int64_t bin = 0; bin < height * width; ++bin) {
      const auto pool = bin_rule(&boxes[4 * r], bin / width, bin % width);
      for_each_index(channels, [&](int64_t c) {
        pooled[c * height * width + bin] = pool(&pixels[(images[r] * channels + c) * channel_size]);
      });
    }
    store(std::span<const double>(pooled), out, r * std::ssize(pooled));
  }
}

/// The pixels that [begin, end) touches on an axis. The borders come from float32 arithmetic, whose rounding moves
/// them.
Range touched_pixels(float begin, float end, int64_t length) {
  require(std::isfinite(begin) && std::isfinite(end), "a box that is not finite cannot be pooled");
  const auto inside = [&](double x) { return static_cast<int64_t>(std::clamp(x, 0.0, static_cast<double>(length))); };
  return {inside(std::floor(begin)), inside(std::ceil(end))};
}

}  // namespace

std::vector<int64_t> image_indices(const Tensor& indices, int64_t images) {
  std::vector<int64_t> all = elements<int64_t>(indices);
  for (const int64_t image : all)
    require(image >= 0 && image < images, "image ", image, " is out of range for a batch of ", images);
  return all;
}

std::vector<Range> image_rows(const Tensor& counts, int64_t rows) {
  std::vector<Range> ranges;
  int64_t total = 0;
  for (const int64_t count : elements<int64_t>(counts)) {
    require(count >= 0, "an image cannot have ", count, " boxes");
    total = ranges.emplace_back(Range{total, checked_add(total, count)}).end;
  }
  require(total == rows, "the counts of boxes add up to ", total, ", but there are ", rows);
  return ranges;
}

void RoiAlign::bin_taps(double low, double high, int64_t bin, int64_t bins, int64_t length,
                        std::vector<Tap>& taps) const {
  // In float32, since rounding decides the number of samples when a bin is a whole number of pixels wide.
  const float shift = half_pixel ? 0.5F : 0;
  const float start = static_cast<float>(low) * scale - shift;
  const float extent = static_cast<float>(high) * scale - shift - start;
  const float step = (half_pixel ? extent : std::max(extent, 1.0F)) / static_cast<float>(bins);
  const float count = samples > 0 ? static_cast<float>(samples) : std::ceil(step);
  require(std::isfinite(step) && count <= max_samples, "a box that reaches from ", low, " to ", high,
          " cannot be sampled");
  taps.clear();
  const auto add = [&](int64_t position, double weight) {
    // Samples advance steadily, so a pixel that has been seen is one of the last two.
    const auto recent = taps.end() - std::min<int64_t>(std::ssize(taps), 2);
    const auto seen = std::find_if(recent, taps.end(), [&](const Tap& tap) { return tap.position == position; });
    if (takes_max) {
      taps.push_back({position, weight});
    } else {
      (seen != taps.end() ? *seen : taps.emplace_back(Tap{position, 0})).weight += weight / count;
    }
  };
  bool has_missed = false;
  for (int64_t i = 0; static_cast<float>(i) < count; ++i) {
    checkpoint();
    const double x = start + step * (static_cast<float>(bin) + (static_cast<float>(i) + 0.5F) / count);
    if (x < -1 || x > static_cast<double>(length)) {
      has_missed = true;
      continue;
    }
    const double inside = std::clamp(x, 0.0, static_cast<double>(length - 1));
    const auto below = static_cast<int64_t>(inside);
    const double fraction = inside - static_cast<double>(below);
    add(below, 1 - fraction);
    add(std::min(below + 1, length - 1), fraction);
  }
  if (has_missed && takes_max) add(0, 0);
}

Attributes RoiAlign::attributes() const {
  return {{"height", height},   {"width", width},           {"scale", scale},
          {"samples", samples}, {"half_pixel", half_pixel}, {"max", takes_max}};
}

Type RoiAlign::infer(Types operands) const {
  constexpr int64_t max_fixed_samples = 256;
  require(samples <= max_fixed_samples, "a sampling ratio of ", samples, " is above the limit of ", max_fixed_samples);
  return infer_regions(operands, height, width);
}

void RoiAlign::reference(Tensors operands, Tensor& out) const {
  const Shape& shape = operands[0].shape();
  std::vector<Tap> down;
  std::vector<Tap> across;
  pool_regions(operands, out, [&](const double* box, int64_t y, int64_t x) {
    bin_taps(box[1], box[3], y, height, shape[2], down);
    bin_taps(box[0], box[2], x, width, shape[3], across);
    return [&](const double* pixels) {
      double total = takes_max && !down.empty() && !across.empty() ? -HUGE_VAL : 0;
      for (const Tap& row : down) {
        checkpoint(std::ssize(across));
        for (const Tap& column : across) {
          const double term = row.weight * column.weight * pixels[row.position * shape[3] + column.position];
          total = takes_max ? std::max(total, term) : total + term;
        }
      }
      return total;
    };
  });
}

double RoiAlign::extra_steps(Types operands, const Type& result) const {
  return all_for_each(operands[0], result) + 4 * max_samples * result.volume();
}

Type RoiPool::infer(Types operands) const { return infer_regions(operands, height, width); }

void RoiPool::reference(Tensors operands, Tensor& out) const {
  const Shape& shape = operands[0].shape();
  const auto along = [&](const double* ends, int64_t bin, int64_t bins, int64_t length) {
    const float first = std::round(static_cast<float>(ends[0]) * scale);
    const float step =
        std::max(std::round(static_cast<float>(ends[2]) * scale) - first + 1, 1.0F) / static_cast<float>(bins);
    return touched_pixels(first + std::floor(static_cast<float>(bin) * step),
                          first + std::ceil(static_cast<float>(bin + 1) * step), length);
  };
  pool_regions(operands, out, [&](const double* box, int64_t bin_y, int64_t bin_x) {
    const Range down = along(box + 1, bin_y, height, shape[2]);
    const Range across = along(box, bin_x, width, shape[3]);
    return [&shape, down, across](const double* pixels) {
      double largest = down.empty() || across.empty() ? 0 : -HUGE_VAL;
      for (int64_t y = down.begin; y < down.end; ++y) {
        checkpoint(std::max<int64_t>(across.size(), 1));
        for (int64_t x = across.begin; x < across.end; ++x) largest = std::max(largest, pixels[y * shape[3] + x]);
      }
      return largest;
    };
  });
}

Type PositionalRoiPool::infer(Types operands) const {
  Type type = bins.infer(operands);
  const Size count = Size(bins.height) * bins.width;
  type.shape[1] = floor_div(type.shape[1], count);
  require(!differ(type.shape[1] * count, operands[0].dim(1)), "the channels of input ", operands[0].shape,
          " cannot be shared among ", count, " bins");
  return type;
}

void PositionalRoiPool::reference(Tensors operands, Tensor& out) const {
  const Shape& shape = operands[0].shape();
  const auto along = [&](const double* ends, int64_t bin, int64_t count, int64_t length) {
    const float first = std::round(static_cast<float>(ends[0])) * bins.scale;
    const float last = (std::round(static_cast<float>(ends[2])) + 1) * bins.scale;
    const float step = std::max(last - first, 0.1F) / static_cast<float>(count);
    return touched_pixels(static_cast<float>(bin) * step + first, static_cast<float>(bin + 1) * step + first, length);
  };
  pool_regions(operands, out, [&](const double* box, int64_t bin_y, int64_t bin_x) {
    const Range down = along(box + 1, bin_y, bins.height, shape[2]);
    const Range across = along(box, bin_x, bins.width, shape[3]);
    return [&shape, down, across, first_row = (bin_y * bins.width + bin_x) * shape[2]](const double* pixels) {
      double total = 0;
      for (int64_t y = down.begin; y < down.end; ++y) {
        checkpoint(std::max<int64_t>(across.size(), 1));
        for (int64_t x = across.begin; x < across.end; ++x) total += pixels[(first_row + y) * shape[3] + x];
      }
      return down.empty() || across.empty() ? 0 : total / static_cast<double>(down.size() * across.size());
    };
  });
}

Type ImageOfRow::infer(Types operands) const {
  require_integers(operands[0], {operands[0].count()}, "the counts of boxes");
  return {DType::int64, {operands[1].dim(0)}};
}

void ImageOfRow::reference(Tensors operands, Tensor& out) const {
  int64_t image = 0;
  for (const Range rows : image_rows(operands[0], out.size()))
    std::ranges::fill(out.values<int64_t>().subspan(rows.begin, rows.size()), image++);
}

}  // namespace sampan::ir
