#include "passes/regions.h"

#include <algorithm>
#include <unordered_set>

#include "graph/insertion.h"
#include "ops/control_flow.h"
#include "ops/expand.h"
#include "ops/random.h"
#include "ops/reshape.h"
#include "ops/transpose.h"

namespace sampan::ir {
namespace {

using Marks = std::vector<bool>;
using NodeSet = std::unordered_set<const Node*>;

/// A round finds what the round before left unused in the regions further in.
constexpr int max_pruning_rounds = 8;

std::vector<Node*> nodes_with_regions(const Graph& graph) {
  std::vector<Node*> nodes;
  for (const Node& node : graph.nodes()) {
    if (!regions(node.op()).empty()) nodes.push_back(&node.result().node());
  }
  return nodes;
}

/// Puts what `build` adds in the place of a node. It returns none for each result that nothing reads.
void replace_node(Graph& graph, Node& node, const std::function<Values()>& build) {
  const Insertion insertion(graph, node);
  const Values results = build();
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i]) graph.replace(node.result(i), results[i]);
  }
}

template <class T>
std::vector<T> marked(const std::vector<T>& items, const Marks& marks) {
  std::vector<T> kept;
  for (size_t i = 0; i < items.size(); ++i) {
    if (marks[i]) kept.push_back(items[i]);
  }
  return kept;
}

/// Adds what `value` is computed from to `needed`, and returns the nodes that are new to it.
std::vector<const Node*> add_sources(Value value, NodeSet& needed) {
  std::vector<const Node*> added;
  if (needed.insert(&value.node()).second) added.push_back(&value.node());
  for (size_t i = 0; i < added.size(); ++i) {
    for (const Value operand : added[i]->operands()) {
      if (needed.insert(&operand.node()).second) added.push_back(&operand.node());
    }
  }
  return added;
}

/// The region with only the marked inputs and outputs, and the nodes that they need.
Region restricted(const Graph& region, const Marks& inputs, const Marks& outputs, const NodeSet& needed) {
  Graph graph;
  ValueMap<Value> twins;
  for (const Value input : marked(region.inputs(), inputs)) {
    twins[input] = graph.add_input(text(twins.size()), input.type());
  }
  for (const Node& node : region.nodes()) {
    if (needed.contains(&node) && node.op().as<Input>() == nullptr) graph.copy_with_twins(node, twins);
  }
  for (const Graph::Output& output : marked(region.outputs(), outputs)) {
    graph.add_output(text(graph.outputs().size()), twins.at(output.value));
  }
  return std::make_shared<const Graph>(std::move(graph));
}

/// Marks the further results that a loop must carry for the sake of those that are marked.
Op pruned(const While& loop, Marks& results, Marks& inputs) {
  const Graph& body = *loop.body;
  NodeSet needed;
  Values pending{body.outputs()[0].value};
  for (const Value input : marked(Values(body.inputs().begin(), body.inputs().begin() + std::ssize(results)), results))
    pending.push_back(input);
  std::unordered_map<const Node*, size_t> positions;
  for (const Value input : body.inputs()) positions.emplace(&input.node(), positions.size());
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    for (const Node* node : add_sources(value, needed)) {
      const auto input = positions.find(node);
      if (input == positions.end()) continue;
      inputs[input->second] = true;
      if (input->second >= results.size()) continue;
      results[input->second] = true;
      pending.push_back(body.outputs()[input->second + 1].value);
    }
  }
  Marks outputs = results;
  outputs.insert(outputs.begin(), true);
  return While{restricted(body, inputs, outputs, needed)};
}

Op pruned(const If& branch, const Marks& results, Marks& inputs) {
  NodeSet needed;
  for (const Region& region : branch.regions) {
    for (const Graph::Output& output : marked(region->outputs(), results)) add_sources(output.value, needed);
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = inputs[i] || needed.contains(&region->inputs()[i].node());
  }
  If op{{}, marked(branch.results, results)};
  for (const Region& region : branch.regions) op.regions.push_back(restricted(*region, inputs, results, needed));
  return op;
}

/// Adds the nodes that it removes to `removed`.
bool prune(Graph& graph, Node& node, NodeSet& removed) {
  Marks results;
  for (const Value result : node.results()) results.push_back(result.is_output() || !result.readers().empty());
  Marks operands(node.operands().size() - 1);
  const auto* loop = node.op().as<While>();
  const Op op = loop != nullptr ? pruned(*loop, results, operands) : pruned(*node.op().as<If>(), results, operands);
  operands.insert(operands.begin(), true);
  if (std::ranges::count(results, false) + std::ranges::count(operands, false) == 0) return false;
  replace_node(graph, node, [&] {
    const Values kept = graph.add(op, marked(node.operands(), operands));
    Values all;
    auto next = kept.begin();
    for (const bool is_kept : results) all.push_back(is_kept ? *next++ : Value());
    return all;
  });
  graph.remove_if_unused(node, [&](const Node& each) { removed.insert(&each); });
  return true;
}

