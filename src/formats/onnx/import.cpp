#include "formats/onnx/import.h"

#include <set>

#include "formats/blame.h"
#include "formats/onnx/frame.h"
#include "formats/onnx/op_table.h"
#include "formats/onnx/tensors.h"

namespace sampan::formats::onnx {
namespace {

void collect_unsupported(const ModelProto& model, const GraphProto& graph, std::set<std::string>& types);

void collect_unsupported(const ModelProto& model, const std::vector<AttributeProto>& attributes,
                         std::set<std::string>& types) {
  for (const AttributeProto& attribute : attributes) {
    if (attribute.graph) collect_unsupported(model, *attribute.graph, types);
  }
}

void collect_unsupported(const ModelProto& model, const GraphProto& graph, std::set<std::string>& types) {
  for (const NodeProto& node : graph.nodes) {
    if (find_mapping(node.type) == nullptr && !model.functions.contains(node.type)) types.insert(quote(node.type));
    collect_unsupported(model, node.attributes, types);
  }
}

void require_supported_ops(const ModelProto& model) {
  std::set<std::string> types;
  collect_unsupported(model, model.graph, types);
  for (const auto& [type, function] : model.functions) {
    collect_unsupported(model, function.body, types);
    collect_unsupported(model, function.default_attributes, types);
  }
  require<UnsupportedError>(types.empty(), "the model uses ops that are not supported: ", join(types, ", "));
}

/// Every open size gets a symbol of its own, even where the file gives two one name: exporters name sizes alike that
/// differ, and nothing holds a caller to it. Where an op needs two sizes to agree, binding checks that.
ir::Value add_input(ir::Graph& graph, const ValueInfoProto& input) {
  const std::string name = quote(input.name);
  return blaming("input " + name, [&] {
    require<UnsupportedError>(input.element_type != 0, "only tensors are supported, no sequences, maps or optionals");
    if (!input.shape) fail<UnsupportedError>("the file must give its rank");
    ir::Dims shape;
    for (const int64_t size : *input.shape) {
      shape.push_back(size >= 0 ? size : ir::Size::symbol(text(name.substr(1, name.size() - 2), ".", shape.size())));
    }
    return graph.add_input(input.name, {to_dtype(input.element_type), std::move(shape)});
  });
}

}  // namespace

ir::Graph import_model(const ModelProto& model, const std::filesystem::path& path) {
  require_supported_ops(model);
  require<ModelError>(!model.graph.outputs.empty(), "the graph has no outputs");
  ir::Graph graph;
  Source source{model, path};
  ir::Scope scope(graph);
  Frame frame(source, scope);
  std::vector<ir::Value> inputs;
  for (const ValueInfoProto* input : open_inputs(model.graph)) inputs.push_back(add_input(graph, *input));
  const std::vector<ir::Value> outputs = frame.run(model.graph, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) graph.add_output(model.graph.outputs[i].name, outputs[i]);
  graph.remove_unused();
  return graph;
}

}  // namespace sampan::formats::onnx
