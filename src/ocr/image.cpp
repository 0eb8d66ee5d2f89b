#include "ocr/image.h"

namespace sampan::ocr {
namespace {

Pixels pixels_of(const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  return {tensor.values<uint8_t>().data(), static_cast<int>(shape[1]), static_cast<int>(shape[0]),
          static_cast<int>(shape[2]), shape[1] * shape[2]};
}

const uint8_t* pixel_at(const Pixels& pixels, int64_t x, int64_t y) {
  return pixels.data + y * pixels.row_step + x * pixels.channels;
}

template <int Channels>
Tensor halved(const Pixels& from) {
  const int64_t width = (from.width + 1) / 2, height = (from.height + 1) / 2;
  Tensor result(DType::uint8, {height, width, Channels});
  for (int64_t y = 0; y < height; ++y) {
    const uint8_t* upper = pixel_at(from, 0, 2 * y);
    const uint8_t* lower = pixel_at(from, 0, std::min<int64_t>(2 * y + 1, from.height - 1));
    uint8_t* out = result.values<uint8_t>().data() + y * width * Channels;
    const auto average = [=](int64_t x, int64_t to_next) {
      for (int c = 0; c < Channels; ++c) {
        const int64_t i = 2 * x * Channels + c;
        out[x * Channels + c] = (upper[i] + upper[i + to_next] + lower[i] + lower[i + to_next] + 2) / 4;
      }
    };
    const int64_t pairs = from.width / 2;
#pragma omp simd
    for (int64_t x = 0; x < pairs; ++x) average(x, Channels);
    if (pairs < width) average(pairs, 0);
  }
  return result;
}

std::array<uint8_t, 3> border_colour(const Pixels& pixels) {
  constexpr int64_t samples = 64;
  std::array<uint8_t, 3> colour{};
  for (int c = 0; c < pixels.channels; ++c) {
    std::vector<float> border;
    for (int64_t i = 0; i < samples; ++i) {
      const int64_t column = i * pixels.width / samples, row = i * pixels.height / samples;
      for (const int y : {0, pixels.height - 1}) border.push_back(pixel_at(pixels, column, y)[c]);
      for (const int x : {0, pixels.width - 1}) border.push_back(pixel_at(pixels, x, row)[c]);
    }
    colour[c] = static_cast<uint8_t>(quantile(border, 0.5F));
  }
  return colour;
}

/// One row of bilinear samples, from `start` in steps of `step`, where whole coordinates are the centres of pixels.
template <int Channels>
void sample_row(const Pixels from, const uint8_t* paper, Point start, Point step, int count, Colours colours,
                uint8_t* out) {
  constexpr int bits = 24;
  const auto fixed = [](float number) { return std::llround(static_cast<double>(number) * (1 << bits)); };
  const auto tap = [&](int64_t x, int64_t y) {
    return x >= 0 && x < from.width && y >= 0 && y < from.height ? pixel_at(from, x, y) : paper;
  };
  const int64_t step_x = fixed(step.x), step_y = fixed(step.y);
  int64_t at_x = fixed(start.x), at_y = fixed(start.y);
  for (int i = 0; i < count; ++i, at_x += step_x, at_y += step_y) {
    const int64_t x = at_x >> bits, y = at_y >> bits;
    const int right = at_x >> (bits - 8) & 255, down = at_y >> (bits - 8) & 255;
    std::array<const uint8_t*, 4> taps{};
    if (x >= 0 && x + 1 < from.width && y >= 0 && y + 1 < from.height) {
      const uint8_t* first = from.data + y * from.row_step + x * Channels;
      taps = {first, first + Channels, first + from.row_step, first + from.row_step + Channels};
    } else {
      taps = {tap(x, y), tap(x + 1, y), tap(x, y + 1), tap(x + 1, y + 1)};
    }
    const auto mix = [&](int c) {
      const int upper = taps[0][c] * 256 + (taps[1][c] - taps[0][c]) * right;
      const int lower = taps[2][c] * 256 + (taps[3][c] - taps[2][c]) * right;
      return (upper * 256 + (lower - upper) * down + (1 << 15)) >> 16;
    };
    const int red = mix(0), green = Channels == 1 ? red : mix(1), blue = Channels == 1 ? red : mix(2);
    if (colours == Colours::grey) {
      *out++ = (77 * red + 150 * green + 29 * blue) >> 8;
    } else {
      *out++ = colours == Colours::rgb ? red : blue;
      *out++ = green;
      *out++ = colours == Colours::rgb ? blue : red;
    }
  }
}

}  // namespace

Image::Image(const Pixels& pixels) : levels_{pixels}, paper_(border_colour(pixels)) {
  while (std::max(levels_.back().width, levels_.back().height) > 32) {
    storage_.push_back((pixels.channels == 1 ? halved<1> : halved<3>)(levels_.back()));
    levels_.push_back(pixels_of(storage_.back()));
  }
}

Image Image::turned(Point direction) const {
  const Rect area = Rect::of(bounds()).facing(direction);
  const int columns = rounded(area.length), rows = rounded(area.height), channels = pixels().channels;
  const Tensor copy =
      sample(area, columns, rows, channels == 1 ? Colours::grey : Colours::rgb).reshaped({rows, columns, channels});
  Image image(pixels_of(copy));
  image.storage_.push_back(copy);
  return image;
}

Tensor Image::sample(const Rect& area, int columns, int rows, Colours colours) const {
  Point right = area.along * (area.length / columns), down = clockwise(area.along) * (area.height / rows);
  Point first = area.corners()[0] + (right + down) * 0.5F;
  // Samples that are less than two pixels apart leave no pixel out.
  size_t level = 0;
  for (; level + 1 < levels_.size() && std::min(dot(right, right), dot(down, down)) >= 4; ++level) {
    for (Point* point : {&first, &right, &down}) *point = *point * 0.5F;
  }
  Tensor result(DType::uint8, {1, rows, columns, channel_count(colours)});
  uint8_t* out = result.values<uint8_t>().data();
  const auto row = pixels().channels == 1 ? sample_row<1> : sample_row<3>;
  for (int y = 0; y < rows; ++y, out += columns * channel_count(colours))
    row(levels_[level], paper_.data(), first + down * y - Point{0.5F, 0.5F}, right, columns, colours, out);
  return result;
}

}  // namespace sampan::ocr
