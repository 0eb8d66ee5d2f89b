#include "sampan/graph.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "bindings.h"

namespace sampan::python {
namespace {

using Slots = std::map<std::string, std::vector<std::variant<Variable, Array, std::int64_t, double>>>;

/// The slots must outlive the result.
OpInputs borrow_operands(const Slots& slots) {
  const auto convert = []<class T>(const T& operand) -> Operand {
    if constexpr (std::is_same_v<T, Array>) {
      return borrow(operand);
    } else {
      return operand;
    }
  };
  OpInputs inputs;
  for (const auto& [slot, operands] : slots) {
    for (const auto& operand : operands) inputs[slot].push_back(std::visit(convert, operand));
  }
  return inputs;
}

Variable add_input(Graph& graph, const std::string& name, const std::string& dtype, const Shape& shape) {
  const std::optional<DType> parsed = parse_dtype(dtype);
  if (!parsed) throw DTypeError("Sampan has no dtype " + dtype);
  return graph.input(name, *parsed, shape);
}

nb::dict by_name(const std::map<std::string, Variable>& variables) {
  nb::dict named;
  for (const auto& [name, variable] : variables) named[to_str(name)] = variable;
  return named;
}

nb::list describe_nodes(const Graph& graph) {
  nb::list list;
  for (const NodeInfo& n : graph.nodes()) {
    list.append(nb::make_tuple(n.op, n.attributes, to_string(n.dtype), n.shape,
                               nb::make_tuple(to_str(n.origin_type), to_str(n.origin_name))));
  }
  return list;
}

}  // namespace

void bind_graph(nb::module_& module) {
  nb::class_<Variable>(module, "Variable")
      .def("dtype", [](const Variable& variable) { return to_string(variable.dtype()); })
      .def("shape", &Variable::shape);

  // The GIL is what keeps two threads out of one graph, so it is only released around graphs that no other can reach.
  nb::class_<Graph>(module, "Graph")
      .def(nb::init<>())
      .def("clone", &Graph::clone)
      .def_static("load", &Graph::load, nb::call_guard<nb::gil_scoped_release>())
      .def_static("load_files", &Graph::load_files, nb::call_guard<nb::gil_scoped_release>())
      .def_static("load_memory",
                  [](const nb::bytes& program, const nb::bytes& parameters) {
                    return Graph::load_memory(contents(program), contents(parameters));
                  })
      .def("input", add_input)
      .def("constant", [](Graph& graph, const Array& array) { return graph.constant(borrow(array)); })
      .def("output", &Graph::output)
      .def("add_paddle_op",
           [](Graph& graph, std::string_view type, const Slots& slots, const OpAttributes& attributes) {
             return graph.add_paddle_op(type, borrow_operands(slots), attributes);
           })
      .def("apply", &Graph::apply)
      .def("inputs", [](const Graph& graph) { return by_name(graph.inputs()); })
      .def("outputs", [](const Graph& graph) { return by_name(graph.outputs()); })
      .def("nodes", describe_nodes)
      .def("op_types", &Graph::op_types)
      .def("text", [](const Graph& graph) { return to_str(graph.text()); })
      .def("compile", [](const Graph& graph, const LoadOptions& options) {
        const Graph copy = graph.clone();
        return without_gil([&] { return copy.compile(options); });
      });

  module.def("add_paddle_op", [](std::string_view type, const Slots& slots, const OpAttributes& attributes) {
    return add_paddle_op(type, borrow_operands(slots), attributes);
  });
  module.def("run_paddle_op", [](std::string_view type, const Slots& slots, const OpAttributes& attributes) {
    const OpInputs inputs = borrow_operands(slots);
    return to_arrays(without_gil([&] { return run_paddle_op(type, inputs, attributes); }));
  });
}

}  // namespace sampan::python
