// If, Loop and Scan.

#include "ops/control_flow.h"

#include "formats/onnx/call.h"
#include "formats/onnx/ops/helpers.h"
#include "graph/insertion.h"
#include "ops/array.h"
#include "ops/slice.h"

namespace sampan::formats::onnx {
namespace {

using namespace ir;

/// Whether a branch is one node of this type, beside constants.
bool is_just(const GraphProto& branch, std::string_view type) {
  const int64_t constants = std::ranges::count(branch.nodes, "Constant", &NodeProto::type);
  return branch.outputs.size() == 1 && std::ssize(branch.nodes) == constants + 1 && branch.nodes.back().type == type;
}

Results lower_if(const Call& op) {
  // PyTorch writes `squeeze(axis)` so if it does not know the size. A rank is fixed at loading, so the size must be 1.
  if (!op.x().is_constant() && is_just(op.subgraph("then_branch"), "Squeeze") &&
      is_just(op.subgraph("else_branch"), "Identity")) {
    const Value squeezed = op.frame().run_inner(op.frame().scope(), op.subgraph("then_branch"), {})[0];
    const Insertion insertion(op.graph(), squeezed.node().origin());
    if (squeezed.type().count() != 1)
      return emit(Guard{"the axis that the model squeezes must have size 1"}, {op.x(), squeezed});
  }
  const auto branch = [&](std::string_view name) {
    return [&op, name](Scope& scope) { return op.frame().run_inner(scope, op.subgraph(name), {}); };
  };
  return op.frame().scope().branch(op.x(), branch("then_branch"), branch("else_branch"));
}

Value truth(Graph& graph) { return scalar(graph, DType::boolean, 1); }

/// One iteration: from its number and the state to whether to go on, the next state, and the items to collect.
using Iteration = std::function<Values(Scope&, Value iteration, const Values& state)>;

/// Runs at most `limit` steps, if that is given. Returns the last state, then each kind of item stacked along its axis.
Values iterate(const Call& op, Value limit, Value starts, const Values& state, const Shape& stack_axes,
               const Iteration& step) {
  const auto goes_on = [&](Scope& scope, Value wish, Value iteration) {
    return limit ? binary(BinaryFunction::logical_and, wish, less(iteration, scope.local(limit))) : wish;
  };
  const Value zero = scalar(op.graph(), DType::int64, 0);
  Values initial{zero};
  initial.insert(initial.end(), state.begin(), state.end());
  const auto first_array = std::ssize(initial);
  initial.resize(initial.size() + stack_axes.size(), empty_array(op.graph()));

  std::vector<Type> items(stack_axes.size());
  Scope& outer = op.frame().scope();
  Values results = outer.loop(goes_on(outer, starts, zero), initial, [&](Scope& scope, const Values& carried) {
    const Value iteration = carried[0];
    Values next = step(scope, iteration, {carried.begin() + 1, carried.begin() + first_array});
    for (size_t i = 0; i < items.size(); ++i) {
      Value& item = next[first_array + i];
      items[i] = {item.dtype(), item.shape()};
      item = array_write(carried[first_array + i], iteration, item);
    }
    next.insert(next.begin() + 1, iteration + 1);
    next[0] = goes_on(scope, next[0], next[1]);
    return next;
  });
  for (size_t i = 0; i < items.size(); ++i) {
    results[first_array + i] = array_stack(results[first_array + i], items[i], stack_axes[i]);
  }
  return {results.begin() + 1, results.end()};
}

size_t collected_count(const GraphProto& body, size_t other_outputs) {
  require(body.outputs.size() >= other_outputs, "the body needs ", other_outputs, " outputs, but has ",
          body.outputs.size());
  return body.outputs.size() - other_outputs;
}

/// Some exporters give the iteration number and the condition the shape [1].
Value as_declared(Value number, const ValueInfoProto& input) {
  return input.shape && input.shape->size() == 1 ? unsqueeze(number, 0) : number;
}

Results lower_loop(const Call& op) {
  const GraphProto& body = op.subgraph("body");
  const Values state = op.rest();
  const Value condition = op.optional_input("cond");
  require(condition || op.has("M"), "has neither a trip count nor a condition, and would never end");
  require(body.inputs.size() >= 2, "the body must take the iteration number and the condition");
  const auto step = [&](Scope& scope, Value iteration, Values inputs) {
    inputs.insert(inputs.begin(),
                  {as_declared(iteration, body.inputs[0]), as_declared(truth(scope.graph()), body.inputs[1])});
    Values next = op.frame().run_inner(scope, body, inputs);
    next[0] = condition ? as_scalar(next[0]) : truth(scope.graph());
    return next;
  };
  return iterate(op, op.has("M") ? as_scalar(op.list("M")) : Value(),
                 condition ? as_scalar(condition) : truth(op.graph()), state,
                 Shape(collected_count(body, state.size() + 1), 0), step);
}

Value reversed_if(int64_t direction, Value x, int64_t axis) {
  require<UnsupportedError>(direction == 0 || direction == 1, "a direction must be 0 or 1, not ", direction);
  return direction == 0 ? x : slice(x, normalize_axis(axis, x.rank()), -1, -Slice::beyond, -1);
}

Results lower_scan(const Call& op) {
  require<UnsupportedError>(op.opset() >= 9, "the form of opset 8 is not supported");
  const GraphProto& body = op.subgraph("body");
  Values state = op.rest();
  const int64_t count = op.integer("num_scan_inputs");
  require(count > 0 && count <= std::ssize(state), "cannot scan ", count, " of ", state.size(), " inputs");
  Values scanned(state.end() - count, state.end());
  state.resize(state.size() - count);

  const Shape axes = op.integers("scan_input_axes", count, 0);
  const Shape directions = op.integers("scan_input_directions", count, 0);
  Value length = length_of(scanned[0], axes[0]);
  for (int64_t i = 0; i < count; ++i) {
    scanned[i] = reversed_if(directions[i], scanned[i], axes[i]);
    length = maximum(length, length_of(scanned[i], axes[i]));  // so that a shorter input is an error
  }
  const auto step = [&](Scope& scope, Value iteration, Values inputs) {
    for (int64_t i = 0; i < count; ++i) inputs.push_back(gather(scope.local(scanned[i]), iteration, axes[i]));
    Values next = op.frame().run_inner(scope, body, inputs);
    next.insert(next.begin(), truth(scope.graph()));
    return next;
  };
  const Shape stack_axes = op.integers("scan_output_axes", collected_count(body, state.size()), 0);
  const Shape stack_directions = op.integers("scan_output_directions", stack_axes.size(), 0);
  Values results = iterate(op, length, truth(op.graph()), state, stack_axes, step);
  for (size_t i = 0; i < stack_axes.size(); ++i) {
    results[state.size() + i] = reversed_if(stack_directions[i], results[state.size() + i], stack_axes[i]);
  }
  return results;
}

}  // namespace

OpMappings control_flow_ops() {
  return {
      {"If", "cond : then_branch else_branch", lower_if},
      {"Loop", "M cond ... : body", lower_loop},
      {"Scan",
       "... : body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions",
       lower_scan},
  };
}

}  // namespace sampan::formats::onnx
