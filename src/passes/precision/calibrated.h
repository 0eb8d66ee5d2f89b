// Quantizing the convolutions and products of a float model. This works on the graph as it was imported, so that a
// calibration means the same under any rules. Scales that rules later fold into a layer do not change its integers.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace sampan::ir {

/// A float32 convolution without groups, or a product with a matrix, whose weights are stored.
class Layer {
 public:
  /// Those outside branches and loops, in running order, that are the only one of their name.
  static std::vector<Layer> all_of(const Graph& graph);

  const Node& node() const { return *node_; }
  /// What the model file calls the op's output.
  const std::string& name() const { return node_->origin()->name; }
  Value input() const { return node_->operand(0); }
  /// The axis of the input that is summed over.
  int channel_axis() const;
  bool is_padded() const;
  /// How many positions of the input there are for each of the result.
  int64_t stride() const;
  /// As [outputs, channels, kernel positions].
  Tensor weights() const;

 private:
  explicit Layer(const Node& node) : node_(&node) {}

  const Node* node_;
};

/// The uint8 q in a channel of a layer's input stands for (q - zero_point) * step + offset. Lists have an entry for
/// each channel.
struct LayerCalibration {
  std::string name;
  std::vector<double> step;  ///< or one for all
  int64_t zero_point = 0;
  std::vector<double> offset = {};  ///< may be empty, and must be for a padded layer
  std::vector<double> mean = {};    ///< if given, the bias makes up for what rounding the weights does to this input
};

/// Puts these layers between `quantize` and `dequantize`, with int8 weights on a grid for each output. Throws
/// OperandError for a calibration that does not fit.
void place_int8(Graph& graph, const std::vector<LayerCalibration>& calibrations);

/// Whether the model rounds any computed value to integers, or multiplies 8-bit ones.
bool is_quantized(const Graph& graph);

}  // namespace sampan::ir
