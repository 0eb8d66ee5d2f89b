// Reading and writing at positions that a tensor of indices names. An index out of range is an error.
#pragma once

#include <cmath>

#include "ops/functions.h"
#include "ops/gather.h"

namespace sampan::ir {

/// Where some indices point: runs of `length` consecutive elements.
struct Picks {
  Working<int64_t> offsets;
  int64_t length = 1;
};

/// The last axis of operand 1 holds coordinates on the leading axes of operand 0, each of which picks a block of the
/// remaining ones. The first `batch_axes` axes of both operands go together, and the coordinates skip them.
struct GatherNd {
  static constexpr std::string_view name = "gather_nd";
  size_t batch_axes = 0;

  Picks picks(const Shape& from, const Tensor& indices) const;
  Attributes attributes() const { return {{"batch_axes", batch_axes}}; }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
};

/// Each index in operand 1 picks the element of operand 0 that has its own coordinates, except along `axis`, which is
/// not negative. The operands have one rank.
struct GatherElements {
  static constexpr std::string_view name = "gather_elements";
  int axis;

  Picks picks(const Shape& from, const Tensor& indices) const;
  Attributes attributes() const { return {{"axis", axis}}; }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
  Value grad(const Backward& at) const;
};

/// How an update meets the element that is there. Updates apply in order, so of two that replace, the later wins.
enum class Update : std::uint8_t { replace, add, multiply, max, min };

std::string_view to_string(Update update);

template <class Number>
Number updated(Update update, Number old, Number x) {
  using Wrapping = std::conditional_t<std::is_integral_v<Number>, std::uint64_t, Number>;
  switch (update) {
    case Update::add: return static_cast<Number>(static_cast<Wrapping>(old) + static_cast<Wrapping>(x));
    case Update::multiply: return static_cast<Number>(static_cast<Wrapping>(old) * static_cast<Wrapping>(x));
    case Update::max: return x > old || std::isnan(x) ? x : old;
    case Update::min: return x < old || std::isnan(x) ? x : old;
    default: return x;
  }
}

/// Operand 0 updated by operand 2, in the places that a GatherNd by operand 1 would read.
struct ScatterNd {
  static constexpr std::string_view name = "scatter_nd";
  Update update = Update::replace;

  Attributes attributes() const { return {{"update", update}}; }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
};

/// Operand 0 updated by operand 2, in the places that a GatherElements by operand 1 would read.
struct ScatterElements {
  static constexpr std::string_view name = "scatter_elements";
  int axis;
  Update update = Update::replace;

  Attributes attributes() const { return {{"axis", axis}, {"update", update}}; }
  Type infer(Types operands) const;
  void reference(Tensors operands, Tensor& out) const;
};

inline Value gather_nd(Value x, Value indices, size_t batch_axes = 0) {
  return emit(GatherNd{batch_axes}, {x, indices});
}
inline Value gather_elements(Value x, Value indices, int64_t axis) {
  return emit(GatherElements{normalize_axis(axis, x.rank())}, {x, indices});
}
inline Value scatter_nd(Value x, Value indices, Value updates, Update update = Update::replace) {
  return emit(ScatterNd{update}, {x, indices, updates});
}
inline Value scatter_elements(Value x, Value indices, Value updates, int64_t axis, Update update = Update::replace) {
  return emit(ScatterElements{normalize_axis(axis, x.rank()), update}, {x, indices, updates});
}

}  // namespace sampan::ir
