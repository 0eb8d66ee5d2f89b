#pragma once

#include "graph/graph.h"

namespace sampan::ir {

/// A cast to bfloat16 and back in one: float32 numbers rounded to nearest even, still held as float32.
struct RoundToBFloat16 {
  static constexpr std::string_view name = "cast";

  Attributes attributes() const { return {{"to", DType::float32}, {"through", DType::bfloat16}}; }
  Type infer(Types operands) const { return {DType::float32, operands[0].shape}; }
  void reference(Tensors operands, Tensor& out) const {
    const std::span x = operands[0].values<float>();
    const std::span y = out.values<float>();
    for_each_index(out.size(), [&](int64_t i) { y[i] = static_cast<float>(BFloat16(x[i])); });
  }
  Value grad(const Backward& at) const { return at.dy(); }
};

}  // namespace sampan::ir
