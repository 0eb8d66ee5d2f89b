// The names of one ONNX graph or function, and the walk that turns its nodes into IR.
#pragma once

#include <filesystem>
#include <string_view>
#include <unordered_map>

#include "formats/onnx/held.h"
#include "formats/onnx/proto.h"
#include "ops/control_flow.h"

namespace sampan::formats::onnx {

/// What all frames of a model share.
struct Source {
  const ModelProto& model;
  std::filesystem::path path;  ///< empty for a model in memory
  /// Counts the nodes of functions and bodies, which can multiply, so that a tiny file cannot ask for endless work.
  size_t inner_nodes = 0;
};

class Frame {
 public:
  /// The frame of the main graph.
  Frame(Source& source, ir::Scope& scope) : Frame(source, scope, source.model.opset, 0) {}

  ir::Scope& scope() const { return scope_; }
  ir::Graph& graph() const { return scope_.graph(); }
  std::int64_t opset() const;

  /// Adds the nodes of `body`, given the values of those inputs that are not initializers. Returns its outputs.
  std::vector<ir::Value> run(const GraphProto& body, const std::vector<ir::Value>& inputs);
  /// The same for the branch or body of a node of this frame.
  std::vector<ir::Value> run_inner(ir::Scope& scope, const GraphProto& body, const std::vector<ir::Value>& inputs);

  /// Empty for an empty name.
  Held held_by(const std::string& name);
  /// None for an empty name. Refuses what is not a tensor of our dtypes.
  ir::Value value_of(const std::string& name);
  std::vector<ir::Value> values_of(const std::vector<std::string>& names);
  /// Whether only nodes of this type read a name that this frame writes, and each only as its first input.
  bool is_only_first_input_of(const std::string& name, std::string_view type) const;
  /// The attribute itself, or the caller's that it refers to, which may be absent.
  const AttributeProto* resolve(const AttributeProto& attribute) const;
  Tensor load(const TensorProto& stored) const;

 private:
  /// What a name stands for. With nothing set, it is an input that the caller of a function left out.
  struct Binding {
    Held held = {};
    const TensorProto* initializer = nullptr;  ///< loaded when it is first read
    const NodeProto* left_out_by = nullptr;
  };

  Frame(Source& source, ir::Scope& scope, std::optional<std::int64_t> opset, int depth);

  void define(const std::string& name, Binding binding);
  void add_node(const NodeProto& node);
  std::vector<ir::Value> call_function(const FunctionProto& function, const NodeProto& node);

  Source& source_;
  ir::Scope& scope_;
  const GraphProto* body_ = nullptr;
  Frame* outer_ = nullptr;  ///< whose names a branch or a body sees
  std::optional<std::int64_t> opset_;
  int depth_;
  std::unordered_map<std::string_view, Binding> names_;
  std::unordered_map<std::string_view, const AttributeProto*> attributes_;
};

/// The inputs that a caller must give. An input that has an initializer is a constant.
std::vector<const ValueInfoProto*> open_inputs(const GraphProto& graph);

}  // namespace sampan::formats::onnx
