#include "formats/paddle/quantized_weights.h"

#include <algorithm>
#include <unordered_set>

#include "base/check.h"

namespace sampan::formats::paddle {
namespace {

bool has_setting(const Operation& operation, std::string_view name, const Attribute& value) {
  const auto found = operation.attributes.find(name);
  return found != operation.attributes.end() && found->second.items == value.items;
}

class WeightSpeller {
 public:
  explicit WeightSpeller(ProgramDesc& program)
      : program_(program), stored_(program.parameters.begin(), program.parameters.end()) {}

  void visit(Block& block) {
    std::vector<Operation> operations;
    operations.reserve(block.operations.size());
    for (Operation& operation : block.operations) {
      for (Block& inner : operation.blocks) visit(inner);
      for (Slot& slot : operation.inputs) {
        if (!is_stored(slot)) continue;
        if (std::optional<Attributes> grid = grid_of(slot.variables[0], operation)) {
          const VariableId reals = program_.declare(program_.variables[slot.variables[0]]);
          operations.push_back({"dequantize_linear", {{"X", slot.variables}}, {{"Y", {reals}}}, std::move(*grid)});
          slot.variables = {reals};
        }
      }
      note_outputs(operation);
      operations.push_back(std::move(operation));
    }
    block.operations = std::move(operations);
  }

 private:
  bool is_stored(const Slot& slot) const { return slot.variables.size() == 1 && stored_.contains(slot.variables[0]); }

  /// The settings of the op that dequantizes this parameter, if `reader` takes it as integers.
  std::optional<Attributes> grid_of(VariableId weight, const Operation& reader) const {
    const Variable& declared = program_.variables[weight];
    const bool is_product = reader.type == "mul" || reader.type.find("matmul") != std::string::npos;
    const bool is_conv = reader.type.find("conv2d") != std::string::npos;
    if (!is_product && !is_conv) return std::nullopt;
    if (const auto steps = reader.attributes.find(declared.name + "_quant_scale"); steps != reader.attributes.end()) {
      const bool by_channel = has_setting(reader, "quantization_type", "post_weight_channel_wise_abs_max");
      require<UnsupportedError>(by_channel || has_setting(reader, "quantization_type", "post_weight_abs_max"),
                                "the weight ", quote(declared.name), " has an unknown quantization_type");
      const int axis = is_conv ? 0 : 1;
      return Attributes{{"Scale", steps->second}, {"qmax", 1}, {"quant_axis", by_channel ? axis : -1}};
    }
    // A frozen model multiplies integers that are held in floats, and scales the product afterwards.
    const auto holds_levels = [&](const Slot& slot) {
      return slot.variables.size() == 1 && levels_.contains(slot.variables[0]);
    };
    if (declared.dtype != DType::float32 || std::ranges::none_of(reader.inputs, holds_levels)) return std::nullopt;
    return Attributes{{"Scale", 1}, {"qmax", 1}, {"quant_axis", -1}};
  }

  void note_outputs(Operation& operation) {
    if (!operation.type.starts_with("fake_") || operation.type.find("dequantize") != std::string::npos) return;
    for (const Slot& slot : operation.outputs) {
      if (slot.name == "Out" || slot.name.empty()) levels_.insert(slot.variables.begin(), slot.variables.end());
      const bool is_stored_scale =
          slot.name == "OutScale" && is_stored(slot) && has_setting(operation, "is_test", true);
      if (is_stored_scale && operation.type == "fake_channel_wise_quantize_abs_max") operation.inputs.push_back(slot);
    }
  }

  ProgramDesc& program_;
  std::unordered_set<VariableId> stored_;
  std::unordered_set<VariableId> levels_;  ///< the results of quantizing ops
};

}  // namespace

void spell_out_quantized_weights(ProgramDesc& program) { WeightSpeller(program).visit(program.main); }

}  // namespace sampan::formats::paddle
