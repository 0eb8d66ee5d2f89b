#pragma once

#include "graph/graph.h"
#include "ops/constants.h"
#include "ops/functions.h"

namespace sampan::ir {

/// One function of two operands of one dtype, which broadcast as in NumPy.
struct Binary {
  BinaryFunction function;

  std::string_view name() const;
  bool is_commutative() const;
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
  /// Replaces each x with the function of it and its y.
  void transform(std::span<double> x, std::span<const double> y) const;
  void transform(std::span<int64_t> x, std::span<const int64_t> y) const;
  Value grad(const Backward& at) const;
};

inline Value binary(BinaryFunction function, Value x, Value y) { return emit(Binary{function}, {x, y}); }

inline Value operator+(Value x, Value y) { return binary(BinaryFunction::add, x, y); }
inline Value operator-(Value x, Value y) { return binary(BinaryFunction::subtract, x, y); }
inline Value operator*(Value x, Value y) { return binary(BinaryFunction::multiply, x, y); }
inline Value operator/(Value x, Value y) { return binary(BinaryFunction::divide, x, y); }
inline Value operator+(Value x, double y) { return x + scalar_like(x, y); }
inline Value operator-(Value x, double y) { return x - scalar_like(x, y); }
inline Value operator*(Value x, double y) { return x * scalar_like(x, y); }
inline Value operator/(Value x, double y) { return x / scalar_like(x, y); }
inline Value operator-(double x, Value y) { return scalar_like(y, x) - y; }
inline Value operator/(double x, Value y) { return scalar_like(y, x) / y; }
inline Value maximum(Value x, Value y) { return binary(BinaryFunction::maximum, x, y); }
inline Value minimum(Value x, Value y) { return binary(BinaryFunction::minimum, x, y); }
inline Value equal(Value x, Value y) { return binary(BinaryFunction::equal, x, y); }
inline Value less(Value x, Value y) { return binary(BinaryFunction::less, x, y); }

}  // namespace sampan::ir
