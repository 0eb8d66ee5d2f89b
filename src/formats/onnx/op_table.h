// The table that maps ONNX's ops onto the IR. Its rows are in ops/, a family to a file.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "formats/onnx/held.h"

namespace sampan::formats::onnx {

class Call;

/// The values of an op's outputs. One that is none, or left off the end, is refused if the model reads it.
struct Results {
  Results(ir::Value only) : values{only} {}
  Results(std::vector<ir::Value> all) : values(std::move(all)) {}
  Results(std::initializer_list<ir::Value> all) : values(all) {}
  Results(Sequence only) : values(1), sequence(std::make_shared<const Sequence>(std::move(only))) {}
  Results(ir::Value only, const Levels* levels) : values{only}, levels(levels) {}

  std::vector<ir::Value> values;
  /// These two are about the first output, as in Held.
  const Levels* levels = nullptr;
  std::shared_ptr<const Sequence> sequence = nullptr;
};

/// Adds the nodes for one op.
using Lowering = std::function<Results(const Call&)>;

/// A row of the table, for all opsets:
///
///   {"Squeeze", "data axes : axes", lower_squeeze}
///
/// The signature names the inputs in order and, after the colon, the attributes; any other is refused. A last input
/// named "..." takes any number of values. An attribute that a later opset made an input is on both sides. Only an
/// input whose name ends in "[]" takes a sequence, and only one that ends in "#" takes integers with Levels.
struct OpMapping {
  OpMapping(std::string_view type, std::string_view signature, Lowering lower);

  std::string_view type;
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> input_marks;  ///< for each input: "", "[]" or "#"
  std::vector<std::string_view> attributes;
  Lowering lower;
};

using OpMappings = std::vector<OpMapping>;

const OpMappings& op_table();

/// Null for an op that is not supported.
const OpMapping* find_mapping(std::string_view type);

OpMappings activation_ops();
OpMappings arithmetic_ops();
OpMappings attention_ops();
OpMappings control_flow_ops();
OpMappings creation_ops();
OpMappings detection_ops();
OpMappings fused_ops();
OpMappings indexing_ops();
OpMappings normalization_ops();
OpMappings product_ops();
OpMappings quantization_ops();
OpMappings recurrent_ops();
OpMappings reduction_ops();
OpMappings resizing_ops();
OpMappings sequence_ops();
OpMappings shape_ops();
OpMappings signal_ops();
OpMappings spatial_ops();

}  // namespace sampan::formats::onnx
