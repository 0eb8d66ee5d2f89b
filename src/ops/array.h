// Tensor arrays: growable lists of tensors. An array travels as a uint8 vector that only the ops here look into, so
// branches and loops carry it like any other value. Whoever builds the graph keeps track of the items' type.
#pragma once

#include "graph/graph.h"

namespace sampan::ir {

/// Reads the uint8 vector of an array. One without elements is an array without items.
class ArrayView {
 public:
  struct Item {
    DType dtype;
    std::span<const int64_t> shape;
    std::span<const std::byte> bytes;

    Tensor borrow() const { return Tensor::borrow(dtype, {shape.begin(), shape.end()}, bytes.data()); }
  };

  explicit ArrayView(const Tensor& storage) : storage_(storage) {}

  int64_t length() const;
  /// A negative index counts from the end. Throws if there is no such item, or if it is not of this type.
  Item at(int64_t index, const Type& type) const;

 private:
  const Tensor& storage_;
};

/// The array in operand 0 with operand 2 at the index in operand 1. It grows to reach that index.
struct ArrayWrite {
  static constexpr std::string_view name = "array_write";

  /// Does it in place, in amortised constant time beside the copy of the item.
  static void write(Tensor& storage, int64_t index, const Tensor& item);

  Type infer(Types operands) const;
  std::vector<Tensor> compute(Tensors operands) const;
};

/// The item at the index in operand 1.
struct ArrayRead {
  static constexpr std::string_view name = "array_read";
  Type item;

  Type infer(Types operands) const;
  std::vector<Tensor> compute(Tensors operands) const;
};

/// The number of items, as a 0-D int64.
struct ArrayLength {
  static constexpr std::string_view name = "array_length";

  Type infer(Types operands) const;
  std::vector<Tensor> compute(Tensors operands) const;
};

/// The items from the index in operand 1 up to that in operand 2, as in Python; or with `drops`, all the others.
struct ArraySlice {
  static constexpr std::string_view name = "array_slice";
  Type item;
  bool drops = false;

  Attributes attributes() const { return {{"drops", drops}}; }
  Type infer(Types operands) const;
  std::vector<Tensor> compute(Tensors operands) const;
};

/// The items joined along `axis`, or stacked along a new one; and an int32 vector of what each adds to that axis.
struct ArrayJoin {
  static constexpr std::string_view name = "array_join";
  Type item;
  int axis;
  bool stacks;

  Attributes attributes() const { return {{"axis", axis}, {"stacks", stacks}}; }
  std::vector<Type> infer(Types operands) const;
  std::vector<Tensor> compute(Tensors operands) const;
};

/// The number in an integer tensor, which must have one element.
int64_t only_integer(const Tensor& index);

inline Value empty_array(Graph& graph) { return graph.constant(Tensor(DType::uint8, {0})); }
inline Value array_write(Value array, Value index, Value item) { return emit(ArrayWrite{}, {array, index, item}); }
inline Value array_length(Value array) { return emit(ArrayLength{}, {array}); }
/// Of the type `item`, these use the dtype, the rank and the sizes that are numbers.
inline Value array_read(Value array, Value index, const Type& item) { return emit(ArrayRead{item}, {array, index}); }
inline Value array_stack(Value array, const Type& item, int64_t axis) {
  return emit(ArrayJoin{item, normalize_axis(axis, item.rank() + 1), true}, {array});
}
inline Value array_concat(Value array, const Type& item, int64_t axis) {
  return emit(ArrayJoin{item, normalize_axis(axis, item.rank()), false}, {array});
}

}  // namespace sampan::ir
