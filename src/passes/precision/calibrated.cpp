#include "passes/precision/calibrated.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/elements.h"
#include "graph/insertion.h"
#include "ops/binary.h"
#include "ops/control_flow.h"
#include "ops/quantize.h"

namespace sampan::ir {
namespace {

constexpr float largest_weight_level = 127;

bool has_constants_from(const Node& node, size_t first) {
  return std::ranges::all_of(std::span(node.operands()).subspan(first), &Value::is_constant);
}

bool is_stored(Value weights) {
  return weights.is_constant() || (weights.producer<Dequantize>() != nullptr && has_constants_from(weights.node(), 0));
}

bool is_layer(const Node& node) {
  const auto* conv = node.op().as<Conv>();
  const auto* product = node.op().as<MatMul>();
  if ((conv == nullptr && product == nullptr) || !node.origin()) return false;
  const Value x = node.operand(0);
  const Value w = node.operand(1);
  if (x.dtype() != DType::float32 || !is_stored(w) || w.type().count() == 0) return false;
  return conv != nullptr ? conv->groups == 1 : x.rank() >= 2 && w.rank() == 2 && !product->has_views();
}

/// A constant with an entry for each position along an axis of x.
Value along_axis_of(Value x, int axis, const std::vector<double>& entries) {
  Shape shape(x.rank() - axis, 1);
  shape[0] = std::ssize(entries);
  return x.graph().constant(make_tensor(DType::float32, shape, entries));
}

bool is_uniform(const LayerCalibration& calibration) {
  return calibration.step.size() == 1 && calibration.offset.empty();
}

double entry(const std::vector<double>& list, size_t channel) {
  return list.empty() ? 0 : list[list.size() == 1 ? 0 : channel];
}

/// The layer's input as its integers give it. Channels on grids of their own are first moved onto the grid of step 1,
/// which the ending of the kernel before does in passing; the weights and the bias undo that.
Value quantized_input(const Layer& layer, const LayerCalibration& calibration) {
  Value x = layer.input();
  const Grid grid{scalar_like(x, is_uniform(calibration) ? calibration.step[0] : 1),
                  scalar(x.graph(), DType::uint8, static_cast<double>(calibration.zero_point))};
  if (!is_uniform(calibration)) {
    std::vector<double> factors = calibration.step;
    std::vector<double> shifts = calibration.offset;
    for (double& factor : factors) factor = 1 / factor;
    for (size_t c = 0; c < shifts.size(); ++c) shifts[c] *= -entry(factors, c);
    x = x * along_axis_of(x, layer.channel_axis(), factors);
    if (!shifts.empty()) x = x + along_axis_of(x, layer.channel_axis(), shifts);
  }
  return dequantize(quantize(x, grid, DType::uint8), grid);
}

struct RoundedWeights {
  Tensor levels;  ///< int8, in the shape of `Layer::weights`
  std::vector<double> steps = {};
  std::vector<double> bias = {};  ///< what the offsets and the means add to each output
};

RoundedWeights round_weights(const Tensor& weights, const LayerCalibration& calibration) {
  const int64_t channels = weights.shape()[1];
  const int64_t taps = weights.shape()[2];
  RoundedWeights rounded{Tensor(DType::int8, weights.shape())};
  const auto factor = [&](int64_t c) { return is_uniform(calibration) ? 1 : entry(calibration.step, c); };
  std::vector<double> factors;
  std::vector<double> offsets;
  std::vector<double> means;  // of the input as the integer weights see it
  for (int64_t c = 0; c < channels; ++c) {
    const double offset = entry(calibration.offset, c);
    factors.insert(factors.end(), taps, factor(c));
    offsets.insert(offsets.end(), taps, offset);
    means.insert(means.end(), taps, calibration.mean.empty() ? 0 : (calibration.mean[c] - offset) / factor(c));
  }
  const size_t depth = factors.size();
  const float* row = weights.values<float>().data();
  std::int8_t* levels = rounded.levels.values<std::int8_t>().data();
  for (int64_t output = 0; output < weights.shape()[0]; ++output, row += depth, levels += depth) {
    double largest = 0;
    for (size_t k = 0; k < depth; ++k) {
      require(std::isfinite(row[k]), "its weights are not finite");
      largest = std::fmax(largest, std::abs(row[k] * factors[k]));
    }
    const auto exact_step = static_cast<float>(largest / largest_weight_level);
    const double step = std::isnormal(exact_step) ? exact_step : 1;
    require(std::isfinite(exact_step), "its steps are too large");
    double bias = 0;
    for (size_t k = 0; k < depth; ++k) {
      const double exact = row[k] * factors[k];
      levels[k] = static_cast<std::int8_t>(std::nearbyint(exact / step));
      bias += row[k] * offsets[k] + (exact - levels[k] * step) * means[k];
    }
    rounded.steps.push_back(step);
    rounded.bias.push_back(bias);
  }
  return rounded;
}

void require_fit(const Layer& layer, const LayerCalibration& calibration, size_t channels) {
  const auto require_length = [&](std::string_view key, const std::vector<double>& list, size_t otherwise) {
    require(list.size() == channels || list.size() == otherwise, quote(key), " has ", list.size(),
            " entries, but the layer reads ", channels, " channels");
  };
  require_length("step", calibration.step, 1);
  require_length("offset", calibration.offset, 0);
  require_length("mean", calibration.mean, 0);
  require(calibration.offset.empty() || !layer.is_padded(), "a padded convolution takes no \"offset\"");
}

/// The layer on an input that is already quantized.
Value rebuilt(const Layer& layer, const Tensor& weights, const LayerCalibration& calibration, Value x) {
  Graph& graph = x.graph();
  const Node& node = layer.node();
  const RoundedWeights rounded = round_weights(weights, calibration);
  const auto* product = node.op().as<MatMul>();
  const bool has_outputs_last = product != nullptr && !product->transpose_y;
  const Tensor levels = has_outputs_last ? transposed(rounded.levels, {1, 0, 2}) : rounded.levels;
  const auto vector_of = [&](const std::vector<double>& numbers) {
    return graph.constant(make_tensor(DType::float32, {std::ssize(numbers)}, numbers));
  };
  std::vector<Value> operands = node.operands();
  operands[0] = x;
  operands[1] = dequantize(graph.constant(levels.reshaped(to_shape(node.operand(1).shape()))),
                           {vector_of(rounded.steps), {}, has_outputs_last ? 1 : 0});
  if (calibration.offset.empty() && calibration.mean.empty()) return emit(node.op(), std::move(operands));
  const Value bias = vector_of(rounded.bias);
  if (product != nullptr) return emit(node.op(), std::move(operands)) + bias * product->alpha;
  return emit(node.op(), {operands[0], operands[1], operands.size() > 2 ? operands[2] + bias : bias});
}

}  // namespace

std::vector<Layer> Layer::all_of(const Graph& graph) {
  std::vector<Layer> layers;
  std::map<std::string_view, int> counts;
  for (const Node& node : graph.nodes()) {
    if (is_layer(node)) ++counts[layers.emplace_back(Layer(node)).name()];
  }
  std::erase_if(layers, [&](const Layer& layer) { return counts[layer.name()] > 1; });
  return layers;
}

int Layer::channel_axis() const {
  const auto* product = node_->op().as<MatMul>();
  return product == nullptr ? 1 : normalize_axis(product->transpose_x ? -2 : -1, input().rank());
}

bool Layer::is_padded() const {
  const auto* conv = node_->op().as<Conv>();
  const auto has_pads = [](const WindowAxis& axis) { return axis.pad_before != 0 || axis.pad_after != 0; };
  return conv != nullptr &&
         (conv->window.padding != Padding::given || std::ranges::any_of(conv->window.axes, has_pads));
}

int64_t Layer::stride() const {
  int64_t positions = 1;
  if (const auto* conv = node_->op().as<Conv>()) {
    for (const WindowAxis& axis : conv->window.axes) positions = checked_multiply(positions, axis.stride);
  }
  return positions;
}

Tensor Layer::weights() const {
  const Value w = node_->operand(1);
  std::vector<Tensor> parts;
  for (const Value part : w.node().operands()) parts.push_back(part.tensor());
  Tensor stored = w.is_constant() ? w.tensor() : w.node().op().evaluate(parts)[0];
  const auto* product = node_->op().as<MatMul>();
  if (product != nullptr && !product->transpose_y) stored = transposed(stored, {1, 0});
  const Shape& shape = stored.shape();
  return stored.reshaped({shape[0], shape[1], element_count(spatial(shape))});
}

void place_int8(Graph& graph, const std::vector<LayerCalibration>& calibrations) {
  const std::vector<Layer> layers = Layer::all_of(graph);
  std::map<std::string_view, const LayerCalibration*> by_name;
  for (const LayerCalibration& calibration : calibrations) {
    require(std::ranges::count(layers, calibration.name, &Layer::name) > 0, "the model has no layer ",
            quote(calibration.name), " that can be quantized");
    require(by_name.emplace(calibration.name, &calibration).second, "the layer ", quote(calibration.name),
            " is listed twice");
  }
  struct Quantized {
    int axis;
    const LayerCalibration* calibration;
    Value input;
  };
  ValueMap<std::vector<Quantized>> quantized;  // layers that read one value on one grid share its integers
  for (const Layer& layer : layers) {
    const auto found = by_name.find(layer.name());
    if (found == by_name.end()) continue;
    const LayerCalibration& own = *found->second;
    const Insertion insertion(graph, layer.node());
    try {
      const Tensor weights = layer.weights();
      require_fit(layer, own, weights.shape()[1]);
      std::vector<Quantized>& known = quantized[layer.input()];
      auto shared = std::ranges::find_if(known, [&](const Quantized& other) {
        const LayerCalibration& grid = *other.calibration;
        return other.axis == layer.channel_axis() && grid.step == own.step && grid.zero_point == own.zero_point &&
               grid.offset == own.offset;
      });
      if (shared == known.end())
        shared = known.insert(shared, {layer.channel_axis(), &own, quantized_input(layer, own)});
      graph.replace(layer.node().result(), rebuilt(layer, weights, own, shared->input));
    } catch (const OperandError& error) {
      fail("layer ", quote(own.name), ": ", error.what());
    }
  }
  graph.remove_unused();
}

bool is_quantized(const Graph& graph) {
  bool found = false;
  for_each_node(graph, [&](const Node& node) {
    const Op& op = node.op();
    found = found || op.as<Quantize>() != nullptr || op.as<IntegerProduct>() != nullptr ||
            (op.as<MatMul>() != nullptr && is_byte_integer(node.operand(0).dtype()));
  });
  return found;
}

}  // namespace sampan::ir
