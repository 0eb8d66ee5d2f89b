#include "graph/fold.h"

#include <algorithm>

#include "base/elements.h"
#include "base/load_allowance.h"

namespace sampan::ir {
namespace {

/// Folding may add this many elements to what its operands hold, so that a tiny file cannot ask for a huge constant.
constexpr double max_growth = 1 << 20;
/// Shapes and scalars always fold, since importers need their values.
constexpr double always_folded_steps = 4 * max_known_elements;

bool has_numbers_only(const Type& type) {
  const auto is_number = [](const Size& size) { return size.is_number(); };
  return type.elements && std::all_of(type.elements->begin(), type.elements->end(), is_number);
}

}  // namespace

std::optional<std::vector<Tensor>> fold(const Op& op, const std::vector<Value>& operands,
                                        const std::vector<Type>& results) {
  if (op.has_dynamic_results()) return std::nullopt;  // a loop may never end
  if (op.awaits_rules()) return std::nullopt;
  if (results.size() == 1 && has_numbers_only(results[0])) {
    return {{make_tensor(results[0].dtype, to_shape(results[0].shape), to_shape(*results[0].elements))}};
  }
  if (!std::ranges::all_of(operands, &Value::is_constant) || !std::ranges::all_of(results, &Type::is_static))
    return std::nullopt;
  std::vector<const Type*> types;
  double growth = 0;
  double steps = 0;
  for (const Value operand : operands) {
    types.push_back(&operand.type());
    growth -= static_cast<double>(operand.type().count().number());
    steps += operand.type().volume();
  }
  for (const Type& result : results) {
    growth += result.volume();
    steps += result.volume();
  }
  steps += op.extra_steps(Types(types), results[0]);
  if (growth > max_growth || (steps > always_folded_steps && !LoadAllowance::affords(steps))) return std::nullopt;
  LoadAllowance::spend(steps);
  std::vector<Tensor> tensors;
  tensors.reserve(operands.size());
  for (const Value operand : operands) tensors.push_back(operand.unrounded_tensor());
  return op.evaluate(tensors);
}

}  // namespace sampan::ir
