// Patterns that read like the formulas they match, and the one matcher.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "graph/graph.h"
#include "ops/functions.h"

namespace sampan::ir {

/// A tree of conditions on values. A Pattern that appears twice in a tree must match the same value both times, and a
/// Match is indexed by it. Sums and products match in any order and grouping, other commutative functions in any order.
class Pattern {
 public:
  using Condition = std::function<bool(Value)>;

  /// Matches a value without looking at how it is made.
  static Pattern leaf(Condition condition) { return Pattern({std::move(condition), {}, false, std::nullopt}); }
  /// Matches the result of a node that the rule replaces. `operands` match its first operands.
  static Pattern node(Condition condition, std::vector<Pattern> operands) {
    return Pattern({std::move(condition), std::move(operands), true, std::nullopt});
  }
  static Pattern binary(BinaryFunction function, Pattern x, Pattern y);

  /// A new pattern that also demands `condition`.
  Pattern where(Condition condition) const;

 private:
  friend class Match;

  struct Definition {
    Condition accepts;
    std::vector<Pattern> operands;
    bool is_node;
    std::optional<BinaryFunction> function;
  };

  explicit Pattern(Definition definition) : self_(std::make_shared<const Definition>(std::move(definition))) {}

  std::shared_ptr<const Definition> self_;
};

class Match {
 public:
  /// Matches `pattern` at `root`. Fails if anything outside the match reads one of its intermediate results, or if one
  /// is an output, so that no rule has to check this.
  static std::optional<Match> find(const Pattern& pattern, Value root);

  Value root() const { return nodes_.front()->result(); }
  Value operator[](const Pattern& pattern) const;
  /// The op that produces the value matched by `pattern`.
  template <class T>
  const T& op(const Pattern& pattern) const {
    return *(*this)[pattern].template producer<T>();
  }
  /// The nodes that were matched, the root first.
  const std::vector<const Node*>& nodes() const { return nodes_; }

 private:
  using Definition = Pattern::Definition;
  struct Goal {
    const Definition* pattern;
    Value value;
  };

  bool solve(std::vector<Goal> goals);
  bool solve_terms(const std::vector<Goal>& goals, BinaryFunction function, std::vector<const Definition*>& patterns,
                   const std::vector<Value>& terms, size_t first_open);
  bool is_self_contained() const;

  std::vector<Goal> bound_;
  std::vector<const Node*> nodes_;
};

namespace patterns {

Pattern any();
Pattern constant();
/// A constant with one element.
Pattern scalar();
/// The same, equal to `number` as closely as a float32 file can write it.
Pattern scalar(double number);
Pattern unary(UnaryFunction function, Pattern x);

template <class T>
Pattern op(std::vector<Pattern> operands = {}) {
  return Pattern::node([](Value value) { return value.producer<T>() != nullptr; }, std::move(operands));
}

}  // namespace patterns

inline Pattern operator+(Pattern x, Pattern y) {
  return Pattern::binary(BinaryFunction::add, std::move(x), std::move(y));
}
inline Pattern operator-(Pattern x, Pattern y) {
  return Pattern::binary(BinaryFunction::subtract, std::move(x), std::move(y));
}
inline Pattern operator*(Pattern x, Pattern y) {
  return Pattern::binary(BinaryFunction::multiply, std::move(x), std::move(y));
}
inline Pattern operator/(Pattern x, Pattern y) {
  return Pattern::binary(BinaryFunction::divide, std::move(x), std::move(y));
}
inline Pattern operator+(Pattern x, double y) { return std::move(x) + patterns::scalar(y); }
inline Pattern operator*(Pattern x, double y) { return std::move(x) * patterns::scalar(y); }
inline Pattern operator/(Pattern x, double y) { return std::move(x) / patterns::scalar(y); }

}  // namespace sampan::ir
