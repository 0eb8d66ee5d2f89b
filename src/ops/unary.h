#pragma once

#include "graph/graph.h"
#include "ops/functions.h"

namespace sampan::ir {

/// One function of each element. `a` and `b` are the function's parameters, if it has any.
struct Unary {
  UnaryFunction function;
  double a = 0;
  double b = 0;

  std::string_view name() const;
  Attributes attributes() const;
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
  Value grad(const Backward& at) const;
  /// The function on one real number.
  double operator()(double x) const;
  /// Applies it in place to the elements of an operand of `dtype`.
  void transform(std::span<double> x, DType dtype) const;
  void transform(std::span<int64_t> x, DType dtype) const;
};

inline Value unary(UnaryFunction function, Value x, double a = 0, double b = 0) {
  return emit(Unary{function, a, b}, {x});
}

inline Value operator-(Value x) { return unary(UnaryFunction::negative, x); }
inline Value exp(Value x) { return unary(UnaryFunction::exp, x); }
inline Value sqrt(Value x) { return unary(UnaryFunction::sqrt, x); }
inline Value tanh(Value x) { return unary(UnaryFunction::tanh, x); }
inline Value relu(Value x) { return unary(UnaryFunction::relu, x); }
inline Value gelu(Value x) { return unary(UnaryFunction::gelu, x); }
inline Value silu(Value x) { return unary(UnaryFunction::silu, x); }
inline Value sigmoid(Value x) { return unary(UnaryFunction::sigmoid, x); }
inline Value clip(Value x, double low, double high) { return unary(UnaryFunction::clip, x, low, high); }
inline Value hard_sigmoid(Value x, double slope = 1.0 / 6, double offset = 0.5) {
  return unary(UnaryFunction::hard_sigmoid, x, slope, offset);
}
inline Value hard_swish(Value x, double slope = 1.0 / 6, double offset = 0.5) {
  return unary(UnaryFunction::hard_swish, x, slope, offset);
}

}  // namespace sampan::ir
