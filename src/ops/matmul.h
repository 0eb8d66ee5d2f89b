#pragma once

#include "graph/graph.h"

namespace sampan::ir {

/// A reshape and a permutation that are part of a product. In the shape, 0 copies a size and -1 is the rest.
struct Regrouping {
  Shape shape;
  Axes order;

  bool operator==(const Regrouping&) const = default;
  bool empty() const { return order.empty(); }
};

std::string to_string(const Regrouping& regrouping);

enum class Batching : std::uint8_t {
  broadcast,  ///< leading axes broadcast as in NumPy
  paired,     ///< both operands hold equally many matrices, paired in order, unless one has no leading axes
};

/// The one matrix product: alpha * x * y over the last two axes. As in NumPy, a vector operand is a row of x or a
/// column of y whose added axis is dropped again; its transpose flag has no effect.
///
/// Floats give their own dtype, or float32 on request. int8 and uint8 operands are summed exactly in int32, then
/// scaled in float32; the result is int8 (ties to even, saturated) unless another is requested. int32 and int64 wrap
/// around and take no alpha.
struct MatMul {
  static constexpr std::string_view name = "matmul";

  bool transpose_x = false;
  bool transpose_y = false;
  double alpha = 1;
  Batching batching = Batching::broadcast;
  std::optional<DType> result = std::nullopt;
  Regrouping x_view = {};    ///< reshapes, then permutes x, ahead of its flag
  Regrouping y_view = {};    ///< the same for y
  Regrouping out_view = {};  ///< permutes, then reshapes the product

  /// The operands as stacks of matrices, after their views and flags.
  struct Geometry {
    Dims x;      ///< [..., M, K]
    Dims y;      ///< [..., K, N]
    Dims batch;  ///< the leading axes of the product
    Dims out;    ///< the product before `out_view`, without the axes that vectors added
  };
  Geometry geometry(const Dims& x, const Dims& y) const;
  bool has_views() const { return !x_view.empty() || !y_view.empty() || !out_view.empty(); }
  /// The same product with its views written as reshape and transpose nodes.
  Value expand_views(Value x, Value y) const;

  bool is_product() const { return true; }
  Attributes attributes() const;
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
  double extra_steps(Types operands, const Type& result) const;
  Value grad(const Backward& at) const;
};

inline bool is_byte_integer(DType dtype) { return dtype == DType::int8 || dtype == DType::uint8; }

inline Value matmul(Value x, Value y, MatMul op = {}) { return emit(std::move(op), {x, y}); }

}  // namespace sampan::ir
