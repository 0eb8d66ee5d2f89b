// The device's own ops for the steps before and after a network, and the passes that find them in a graph.
#pragma once

#include "devices/cpu/lowering/fused.h"
#include "ops/folding_cost.h"

namespace sampan::cpu {

/// uint8 [N, C, H, W] to float32 through `table`, which is [C, 256]: a cast and any arithmetic by channel after it.
struct Pixels {
  static constexpr std::string_view name = "pixels";
  static constexpr int64_t most_channels = 4;
  static constexpr int64_t levels = 256;
  Tensor table;

  ir::Type infer(ir::Types operands) const { return {DType::float32, operands[0].shape}; }
  void reference(ir::Tensors operands, Tensor& out) const;
};

/// The arg_max and the max of a float32 softmax along `axis`, which is never stored. Its logits are the operand, or
/// `product` of the two operands, and then they are not stored either.
struct SoftmaxPeak {
  static constexpr std::string_view name = "softmax_peak";
  int axis;
  std::optional<Fused> product;

  ir::Attributes attributes() const { return {{"axis", axis}}; }
  std::vector<ir::Type> infer(ir::Types operands) const;
  void reference(ir::Tensors operands, std::span<Tensor> results) const;
  double extra_steps(ir::Types operands, const ir::Type&) const {
    return product ? ir::all_for_each(operands[0], operands[1]) : 0;
  }
};

constexpr std::string_view fuse_pixels_name = "fuse_pixels";
constexpr std::string_view fuse_argmax_name = "fuse_argmax";

void fuse_pixels(ir::Graph& graph);
/// Products must have their epilogues already.
void fuse_argmax(ir::Graph& graph);

}  // namespace sampan::cpu
