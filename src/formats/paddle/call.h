// One Paddle op as its lowering sees it: the same for both formats, and under the names in its table row.
#pragma once

#include <optional>

#include "formats/paddle/op_table.h"

namespace sampan::ir {
class Scope;
}

namespace sampan::formats::paddle {

/// The values in one input slot. One without a name goes by its position.
struct Argument {
  std::string name;
  std::vector<ir::Value> values;
};

/// Every accessor of a setting takes it from a tensor if one is connected, and otherwise from the attribute. Those
/// that return plain numbers need that tensor to be constant; `size_list` and `scalar` do not. An empty list counts as
/// absent, and an absent setting without a default is an error.
class Call {
 public:
  Call(ir::Graph& graph, const OpMapping& mapping, Writer writer, std::vector<Argument> arguments,
       const Attributes& attributes);

  ir::Graph& graph() const { return graph_; }
  const Writer& writer() const { return writer_; }

  /// The first input of the signature.
  ir::Value x() const { return input(mapping_.inputs.at(0)[0]); }
  ir::Value input(std::string_view slot) const;
  /// None if nothing is connected.
  ir::Value optional_input(std::string_view slot) const;
  const std::vector<ir::Value>& inputs(std::string_view slot) const;

  bool has(std::string_view name) const { return !inputs(name).empty() || attribute(name) != nullptr; }
  bool flag(std::string_view name, bool otherwise = false) const { return integer(name, otherwise ? 1 : 0) != 0; }
  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {}) const;
  double real(std::string_view name, std::optional<double> otherwise = {}) const;
  Shape integers(std::string_view name, Shape otherwise = {}) const;
  std::vector<double> reals(std::string_view name) const;
  /// Integers that must be small enough for axes. They may be negative.
  Axes axes(std::string_view name, const Shape& otherwise = {}) const;
  std::string_view string(std::string_view name, std::string_view otherwise = {}) const;
  /// A string that must be one of `known`, of which the first is the default.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> known) const;
  /// None if it is absent or "undefined".
  std::optional<DType> dtype(std::string_view name) const;

  /// An integer vector, from an attribute, a tensor or a list of one-element tensors. Empty if it is absent.
  ir::Value size_list(std::string_view name) const;
  /// A 0-D value of `dtype`, from an attribute or any one-element tensor.
  ir::Value scalar(std::string_view name, DType dtype, std::optional<double> otherwise = {}) const;
  /// The numbers of an attribute as a vector of `dtype`. Integers do not pass through a double.
  Tensor tensor(std::string_view name, DType dtype) const;

  /// Refuses the op if any of these settings is true, non-zero or a string other than "".
  void refuse(std::initializer_list<std::string_view> names) const;

  /// The same op inside a branch, with the tensor in `slot` replaced by a number.
  Call within(ir::Scope& scope, std::string_view slot, int64_t number) const;

 private:
  const Attribute* attribute(std::string_view name) const;
  /// The setting from either source, or an empty list.
  Attribute setting(std::string_view name) const;

  ir::Graph& graph_;
  const OpMapping& mapping_;
  Writer writer_;
  std::vector<std::vector<ir::Value>> inputs_;  ///< for each input of the signature
  const Attributes& attributes_;
};

}  // namespace sampan::formats::paddle
