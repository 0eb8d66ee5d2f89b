#include "formats/onnx/op_table.h"

#include "formats/op_rows.h"
#include "formats/split.h"

namespace sampan::formats::onnx {

OpMapping::OpMapping(std::string_view type, std::string_view signature, Lowering lower)
    : type(type), inputs(split(signature.substr(0, signature.find(':')), ' ')), lower(std::move(lower)) {
  for (std::string_view& name : inputs) {
    input_marks.push_back(name.substr(std::min(name.find_first_of("[#"), name.size())));
    name.remove_suffix(input_marks.back().size());
  }
  if (const size_t colon = signature.find(':'); colon != std::string_view::npos) {
    attributes = split(signature.substr(colon + 1), ' ');
  }
}

const OpMappings& op_table() {
  static const OpMappings table = all_rows({
      activation_ops,
      arithmetic_ops,
      attention_ops,
      control_flow_ops,
      creation_ops,
      detection_ops,
      fused_ops,
      indexing_ops,
      normalization_ops,
      product_ops,
      quantization_ops,
      recurrent_ops,
      reduction_ops,
      resizing_ops,
      sequence_ops,
      shape_ops,
      signal_ops,
      spatial_ops,
  });
  return table;
}

const OpMapping* find_mapping(std::string_view type) {
  static const RowIndex index(op_table(), [](const OpMapping& row) { return std::array{row.type}; });
  return index.find(type);
}

}  // namespace sampan::formats::onnx
