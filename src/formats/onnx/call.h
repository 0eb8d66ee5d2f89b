// One ONNX node as its lowering sees it, under the names in its table row.
#pragma once

#include <algorithm>
#include <optional>

#include "formats/onnx/frame.h"
#include "formats/onnx/op_table.h"

namespace sampan::formats::onnx {

/// Every accessor of a setting takes it from the input of that name if one is connected, and otherwise from the
/// attribute. Those that return plain numbers need that input to be constant; `list` does not. An empty list counts as
/// absent, and an absent setting without a default is an error.
class Call {
 public:
  /// Refuses inputs and attributes that the row does not name.
  Call(Frame& frame, const OpMapping& mapping, const NodeProto& node);

  Frame& frame() const { return frame_; }
  ir::Graph& graph() const { return frame_.graph(); }
  int64_t opset() const { return opset_; }

  /// The first input.
  ir::Value x() const { return input(mapping_.inputs.at(0)); }
  ir::Value input(std::string_view name) const;
  /// None if nothing is connected.
  ir::Value optional_input(std::string_view name) const;
  /// The input "sequence".
  const Sequence& sequence() const;
  /// The type of an input, if that is not its dtype.
  const Levels* levels(std::string_view name) const { return held(name).levels; }
  /// The values of "...", all of which must be connected.
  std::vector<ir::Value> rest() const;

  size_t output_count() const { return node_.outputs.size(); }
  const std::string& output_name(size_t index) const { return node_.outputs.at(index); }
  bool has_output(size_t index) const { return index < output_count() && !node_.outputs[index].empty(); }

  bool has(std::string_view name) const;
  /// Whether a setting is absent or has its value at loading.
  bool is_fixed(std::string_view name) const;
  bool flag(std::string_view name, bool otherwise = false) const;
  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {}) const;
  double real(std::string_view name, std::optional<double> otherwise = {}) const;
  Shape integers(std::string_view name, Shape otherwise = {}) const;
  /// Exactly `count` integers, which are all `otherwise` if the setting is absent.
  Shape integers(std::string_view name, size_t count, int64_t otherwise) const;
  std::vector<double> reals(std::string_view name) const;
  /// An axis of a tensor of this rank, made non-negative.
  int axis(size_t rank, std::optional<int64_t> otherwise = {}) const;
  /// The distinct "axes" of a tensor of this rank, made non-negative.
  Axes axes(size_t rank) const;
  std::string_view string(std::string_view name) const;
  std::vector<std::string> strings(std::string_view name) const;
  /// A string that must be one of `known`, of which the first is the default.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> known) const;
  /// The same, for strings that name the values of an enum in order.
  template <class Enum>
  Enum choose(std::string_view name, std::initializer_list<std::string_view> known) const {
    return static_cast<Enum>(std::ranges::find(known, choice(name, known)) - known.begin());
  }
  DType dtype(std::string_view name, std::optional<DType> otherwise = {}) const;
  Tensor tensor(std::string_view name) const;
  const GraphProto& subgraph(std::string_view name) const;

  /// A vector of `dtype`, from an attribute or from an input of rank 0 or 1. Empty if it is absent.
  ir::Value list(std::string_view name, DType dtype = DType::int64) const;

  /// Lowers another op of the table, with these inputs and this node's attributes and outputs.
  Results as(std::string_view type, std::vector<ir::Value> inputs) const;

 private:
  using Kind = AttributeProto::Kind;

  Call(const Call& other, const OpMapping& mapping, std::vector<ir::Value> inputs);

  Held held(std::string_view name) const;
  const AttributeProto* attribute(std::string_view name) const;
  /// Null if it is absent. Throws if it has another kind.
  const AttributeProto* attribute(std::string_view name, std::initializer_list<Kind> kinds) const;
  const AttributeProto& required(std::string_view name, Kind kind) const;
  /// The value of an input that must be constant, if it is connected.
  std::optional<Tensor> fixed_input(std::string_view name) const;

  Frame& frame_;
  const OpMapping& mapping_;
  const NodeProto& node_;
  int64_t opset_;
  std::vector<ir::Value> inputs_;
};

}  // namespace sampan::formats::onnx
