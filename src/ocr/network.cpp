#include "ocr/network.h"

#include <optional>
#include <sstream>

namespace sampan::ocr {
namespace {

std::optional<Role> role_of(const Graph& graph) {
  if (graph.inputs().size() != 1 || graph.outputs().size() != 1) return std::nullopt;
  const Shape input = graph.inputs().begin()->second.shape(), output = graph.outputs().begin()->second.shape();
  if (input.size() != 4 || input[1] == 2 || input[1] > 3) return std::nullopt;
  if (output.size() == 4 && output[1] <= 1) return Role::det;
  if (output.size() == 3 && output[2] > 1) return Role::rec;
  return std::nullopt;
}

}  // namespace

Picture picture_port(const Normalization& input, Colours colours) {
  Picture port = {.mean = input.mean, .scale = input.deviation};
  for (std::vector<float>* numbers : {&port.mean, &port.scale})
    if (colours == Colours::grey && numbers->size() == 3) numbers->resize(1);
  for (float& mean : port.mean) mean *= 255;
  for (float& scale : port.scale) scale = 1 / (255 * scale);
  return port;
}

std::vector<std::string> lines_of(std::istream&& text) {
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line);) {
    if (lines.empty() && line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    if (line.ends_with('\r')) line.pop_back();
    lines.push_back(line);
  }
  return lines;
}

std::vector<std::string> listed_in_metadata(const Model& model) {
  const auto stored = model.metadata().find("character");
  return lines_of(std::istringstream(stored != model.metadata().end() ? stored->second : ""));
}

Network::Network(Role role, const std::filesystem::path& path, const Normalization& input, const std::string& device)
    : name((role == Role::det ? "det \"" : "rec \"") + path.string() + '"'), graph(Graph::load(path)) {
  const std::optional<Role> found = role_of(graph);
  if (!found) {
    throw ModelError(name + (role == Role::det
                                 ? " is no text detector: one maps [N, 3, H, W] to [N, 1, H, W]"
                                 : " is no line recogniser: one maps [N, 3, H, W] to [N, steps, classes]"));
  }
  if (found != role) {
    throw ModelError(name + (found == Role::det ? " is a text detector" : " is a line recogniser") +
                     "; are det and rec swapped? Give the detector as det and the recogniser as rec");
  }
  const Shape shape = graph.inputs().begin()->second.shape();
  const auto fixed = [&](int64_t size) {
    if (size > 8192) throw ModelError(name + " takes pictures with a side of more than 8192 pixels");
    return static_cast<int>(std::max<int64_t>(size, 0));
  };
  colours = shape[1] == 1 ? Colours::grey : input.bgr ? Colours::bgr : Colours::rgb;
  options = {.device = device, .pictures = {picture_port(input, colours)}};
  rows = fixed(shape[2]);
  columns = fixed(shape[3]);
  output = graph.outputs().begin()->second.shape();
}

}  // namespace sampan::ocr
