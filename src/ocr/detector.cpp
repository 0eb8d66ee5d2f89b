#include "ocr/detector.h"

#include <numeric>

#include "ocr/regions.h"

namespace sampan::ocr {
namespace {

constexpr int side_unit = 32;
constexpr int tile_pixels = 800'000;  // bounds the network's scratch memory
constexpr int tile_margin = 24;       // what a tile sees beyond the part of the map that is taken from it
constexpr float core_inset = 0.25F;

/// Tiles of one size along a side of a window.
struct Tiling {
  Tiling(int side, int longest, int fixed) {
    const int limit = fixed > 0 ? fixed : longest;
    margin = side > limit ? std::min(tile_margin, limit / 4) : 0;
    count = std::max(1, rounded_up(float(side - 2 * margin) / (limit - 2 * margin)));
    const int needed = (side - 2 * margin + count - 1) / count + 2 * margin;
    size = fixed > 0 ? fixed : (needed + side_unit - 1) / side_unit * side_unit;
  }

  int start(int tile) const { return tile * (size - 2 * margin); }
  int total() const { return start(count - 1) + size; }
  /// The part of the whole that is taken from a tile.
  int begin(int tile) const { return tile == 0 ? 0 : start(tile) + margin; }
  int end(int tile) const { return tile + 1 == count ? total() : begin(tile + 1); }

  int count, size, margin;
};

struct Core {
  std::vector<Point> outline;
  double pixels = 0;
  double probability = 0;  ///< their sum

  void add(Run run, std::span<const uint8_t> values) {
    for (const float y : {run.y + core_inset, run.y + 1 - core_inset}) {
      outline.push_back({run.begin + core_inset, y});
      outline.push_back({run.end - core_inset, y});
    }
    pixels += values.size();
    probability += std::reduce(values.begin(), values.end(), 0) / 255.0;
  }
  void merge(Core& other) {
    if (outline.size() < other.outline.size()) outline.swap(other.outline);
    outline.insert(outline.end(), other.outline.begin(), other.outline.end());
    pixels += other.pixels;
    probability += other.probability;
  }
};

}  // namespace

Detector::Detector(const std::filesystem::path& path, const ReaderOptions& options)
    : Detector(Network(Role::det, path, options.det.input, options.device), options.det) {}

Detector::Detector(const Network& network, const DetectorOptions& options)
    : name_(network.name),
      model_(network.graph.compile(network.options)),
      options_(options),
      colours_(network.colours),
      fixed_rows_(network.rows),
      fixed_columns_(network.columns) {
  if (!(options.thresh > 0 && options.thresh < 1 && options.box_thresh >= 0 && options.box_thresh <= 1))
    throw InputError(name_ + ": thresh and box_thresh must lie between 0 and 1");
  if (!(options.unclip_ratio >= 0 && options.unclip_ratio <= 10))
    throw InputError(name_ + ": unclip_ratio must lie between 0 and 10");
}

Tensor Detector::probabilities(const Tensor& tile, const RunOptions& run) const {
  Tensor map = model_.run({tile}, run).front();
  if (map.dtype() != DType::float32 || map.shape() != Shape{1, 1, tile.shape()[1], tile.shape()[2]})
    throw ModelError(name_ + " is no DB detector: it does not give one float32 probability for each pixel");
  return map;
}

std::vector<Rect> Detector::find(const Image& image, const Bounds& window, float scale, const RunOptions& run) const {
  const int width = std::max(1, rounded(window.width() * scale)),
            height = std::max(1, rounded(window.height() * scale));
  const Tiling across(width, std::max(1600, tile_pixels / std::max(height, side_unit)), fixed_columns_);
  const Tiling down(height, std::max(8 * side_unit, tile_pixels / across.size), fixed_rows_);
  const Point origin = window.centre() - Point{float(across.total()), float(down.total())} * (0.5F / scale);

  std::vector<Rect> lines;
  const auto finish = [&](Core& core) {
    if (core.probability < options_.box_thresh * core.pixels) return;
    const Rect rect = enclose(std::move(core.outline));
    if (rect.length < 3) return;
    const float growth = options_.unclip_ratio * rect.area() / (rect.length + rect.height);
    lines.push_back({origin + rect.centre * (1 / scale), rect.along, (rect.length + growth) / scale,
                     (rect.height + growth) / scale});
  };

  RegionScan<Core> scan;
  const size_t band_width = across.total();
  std::vector<uint8_t> band(band_width * down.size);  // a row of tiles; 0 below the threshold
  for (int row = 0; row < down.count; ++row) {
    const int first = down.begin(row) - down.start(row), last = down.end(row) - down.start(row);
    for (int column = 0; column < across.count; ++column) {
      const int left = across.start(column);
      const Point centre = {left + across.size / 2.0F, down.start(row) + down.size / 2.0F};
      const Rect area = {origin + centre * (1 / scale), {1, 0}, across.size / scale, down.size / scale};
      const Tensor map = probabilities(image.sample(area, across.size, down.size, colours_), run);
      const float* values = map.values<float>().data();
      for (int y = first; y < last; ++y) {
        for (int x = across.begin(column), end = across.end(column); x < end; ++x) {
          const float p = values[y * across.size + x - left];
          band[y * band_width + x] = p > options_.thresh ? static_cast<uint8_t>(std::min(p, 1.0F) * 254 + 1) : 0;
        }
      }
    }
    for (int y = first; y < last; ++y) scan.add_row(std::span(band).subspan(y * band_width, band_width), finish);
  }
  scan.add_row({}, finish);
  return lines;
}

}  // namespace sampan::ocr
