#include "passes/optimize.h"

#include "passes/rules/rules.h"

namespace sampan::ir {
namespace {

Rules collect(std::initializer_list<void (*)(Rules&)> families) {
  Rules rules;
  for (const auto add_family : families) add_family(rules);
  return rules;
}

}  // namespace

const Rules& simplifying_rules() {
  static const Rules rules = collect({add_folding_rules, add_layout_rules, add_elementwise_rules});
  return rules;
}

const Rules& fusing_rules() {
  static const Rules rules = collect({add_conv_rules, add_matmul_rules});
  return rules;
}

void optimize(Graph& graph, const RuleFilter& is_allowed) {
  rewrite(graph, simplifying_rules(), is_allowed);
  rewrite(graph, fusing_rules(), is_allowed);
}

}  // namespace sampan::ir