bool prune_once(Graph& graph) {
  graph.remove_unused();
  bool changed = false;
  const std::vector<Node*> nodes = nodes_with_regions(graph);
  NodeSet removed;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (!removed.contains(*node)) changed = prune(graph, **node, removed) || changed;
  }
  edit_regions(graph, [&](Graph& region) { changed = prune_once(region) || changed; });
  return changed;
}

/// Views and shape arithmetic cost nothing where they are, but would be written to memory ahead of the loop.
bool is_worth_hoisting(const Node& node) {
  const Op& op = node.op();
  return !node.is_leaf() && op.as<Expand>() == nullptr && op.as<Reshape>() == nullptr &&
         op.as<Transpose>() == nullptr && !node.result().type().elements;
}

bool draws_random_numbers(const Node& node) {
  const auto draws = [](const Region& region) { return std::ranges::any_of(region->nodes(), draws_random_numbers); };
  return node.op().as<Random>() != nullptr || std::ranges::any_of(regions(node.op()), draws);
}

/// The nodes of a body that depend on no carried value, nor on chance, in running order.
std::vector<const Node*> invariant_nodes(const Graph& body, size_t carried_count) {
  NodeSet varying;
  for (size_t i = 0; i < carried_count; ++i) varying.insert(&body.inputs()[i].node());
  std::vector<const Node*> invariant;
  for (const Node& node : body.nodes()) {
    if (draws_random_numbers(node) ||
        std::ranges::any_of(node.operands(), [&](Value operand) { return varying.contains(&operand.node()); })) {
      varying.insert(&node);
    } else if (node.op().as<Input>() == nullptr) {
      invariant.push_back(&node);
    }
  }
  return invariant;
}

/// Adds the invariant nodes of a loop to `scope`, and then the loop, which captures their results.
Values add_hoisted(Scope& scope, const Node& node) {
  const While& loop = *node.op().as<While>();
  Graph body = loop.body->clone();
  Values operands;
  for (const Value operand : node.operands()) operands.push_back(scope.local(operand));
  ValueMap<Value> outside;
  for (size_t i = loop.carried_count(); i < body.inputs().size(); ++i) outside[body.inputs()[i]] = operands[i + 1];
  Values hoisted;
  for (const Node* invariant : invariant_nodes(body, loop.carried_count())) {
    Values sources;
    for (const Value operand : invariant->operands()) sources.push_back(outside.at(operand));
    for (const Value twin : scope.graph().copy(*invariant, std::move(sources))) {
      outside[invariant->result(twin.index())] = twin;
      if (is_worth_hoisting(*invariant)) hoisted.push_back(invariant->result(twin.index()));
    }
  }

  for (const Value value : hoisted) {
    body.replace(value, body.add_input(text(body.inputs().size()), value.type()));
    operands.push_back(outside.at(value));
  }
  body.remove_unused();
  const Insertion insertion(scope.graph(), node.origin());
  return scope.graph().add(While{std::make_shared<const Graph>(std::move(body))}, std::move(operands));
}

}  // namespace

void edit_regions(Graph& graph, const std::function<void(Graph&)>& edit) {
  const std::vector<Node*> nodes = nodes_with_regions(graph);
  for (Node* node : nodes) {
    std::vector<Region> edited;
    for (const Region& region : regions(node->op())) {
      Graph copy = region->clone();
      edit(copy);
      edited.push_back(std::make_shared<const Graph>(std::move(copy)));
    }
    const auto* branch = node->op().as<If>();
    const Op op = branch != nullptr ? Op(If{edited, branch->results}) : Op(While{edited[0]});
    replace_node(graph, *node, [&] { return graph.add(op, node->operands()); });
  }
  if (!nodes.empty()) graph.remove_unused();
}

void prune_regions(Graph& graph) {
  for (int round = 0; round < max_pruning_rounds; ++round) {
    if (!prune_once(graph)) break;
  }
}

void hoist_invariants(Graph& graph) {
  edit_regions(graph, hoist_invariants);
  for (Node* node : nodes_with_regions(graph)) {
    const auto* loop = node->op().as<While>();
    const auto pays = [](const Node* invariant) { return is_worth_hoisting(*invariant); };
    if (loop == nullptr || std::ranges::none_of(invariant_nodes(*loop->body, loop->carried_count()), pays)) continue;
    replace_node(graph, *node, [&] {
      const auto carried = node->operands().begin() + 1;
      return Scope(graph).branch(
          node->operand(0), [&](Scope& scope) { return add_hoisted(scope, *node); },
          [&](Scope&) { return Values(carried, carried + std::ssize(node->results())); });
    });
  }
  graph.remove_unused();
}

}  // namespace sampan::ir
