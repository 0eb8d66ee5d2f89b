// The two ops without operands: graph inputs and constants.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "graph/op.h"

namespace sampan::ir {

struct Input {
  static constexpr std::string_view name = "input";
  std::string label;
  Type type;

  Attributes attributes() const { return {{"name", quote(label)}}; }
  Type infer(Types) const { return type; }
  void reference(Tensors, Tensor&) const { fail("input ", quote(label), " has no value"); }
};

/// The elements of a constant, shared by every graph that holds it.
class Weights {
 public:
  explicit Weights(Tensor tensor) : type_(Type::of(tensor)), tensor_(std::move(tensor)) {}

  const Type& type() const { return type_; }
  Tensor tensor() const;
  /// Drops the plain copy, for a device that has packed it. From then on `tensor` calls `unpack`, which must be exact.
  void hand_over(std::function<Tensor()> unpack);

 private:
  Type type_;
  Tensor tensor_;
  std::function<Tensor()> unpack_;
};

struct Constant {
  static constexpr std::string_view name = "constant";
  std::shared_ptr<Weights> weights;
  /// Of a float16 constant that was computed and not stored: its elements in float32, in which arithmetic reads it.
  std::optional<Tensor> unrounded = std::nullopt;

  Type infer(Types) const { return weights->type(); }
  void reference(Tensors, Tensor& out) const { out = weights->tensor(); }
};

}  // namespace sampan::ir
