#include "passes/rewriter.h"

#include <algorithm>

#include "passes/regions.h"

namespace sampan::ir {
namespace {

/// A sweep follows a chain of rewrites downstream, so real graphs settle in a few. The bound stops rules that undo
/// each other.
constexpr int max_sweeps = 32;

bool can_stand_for(Value replacement, Value old) {
  const auto agree = [](const Size& a, const Size& b) { return !differ(a, b) && (a == 1) == (b == 1); };
  return replacement && replacement != old && replacement.dtype() == old.dtype() &&
         std::ranges::equal(replacement.shape(), old.shape(), agree);
}

/// New nodes take the origin of the matched convolution or product, since errors and profiles are about it; else the
/// root's.
const Node& principal(const Match& match) {
  const auto found = std::ranges::find_if(match.nodes(), [](const Node* node) { return node->op().is_product(); });
  return found != match.nodes().end() ? **found : match.root().node();
}

using Position = std::list<Node>::const_iterator;

bool try_rule(Graph& graph, Position root, const Rule& rule) {
  const std::optional<Match> match = Match::find(rule.pattern, root->result());
  if (!match) return false;
  const size_t count_before = graph.nodes().size();
  graph.insert_before(&*root);
  graph.set_origin(principal(*match).origin());
  const Value replacement = rule.replacement(*match);
  graph.insert_before(nullptr);
  graph.set_origin(nullptr);

  // The nodes to look at for removal: the root and all that the rule made, some of which it may not have used.
  std::vector<Node*> candidates;
  for (auto node = std::prev(root, static_cast<std::ptrdiff_t>(graph.nodes().size() - count_before));
       node != std::next(root); ++node) {
    candidates.push_back(&node->result().node());
  }
  const bool accepted = can_stand_for(replacement, root->result());
  if (accepted) graph.replace(root->result(), replacement);
  while (!candidates.empty()) {
    Node* node = candidates.back();
    candidates.pop_back();
    graph.remove_if_unused(*node, [&](const Node& removed) { std::erase(candidates, &removed); });
  }
  return accepted;
}

}  // namespace

size_t rewrite(Graph& graph, const Rules& rules, const RuleFilter& is_allowed) {
  std::vector<const Rule*> allowed;
  for (const Rule& rule : rules) {
    if (is_allowed(rule.name)) allowed.push_back(&rule);
  }
  graph.remove_unused();
  size_t total = 0;
  edit_regions(graph, [&](Graph& region) { total += rewrite(region, rules, is_allowed); });
  for (int sweep = 0; sweep < max_sweeps; ++sweep) {
    const size_t before = total;
    // A rewrite only removes its root and nodes ahead of it, so the next position stays valid.
    for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
      const auto root = next++;
      if (root->is_leaf() || root->result_count() != 1) continue;
      if (std::ranges::any_of(allowed, [&](const Rule* rule) { return try_rule(graph, root, *rule); })) ++total;
    }
    if (total == before) break;
  }
  return total;
}

}  // namespace sampan::ir
