// The one driver that applies rules to a graph.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "passes/pattern.h"

namespace sampan::ir {

/// Several rules may share a name, and are then disabled together.
struct Rule {
  std::string_view name;
  Pattern pattern;
  /// Builds what replaces the matched value, or returns none to leave it. It must not edit existing nodes.
  std::function<Value(const Match&)> replacement;
};

using Rules = std::vector<Rule>;
/// Says by name whether a rule may be used.
using RuleFilter = std::function<bool(std::string_view name)>;

/// Applies the allowed rules, earlier ones first, until none matches. Returns the number of rewrites. A replacement
/// whose dtype or shape differs from the matched value's, as when a constant broadcasts it, is discarded.
size_t rewrite(Graph& graph, const Rules& rules, const RuleFilter& is_allowed);

}  // namespace sampan::ir
