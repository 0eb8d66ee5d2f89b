// Building branches and loops.
#include <algorithm>

#include "ops/cast.h"
#include "ops/control_flow.h"
#include "ops/reshape.h"
#include "ops/select.h"

namespace sampan::ir {
namespace {

/// Each attempt at a loop's body builds the loops inside it afresh, so without limits nesting takes exponential time.
constexpr size_t max_discarded_nodes = 1 << 19;
constexpr int max_attempts = 64;

bool is_single(Value value) { return value.type().count() == 1; }
bool is_stand_in(Value value) { return is_single(value) && value.is_constant(); }
bool are_alike(const Type& a, const Type& b) { return a.dtype == b.dtype && a.rank() == b.rank(); }
bool can_adapt(Value value, const Type& to) {
  return value.dtype() == to.dtype ? is_single(value) : is_stand_in(value);
}
Value adapted(Value value, const Type& to) { return cast(reshape(value, Shape(to.rank(), 1)), to.dtype); }

/// What holds for a value of either type.
Type joined(const Type& a, const Type& b) {
  Type type(a.dtype, a.shape);
  for (size_t axis = 0; axis < type.rank(); ++axis) {
    if (a.shape[axis] != b.shape[axis]) type.shape[axis] = Size::symbol();
  }
  return type;
}

void reconcile(Value& a, Value& b) {
  if (are_alike(a.type(), b.type())) return;
  const bool a_yields = can_adapt(a, b.type()) && (is_stand_in(a) || !can_adapt(b, a.type()) || !is_stand_in(b));
  require<UnsupportedError>(a_yields || can_adapt(b, a.type()), "one branch gives ", a.type(), " and the other ",
                            b.type(), ", which differ in dtype or rank");
  if (a_yields) {
    a = adapted(a, b.type());
  } else {
    b = adapted(b, a.type());
  }
}

Values localized(Scope& scope, Values values) {
  for (Value& value : values) value = scope.local(value);
  return values;
}

Region closed(Graph graph, const Values& outputs) {
  for (const Value output : outputs) graph.add_output(text(graph.outputs().size()), output);
  graph.remove_unused();
  return std::make_shared<const Graph>(std::move(graph));
}

}  // namespace

Scope::Scope(Graph& graph, Scope& outer) : graph_(graph), outer_(&outer), depth_(outer.depth_ + 1) {
  require<UnsupportedError>(depth_ <= max_depth, "branches and loops are nested more than ", max_depth, " deep");
}

Value Scope::add_input(const Type& type) { return graph_.add_input(text(graph_.inputs().size()), type); }

Value Scope::local(Value value) {
  require(static_cast<bool>(value), "a value is missing");
  if (&value.graph() == &graph_) return value;
  require(outer_ != nullptr, "a value is used outside the block that defines it");
  if (!value.is_constant()) value = outer_->local(value);
  Value& twin = twins_[value];
  if (twin) return twin;
  if (value.is_constant()) return twin = graph_.copy(value.node(), {})[0];
  captures_.push_back(value);
  return twin = add_input(value.type());
}

void Scope::discard(const Graph& attempt) {
  if (outer_ != nullptr) return outer_->discard(attempt);
  discarded_nodes_ += attempt.nodes().size() + 1;
  require<UnsupportedError>(discarded_nodes_ <= max_discarded_nodes, "too many nested loops change their shapes");
}

Values Scope::branch(Value condition, const Branch& if_true, const Branch& if_false) {
  condition = local(condition);
  require_condition(condition.type());
  if (condition.is_constant()) return localized(*this, (holds(condition.tensor()) ? if_true : if_false)(*this));

  Graph first_graph;
  Graph second_graph;
  Scope first(first_graph, *this);
  Scope second(second_graph, *this);
  Values a = localized(first, if_true(first));
  localized(second, first.captures_);
  Values b = localized(second, if_false(second));
  localized(first, second.captures_);
  require(a.size() == b.size(), "one branch gives ", a.size(), " results and the other ", b.size());

  // A small result that neither branch computes is picked by a Select, which does not cut the graph.
  const auto outside = [&](Value inner) {
    const Values& inputs = inner.graph().inputs();
    return inner.is_constant() ? graph_.copy(inner.node(), {})[0]
                               : first.captures_[std::ranges::find(inputs, inner) - inputs.begin()];
  };
  Values results(a.size());
  If op;
  for (size_t i = 0; i < a.size(); ++i) {
    reconcile(a[i], b[i]);
    const Type& type = op.results.emplace_back(joined(a[i].type(), b[i].type()));
    if (a[i].node().is_leaf() && b[i].node().is_leaf() && type.is_static() &&
        type.count().number() <= max_known_elements) {
      results[i] = select(as_scalar(condition), outside(a[i]), outside(b[i]));
    }
  }
  op.regions = {closed(std::move(first_graph), a), closed(std::move(second_graph), b)};
  Values operands = first.captures_;
  operands.insert(operands.begin(), condition);
  const Values computed = graph_.add(std::move(op), std::move(operands));
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i]) results[i] = computed[i];
  }
  return results;
}

Values Scope::loop(Value condition, Values initial, const Body& body) {
  condition = local(condition);
  require_condition(condition.type());
  initial = localized(*this, std::move(initial));
  std::vector<Type> types;
  for (const Value value : initial) types.emplace_back(value.dtype(), value.shape());
  std::vector<std::vector<bool>> varies(types.size());

  for (int attempt = 0; attempt < max_attempts; ++attempt) {
    Graph graph;
    Scope inner(graph, *this);
    Values carried;
    for (const Type& type : types) carried.push_back(inner.add_input(type));
    const Values next = localized(inner, body(inner, carried));
    require(next.size() == carried.size() + 1, "the body must give a condition and ", carried.size(),
            " values, but gives ", next.size(), " in all");
    require_condition(next[0].type());

    bool is_settled = true;
    for (size_t i = 0; i < types.size(); ++i) {
      const Type& given = next[i + 1].type();
      if (!are_alike(types[i], given)) {
        require<UnsupportedError>(can_adapt(initial[i], given), "a value enters the loop as ", types[i],
                                  " and leaves it as ", given, ", which differ in dtype or rank");
        initial[i] = adapted(initial[i], given);
        types[i] = {given.dtype, initial[i].shape()};
        varies[i].clear();
        is_settled = false;
      }
      varies[i].resize(given.rank());
      for (size_t axis = 0; axis < given.rank(); ++axis) {
        if (varies[i][axis] || types[i].shape[axis] == given.shape[axis]) continue;
        types[i].shape[axis] = Size::symbol();
        varies[i][axis] = true;
        is_settled = false;
      }
    }
    if (is_settled) {
      initial.insert(initial.begin(), condition);
      initial.insert(initial.end(), inner.captures_.begin(), inner.captures_.end());
      return graph_.add(While{closed(std::move(graph), next)}, std::move(initial));
    }
    discard(graph);
  }
  fail<UnsupportedError>("the shapes of the values that the loop carries do not settle");
}

}  // namespace sampan::ir
