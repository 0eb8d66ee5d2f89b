#include "passes/optimize.h"

#include <algorithm>

#include "passes/precision/bfloat16.h"
#include "passes/precision/float16.h"
#include "passes/precision/qdq.h"
#include "passes/regions.h"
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
  static const Rules rules = collect({add_folding_rules, add_layout_rules, add_elementwise_rules, add_norm_rules});
  return rules;
}

const Rules& fusing_rules() {
  static const Rules rules = collect({add_conv_rules, add_conv_merging_rules, add_matmul_rules});
  return rules;
}

void optimize(Graph& graph, const RuleFilter& is_allowed) {
  widen_float16(graph);
  use_integers(graph, is_allowed);
  if (is_allowed(hoisting_pass_name)) hoist_invariants(graph);
  prune_regions(graph);
  rewrite(graph, simplifying_rules(), is_allowed);
  rewrite(graph, fusing_rules(), is_allowed);
}

size_t apply_by_name(Graph& graph, std::string_view name, const std::vector<std::string>& enabled_op_types) {
  if (name == bfloat16_pass_name) return place_bfloat16(graph, enabled_op_types);
  require(enabled_op_types.empty(), "only ", bfloat16_pass_name, " takes op types");
  std::vector<std::string_view> known{bfloat16_pass_name};
  for (const auto& [phase, rules] : {std::pair("simplify", &simplifying_rules()), std::pair("fuse", &fusing_rules())}) {
    const bool is_whole_phase = name == phase;
    if (is_whole_phase || std::ranges::count(*rules, name, &Rule::name) > 0) {
      return rewrite(graph, *rules, [&](std::string_view rule) { return is_whole_phase || rule == name; });
    }
    known.emplace_back(phase);
    for (const Rule& rule : *rules) {
      if (std::ranges::count(known, rule.name) == 0) known.push_back(rule.name);
    }
  }
  fail("cannot apply ", quote(name), ": the passes and rules are ", join(known, ", "));
}

}  // namespace sampan::ir
