#include "passes/pattern.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/binary.h"
#include "ops/unary.h"

namespace sampan::ir {
namespace {

bool computes(Value value, BinaryFunction function) {
  const auto* op = value.producer<Binary>();
  return op != nullptr && op->function == function;
}

bool is_associative(BinaryFunction function) {
  return function == BinaryFunction::add || function == BinaryFunction::multiply;
}

}  // namespace

Pattern Pattern::binary(BinaryFunction function, Pattern x, Pattern y) {
  std::vector<Pattern> terms;
  for (Pattern& side : std::array{std::move(x), std::move(y)}) {
    if (is_associative(function) && side.self_->function == function) {
      terms.insert(terms.end(), side.self_->operands.begin(), side.self_->operands.end());
    } else {
      terms.push_back(std::move(side));
    }
  }
  return Pattern({[function](Value value) { return computes(value, function); }, std::move(terms), true, function});
}

Pattern Pattern::where(Condition condition) const {
  Definition narrower = *self_;
  narrower.accepts = [first = self_->accepts, second = std::move(condition)](Value value) {
    return first(value) && second(value);
  };
  return Pattern(std::move(narrower));
}

std::optional<Match> Match::find(const Pattern& pattern, Value root) {
  Match match;
  if (pattern.self_->accepts(root) && match.solve({{pattern.self_.get(), root}})) return match;
  return std::nullopt;
}

Value Match::operator[](const Pattern& pattern) const {
  const auto found = std::ranges::find(bound_, pattern.self_.get(), &Goal::pattern);
  if (found == bound_.end()) throw std::logic_error("a rule asks for a pattern that is not part of its match");
  return found->value;
}

/// A backtracking search: it leaves the bindings as it found them unless all goals are met.
bool Match::solve(std::vector<Goal> goals) {
  if (goals.empty()) return is_self_contained();
  const Goal goal = goals.back();
  goals.pop_back();
  if (const auto earlier = std::ranges::find(bound_, goal.pattern, &Goal::pattern); earlier != bound_.end()) {
    return earlier->value == goal.value && solve(std::move(goals));
  }
  const Definition& pattern = *goal.pattern;
  const Node& node = goal.value.node();
  if (!pattern.accepts(goal.value) || (pattern.is_node && node.result_count() != 1)) return false;

  bound_.push_back(goal);
  if (pattern.is_node) nodes_.push_back(&node);
  bool solved = false;
  if (pattern.function && Binary{*pattern.function}.is_commutative()) {
    std::vector<const Definition*> terms;
    for (const Pattern& term : pattern.operands) terms.push_back(term.self_.get());
    solved = solve_terms(goals, *pattern.function, terms, node.operands(), 0);
  } else if (pattern.operands.size() <= node.operands().size()) {
    for (size_t i = 0; i < pattern.operands.size(); ++i)
      goals.push_back({pattern.operands[i].self_.get(), node.operand(i)});
    solved = solve(std::move(goals));
  }
  if (solved) return true;
  bound_.pop_back();
  if (pattern.is_node) nodes_.pop_back();
  return false;
}

/// Opens nested sums or products until there are as many terms as patterns, then tries each pairing.
bool Match::solve_terms(const std::vector<Goal>& goals, BinaryFunction function,
                        std::vector<const Definition*>& patterns, const std::vector<Value>& terms, size_t first_open) {
  if (terms.size() == patterns.size()) {
    std::vector<size_t> pairing(terms.size());
    std::iota(pairing.begin(), pairing.end(), 0);
    do {
      std::vector<Goal> all = goals;
      for (size_t i = 0; i < terms.size(); ++i) all.push_back({patterns[i], terms[pairing[i]]});
      if (solve(std::move(all))) return true;
    } while (std::next_permutation(pairing.begin(), pairing.end()));
    return false;
  }
  for (size_t i = first_open; i < terms.size(); ++i) {
    if (!computes(terms[i], function)) continue;
    const Node& nested = terms[i].node();
    std::vector<Value> opened = terms;
    opened[i] = nested.operand(0);
    opened.push_back(nested.operand(1));
    nodes_.push_back(&nested);
    if (solve_terms(goals, function, patterns, opened, i)) return true;
    nodes_.pop_back();
  }
  return false;
}

bool Match::is_self_contained() const {
  const auto is_inside = [&](const Node* node) { return std::ranges::find(nodes_, node) != nodes_.end(); };
  const auto is_private = [&](const Node* node) {
    return !node->result().is_output() && std::ranges::all_of(node->result().readers(), is_inside);
  };
  // An intermediate that a leaf matched as well would be needed by the replacement.
  const auto is_kept = [&](const Goal& goal) { return !goal.pattern->is_node && is_inside(&goal.value.node()); };
  return std::all_of(nodes_.begin() + 1, nodes_.end(), is_private) && std::ranges::none_of(bound_, is_kept);
}

namespace patterns {

Pattern any() {
  return Pattern::leaf([](Value) { return true; });
}

Pattern constant() { return Pattern::leaf(&Value::is_constant); }

Pattern scalar() {
  return Pattern::leaf([](Value value) { return scalar_value(value).has_value(); });
}

Pattern scalar(double number) {
  return Pattern::leaf([number](Value value) {
    const double slack = value.dtype() == DType::float32 ? 3e-7 : 1e-15;
    const std::optional<double> found = scalar_value(value);
    return found && (*found == number ||
                     (number != std::trunc(number) && std::abs(*found - number) <= slack * std::abs(number)));
  });
}

Pattern unary(UnaryFunction function, Pattern x) {
  return op<Unary>({std::move(x)}).where([function](Value value) {
    return value.producer<Unary>()->function == function;
  });
}

}  // namespace patterns
}  // namespace sampan::ir
