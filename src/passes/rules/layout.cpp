// Removing and merging ops that only move elements.
#include <algorithm>

#include "ops/expand.h"
#include "ops/reshape.h"
#include "ops/slice.h"
#include "ops/transpose.h"
#include "passes/rules/rules.h"

namespace sampan::ir {
namespace {

using namespace patterns;

bool keeps_shape(Value value) { return value.shape() == value.node().operand(0).shape(); }

bool steps_forward(Value value) {
  const std::optional<Dims>& steps = value.node().operand(3).type().elements;
  return steps && std::ranges::all_of(*steps, [](const Size& step) { return step == 1; });
}

/// Whether a reshape would mean the same on any operand with as many elements.
bool ignores_operand_shape(Value value) {
  const std::optional<Dims>& request = value.node().operand(1).type().elements;
  const auto is_never_zero = [](const Size& size) { return size.is_number() && size != 0; };
  return value.producer<Reshape>()->zero == Zero::is_zero || (request && std::ranges::all_of(*request, is_never_zero));
}

}  // namespace

void add_layout_rules(Rules& rules) {
  const Pattern x = any();
  const auto just_x = [=](const Match& m) { return m[x]; };
  const auto is_in_order = [](Value value) { return is_identity(value.producer<Transpose>()->order); };
  for (const Pattern& idle :
       {op<Reshape>({x}).where(keeps_shape), op<Expand>({x}).where(keeps_shape),
        op<Slice>({x}).where(keeps_shape).where(steps_forward), op<Transpose>({x}).where(is_in_order)}) {
    rules.push_back({"remove_identity", idle, just_x});
  }

  const Pattern shape = any();
  rules.push_back({"merge_reshapes", op<Reshape>({op<Reshape>({x}), shape}).where(ignores_operand_shape),
                   [=](const Match& m) { return reshape(m[x], m[shape]); }});

  const Pattern inner = op<Transpose>({x});
  const Pattern outer = op<Transpose>({inner});
  rules.push_back({"merge_transposes", outer, [=](const Match& m) {
                     return transpose(m[x], permuted(m.op<Transpose>(inner).order, m.op<Transpose>(outer).order));
                   }});
}

}  // namespace sampan::ir
