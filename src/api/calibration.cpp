#include "api/calibration.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "api/load.h"
#include "formats/blame.h"
#include "formats/json.h"
#include "passes/precision/calibrated.h"

namespace sampan {
namespace {

namespace json = formats::json;

constexpr std::string_view calibration_format = "sampan-int8";
constexpr int calibration_version = 1;
constexpr std::string_view how_to_calibrate = "`sampan quantize MODEL --data DIR`";

std::filesystem::path calibration_beside(std::filesystem::path program) { return program += ".int8.json"; }

/// Tells one set of weights from another. It is no defence against forgery.
std::string checksum(const std::vector<formats::ModelFile>& files) {
  std::uint64_t sum = 0;
  const auto mix = [&](std::uint64_t word) { sum = std::rotl((sum ^ word) * 0x9E3779B97F4A7C15, 29); };
  std::vector<std::uint64_t> words(1U << 13U);
  for (const formats::ModelFile& file : files) {
    if (file.is_missing_or_empty()) continue;
    formats::blaming(file.name(), [&] {
      ByteStream stream = file.open();
      mix(stream.size());
      while (stream.remaining() > 0) {
        const size_t size = std::min<std::uint64_t>(stream.remaining(), words.size() * 8);
        const std::span<std::uint64_t> filled(words.data(), (size + 7) / 8);
        filled.back() = 0;
        stream.read(std::as_writable_bytes(filled).first(size));
        std::ranges::for_each(filled, mix);
      }
    });
  }
  std::string digits;
  for (unsigned shift = 64; shift > 0; shift -= 4)
    digits += std::string_view("0123456789abcdef")[(sum >> (shift - 4)) & 15U];
  return digits;
}

/// A misspelt or repeated key would otherwise change the results in silence.
void require_keys_among(json::Value object, std::initializer_list<std::string_view> known) {
  const std::vector<std::string_view> keys = object.keys();
  for (const std::string_view key : keys) {
    require(std::ranges::count(known, key) > 0, "the key ", quote(key), " is unknown; the keys are ",
            join(known, ", "));
    require(std::ranges::count(keys, key) == 1, "the key ", quote(key), " is given twice");
  }
}

/// One number or a list of them. Null counts as absent.
std::vector<double> numbers_under(json::Value object, std::string_view key) {
  const std::optional<json::Value> value = object.find(key);
  std::vector<double> numbers;
  if (!value || value->kind() == json::Kind::null) return numbers;
  if (value->kind() == json::Kind::array) {
    for (const json::Value item : *value) numbers.push_back(item.real());
  } else {
    numbers.push_back(value->real());
  }
  const auto is_sane = [](double number) { return std::abs(number) <= 1e30; };
  require(std::ranges::all_of(numbers, is_sane), quote(key), " must lie within 1e30 of zero");
  return numbers;
}

ir::LayerCalibration read_layer(json::Value entry) {
  const std::string name(entry["name"].string());
  return formats::blaming("layer " + quote(name), [&] {
    require_keys_among(entry, {"name", "step", "zero_point", "offset", "mean"});
    const std::vector<double> step = numbers_under(entry, "step");
    require(!step.empty() && std::ranges::min(step) >= 1e-30, "\"step\" must be 1e-30 or more");
    const int64_t zero_point = entry["zero_point"].integer();
    require(zero_point >= 0 && zero_point <= UINT8_MAX, "\"zero_point\" must be from 0 to 255, not ", zero_point);
    return ir::LayerCalibration{name, step, zero_point, numbers_under(entry, "offset"), numbers_under(entry, "mean")};
  });
}

std::vector<ir::LayerCalibration> read_calibration(const formats::ModelFile& file, const std::string& weights) {
  ByteStream stream = file.open();
  const json::Document document(stream.read_string(stream.size()));
  const json::Value root = document.root();
  const std::optional<json::Value> format = root.kind() == json::Kind::object ? root.find("format") : std::nullopt;
  require(format && format->kind() == json::Kind::string && format->string() == calibration_format,
          "the file is JSON, but not a calibration");
  const int64_t version = root["version"].integer();
  require<UnsupportedError>(version == calibration_version, "the calibration has version ", version,
                            ", but this release reads only ", calibration_version, "; upgrade Sampan");
  require_keys_among(root, {"format", "version", "weights", "notes", "layers"});
  require(root["weights"].string() == weights, "the calibration was made for other weights");
  std::vector<ir::LayerCalibration> layers;
  for (const json::Value entry : root["layers"]) layers.push_back(read_layer(entry));
  require(!layers.empty(), "the calibration lists no layer");
  return layers;
}

/// Chosen outputs may need only some of the layers.
void drop_pruned(std::vector<ir::LayerCalibration>& calibrations, const ir::Graph& graph) {
  const std::vector<ir::Layer> kept = ir::Layer::all_of(graph);
  std::erase_if(calibrations, [&](const ir::LayerCalibration& calibration) {
    return std::ranges::count(kept, calibration.name, &ir::Layer::name) == 0;
  });
}

}  // namespace

void apply_calibration(formats::StoredModel& model, const LoadOptions& options) {
  std::filesystem::path path = options.calibration;
  if (ir::is_quantized(model.graph)) {
    require<InputError>(path.empty(), "the model is quantized already and takes no calibration");
    return;
  }
  if (path.empty()) {
    require<InputError>(!model.program.empty(), "a float model in memory needs the option `calibration` for precision ",
                        R"("int8"; make that file with )", how_to_calibrate);
    path = calibration_beside(model.program);
  }
  const formats::ModelFile file(path);
  require<InputError>(formats::blaming(file.name(), [&] { return kind_of(path); }) != PathKind::missing,
                      R"(precision "int8" needs a calibration of this float model, but there is no )", file.name(),
                      "; make it with ", how_to_calibrate);
  const std::string weights = checksum(model.weight_files);
  try {
    formats::blaming(file.name(), [&] {
      std::vector<ir::LayerCalibration> layers = read_calibration(file, weights);
      if (!options.outputs.empty()) drop_pruned(layers, model.graph);
      ir::place_int8(model.graph, layers);
    });
  } catch (const UnsupportedError& error) {
    fail<UnsupportedError>(error.what(), ", or calibrate again with ", how_to_calibrate);
  } catch (const ModelError& error) {
    fail<ModelError>(error.what(), "; calibrate again with ", how_to_calibrate);
  }
}

Survey Survey::of(formats::StoredModel model, const LoadOptions& options) {
  ir::Graph& graph = model.graph;
  require<InputError>(!ir::is_quantized(graph), "the model is quantized already; load it as it is");
  graph.take_outputs();
  std::vector<Layer> layers;
  ir::ValueMap<size_t> places;
  for (const ir::Layer& layer : ir::Layer::all_of(graph)) {
    const auto [place, is_new] = places.emplace(layer.input(), places.size());
    if (is_new) graph.add_output(text(place->second), layer.input());
    layers.push_back(
        {layer.name(), place->second, layer.channel_axis(), layer.is_padded(), layer.stride(), layer.weights()});
  }
  require<InputError>(!layers.empty(),
                      "the model has no float32 convolution or product with stored weights to quantize");
  graph.remove_unused();
  return {calibration_beside(model.program), checksum(model.weight_files), std::move(layers),
          compile_model(std::move(graph), options)};
}

}  // namespace sampan
