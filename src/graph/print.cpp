#include "base/elements.h"
#include "graph/graph.h"

namespace sampan::ir {
namespace {

constexpr int64_t max_printed_elements = 8;

class Printer {
 public:
  std::string print(const Graph& graph) {
    for (const Node& node : graph.nodes()) {
      if (node.op().as<Constant>() == nullptr) print(node);
    }
    for (const Graph::Output& output : graph.outputs())
      out_ += text("output ", quote(output.name), " = ", name(output.value), "\n");
    return out_;
  }

 private:
  /// Constants are written where they are used.
  std::string name(Value value) {
    if (!value.is_constant()) return text("%", numbers_.emplace(value, numbers_.size()).first->second);
    const std::optional<Tensor>& known = value.type().value;
    if (!known || known->size() > max_printed_elements) return to_string(value.type());
    const std::string listed =
        is_float(known->dtype()) ? join(elements<double>(*known), ",") : join(elements<int64_t>(*known), ",");
    return text(value.type(), "{", listed, "}");
  }

  void print(const Node& node) {
    std::vector<std::string> arguments;
    for (const Value operand : node.operands()) arguments.push_back(name(operand));
    for (const Attribute& attribute : node.op().attributes())
      arguments.push_back(text(attribute.name, "=", attribute.printed()));
    std::vector<std::string> results;
    for (const Value result : node.results()) results.push_back(text(name(result), ": ", result.type()));
    out_ += text(join(results, ", "), " = ", node.op().name(), "(", join(arguments, ", "), ")");
    out_ += node.origin() ? text("  # ", *node.origin(), "\n") : "\n";
  }

  ValueMap<size_t> numbers_;
  std::string out_;
};

}  // namespace

std::string to_string(const Graph& graph) { return Printer().print(graph); }

}  // namespace sampan::ir
