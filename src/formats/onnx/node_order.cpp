#include "formats/onnx/node_order.h"

#include <unordered_map>
#include <unordered_set>

#include "base/check.h"

namespace sampan::formats::onnx {
namespace {

void add_outer_names(const GraphProto& graph, std::vector<std::string_view>& names) {
  std::unordered_set<std::string_view> own;
  for (const ValueInfoProto& input : graph.inputs) own.insert(input.name);
  for (const TensorProto& initializer : graph.initializers) own.insert(initializer.name);
  const auto read = [&](std::string_view name) {
    if (own.insert(name).second) names.push_back(name);
  };
  for (const NodeProto& node : graph.nodes) {
    std::ranges::for_each(names_read_by(node), read);
    own.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const ValueInfoProto& output : graph.outputs) read(output.name);
}

/// For each node, the positions of those that write what it reads. One more entry stands for the graph's outputs.
std::vector<std::vector<size_t>> find_sources(const GraphProto& graph) {
  std::unordered_map<std::string_view, size_t> writers;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& name : graph.nodes[i].outputs) {
      if (!name.empty() && !writers.emplace(name, i).second) fail<ModelError>(quote(name), " is written twice");
    }
  }
  std::vector<std::vector<size_t>> sources(graph.nodes.size() + 1);
  const auto read = [&](size_t reader, std::string_view name) {
    if (const auto writer = writers.find(name); writer != writers.end()) sources[reader].push_back(writer->second);
  };
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string_view name : names_read_by(graph.nodes[i])) read(i, name);
  }
  for (const ValueInfoProto& output : graph.outputs) read(graph.nodes.size(), output.name);
  return sources;
}

/// Appends `root` to `order`, after its sources, but no node that is `seen`. A cycle is cut anywhere, so that its first
/// node is then found to read what nothing has written.
void append_in_order(size_t root, const std::vector<std::vector<size_t>>& sources, std::vector<bool>& seen,
                     std::vector<size_t>& order) {
  std::vector<std::pair<size_t, size_t>> path;  // nodes, and how many of their sources are done
  const auto enter = [&](size_t node) {
    if (!seen[node]) path.emplace_back(node, 0);
    seen[node] = true;
  };
  for (enter(root); !path.empty();) {
    auto& [node, done] = path.back();
    if (done < sources[node].size()) {
      enter(sources[node][done++]);
    } else {
      order.push_back(node);
      path.pop_back();
    }
  }
}

void order_nodes(GraphProto& graph) {
  for (NodeProto& node : graph.nodes) {
    for (AttributeProto& attribute : node.attributes) {
      if (attribute.graph) order_nodes(*attribute.graph);
    }
  }
  const std::vector<std::vector<size_t>> sources = find_sources(graph);
  std::vector<bool> is_needed(sources.size());
  std::vector<size_t> order;
  append_in_order(graph.nodes.size(), sources, is_needed, order);
  order.clear();
  std::vector<bool> is_placed(sources.size());
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    if (is_needed[i]) append_in_order(i, sources, is_placed, order);
  }
  std::vector<NodeProto> nodes;
  nodes.reserve(order.size());
  for (const size_t i : order) nodes.push_back(std::move(graph.nodes[i]));
  graph.nodes = std::move(nodes);
}

}  // namespace

void order_nodes(ModelProto& model) {
  order_nodes(model.graph);
  for (auto& [type, function] : model.functions) order_nodes(function.body);
}

std::vector<std::string_view> names_read_by(const NodeProto& node) {
  std::vector<std::string_view> names(node.inputs.begin(), node.inputs.end());
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.graph) add_outer_names(*attribute.graph, names);
  }
  return names;
}

}  // namespace sampan::formats::onnx
