#include "ocr/layout.h"

#include <cctype>

#include "ocr/network.h"

namespace sampan::ocr {
namespace {

constexpr int finest_stride = 8;
constexpr size_t most_candidates = 2000;

/// Each family of models has names of its own, such as "table_caption", "figure_title" and "Page-header".
BlockKind kind_named(std::string label) {
  for (char& c : label) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const auto has = [&](std::initializer_list<const char*> words) {
    return std::ranges::any_of(words, [&](const char* word) { return label.find(word) != std::string::npos; });
  };
  const bool is_pictured = has({"figure", "image", "picture", "chart", "seal"});
  if (has({"caption"}) || (has({"title"}) && (is_pictured || has({"table"})))) return BlockKind::caption;
  if (has({"title", "section"})) return BlockKind::title;
  if (has({"header"})) return BlockKind::header;
  if (has({"footer"})) return BlockKind::footer;
  if (has({"table"}) && !has({"note"})) return BlockKind::table;
  return is_pictured ? BlockKind::figure : BlockKind::paragraph;
}

Shape picture_shape(const Graph& graph, const std::string& name) {
  Shape found;
  // One that gives boxes takes a scale, and PicoDet's maps come in pairs for several levels.
  bool is_known = graph.inputs().size() > 1 || graph.outputs().size() >= 4;
  for (const auto& [input, variable] : graph.inputs()) {
    if (input == "im_shape" || input == "scale_factor") continue;
    is_known = is_known && found.empty();
    found = variable.shape();
  }
  if (!is_known || found.size() != 4 || found[1] != 3)
    throw ModelError(name + " is no layout model of the PicoDet or PP-DocLayout families");
  return found;
}

Normalization layout_input(const Graph& graph, const LayoutOptions& options) {
  if (!options.input.mean.empty()) return options.input;
  const bool is_detr = std::ranges::any_of(graph.inputs(), [](const auto& input) { return input.first == "im_shape"; });
  const Normalization image_net = DetectorOptions().input;
  return is_detr ? Normalization{{0}, {1}, false} : Normalization{image_net.mean, image_net.deviation, false};
}

Model load_layout(const Graph& graph, const LayoutOptions& options, const std::string& device,
                  const std::string& name) {
  picture_shape(graph, name);
  const LoadOptions load = {.device = device, .pictures = {picture_port(layout_input(graph, options), Colours::rgb)}};
  return options.labels.empty() ? Model::load(options.model, load) : graph.compile(load);  // a graph lacks the metadata
}

/// The mean of a softmax over 0, 1, 2 and so on.
float expected_bin(std::span<const float> logits) {
  const float largest = std::ranges::max(logits);
  float total = 0, sum = 0;
  for (size_t i = 0; i < logits.size(); ++i) {
    const float weight = std::exp(logits[i] - largest);
    total += weight;
    sum += weight * static_cast<float>(i);
  }
  return sum / total;
}

/// Leaves out what is mostly the same area as a surer region, of whatever kind.
std::vector<Region> without_repeats(std::vector<Region> candidates) {
  std::ranges::stable_sort(candidates, std::greater(), &Region::score);
  candidates.resize(std::min(candidates.size(), most_candidates));
  std::vector<Region> kept;
  for (const Region& region : candidates) {
    const auto repeats = [&](const Region& other) {
      return 3 * (region.bounds & other.bounds).area() > region.bounds.area() + other.bounds.area();
    };
    if (region.bounds.area() > 0 && std::ranges::none_of(kept, repeats)) kept.push_back(region);
  }
  return kept;
}

}  // namespace

LayoutFinder::LayoutFinder(const LayoutOptions& options, const std::string& device)
    : LayoutFinder(Graph::load(options.model), options, device) {}

LayoutFinder::LayoutFinder(const Graph& graph, const LayoutOptions& options, const std::string& device)
    : name_("layout \"" + options.model.string() + '"'),
      model_(load_layout(graph, options, device, name_)),
      colours_(layout_input(graph, options).bgr ? Colours::bgr : Colours::rgb),
      threshold_(options.threshold) {
  const Shape shape = picture_shape(graph, name_);
  const auto side = [&](int64_t fixed, int stated) {
    const int64_t size = fixed > 0 ? fixed : stated;
    if (size < 32 || size > 4096) throw InputError(name_ + ": its picture's sides must be stated, from 32 to 4096");
    return static_cast<int>(size);
  };
  rows_ = side(shape[2], options.height);
  columns_ = side(shape[3], options.width);
  if (!(threshold_ > 0 && threshold_ < 1)) throw InputError(name_ + ": the threshold must lie between 0 and 1");
  for (const std::string& label : options.labels.empty() ? listed_in_metadata(model_) : options.labels)
    kinds_.push_back(kind_named(label));
  if (kinds_.empty()) throw ModelError(name_ + " does not name its classes; put its inference.yml beside it");
}

BlockKind LayoutFinder::kind_of(float label) const {
  if (!(label >= 0 && label < static_cast<float>(kinds_.size())))
    throw ModelError(name_ + " has more classes than its " + std::to_string(kinds_.size()) + " labels");
  return kinds_[static_cast<size_t>(label)];
}

std::vector<Region> LayoutFinder::from_boxes(const Tensor& boxes) const {
  std::vector<Region> regions;
  for (int64_t i = 0; i < boxes.shape()[0]; ++i) {
    const float* box = &boxes.values<float>()[i * boxes.shape()[1]];
    if (box[0] >= 0 && box[1] >= threshold_)
      regions.push_back({kind_of(box[0]), {box[2], box[3], box[4], box[5]}, box[1]});
  }
  return regions;
}

/// PicoDet without its last steps gives each level's scores, and then each level's distributions of four distances.
std::vector<Region> LayoutFinder::from_maps(std::span<const Tensor> maps) const {
  std::vector<Region> regions;
  for (size_t level = 0, levels = maps.size() / 2; level < levels; ++level) {
    const Tensor &scores = maps[level], &distances = maps[levels + level];
    const int64_t stride = int64_t{finest_stride} << std::min<size_t>(level, 16),
                  across = (columns_ + stride - 1) / stride;
    const int64_t places = across * ((rows_ + stride - 1) / stride);
    const auto fits = [&](const Tensor& map) {
      return map.dtype() == DType::float32 && map.rank() == 3 && map.shape()[1] == places && map.size() > 0;
    };
    if (!fits(scores) || !fits(distances) || distances.shape()[2] % 4 != 0)
      throw ModelError(name_ + " gives neither boxes nor PicoDet's maps");
    const int64_t classes = scores.shape()[2], bins = distances.shape()[2] / 4;
    for (int64_t i = 0; i < places; ++i) {
      const std::span<const float> own = scores.values<float>().subspan(i * classes, classes);
      const auto best = std::ranges::max_element(own);
      if (!(*best >= threshold_)) continue;
      const auto reach = [&](int side) {
        return stride * expected_bin(distances.values<float>().subspan((4 * i + side) * bins, bins));
      };
      const int64_t row = i / across;
      const float x = (i % across + 0.5F) * stride, y = (row + 0.5F) * stride;
      regions.push_back({kind_of(best - own.begin()), {x - reach(0), y - reach(1), x + reach(2), y + reach(3)}, *best});
    }
  }
  return regions;
}

std::vector<Region> LayoutFinder::find(const Image& image, Point direction, const RunOptions& run) const {
  // A tilted page is straightened within its own sides, so that the network sees it at the usual size.
  Rect area = Rect::of(image.bounds()).facing(direction);
  area.along = direction;
  const Bounds page = area.bounds(direction);
  std::vector<Tensor> inputs;
  for (const TensorInfo& input : model_.inputs()) {
    inputs.push_back(input.name == "im_shape"       ? Tensor::from<float>({1, 2}, {float(rows_), float(columns_)})
                     : input.name == "scale_factor" ? Tensor::from<float>({1, 2}, {1, 1})
                                                    : image.sample(area, columns_, rows_, colours_));
  }
  const std::vector<Tensor> outputs = model_.run(inputs, run);
  const auto boxes = std::ranges::find_if(outputs, [](const Tensor& output) {
    return output.dtype() == DType::float32 && output.rank() == 2 && (output.shape()[1] >= 6 || output.size() <= 1);
  });
  std::vector<Region> regions = boxes == outputs.end() ? from_maps(outputs)
                                : boxes->size() > 1    ? from_boxes(*boxes)
                                                       : std::vector<Region>();  // Paddle's NMS found nothing
  const float x = page.width() / columns_, y = page.height() / rows_;
  for (Region& region : regions) {
    const auto [left, top, right, bottom] = region.bounds;
    region.bounds =
        page & Bounds{page.left + x * left, page.top + y * top, page.left + x * right, page.top + y * bottom};
    if (!std::isfinite(left + top + right + bottom)) region.bounds = {};
  }
  return without_repeats(std::move(regions));
}

}  // namespace sampan::ocr
