#include "devices/cpu/denormals.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "ops/control_flow.h"
#include "ops/unary.h"

namespace sampan::cpu {
namespace {

/// Weights that have decayed that far lie among ordinary ones.
template <class Numbers>
bool are_epsilons(const Numbers& numbers) {
  return std::ranges::all_of(numbers, [](auto x) { return std::abs(x) < FLT_MIN; }) &&
         std::ranges::any_of(numbers, [](auto x) { return x != 0; });
}

bool holds_epsilon(const ir::Node& node) {
  if (const auto* unary = node.op().as<ir::Unary>())
    return are_epsilons(std::array{unary->a}) || are_epsilons(std::array{unary->b});
  if (node.op().as<ir::Constant>() == nullptr || node.result().dtype() != DType::float32) return false;
  const Tensor tensor = node.result().tensor();
  return are_epsilons(tensor.values<float>());
}

}  // namespace

Denormals denormals_for(const ir::Graph& graph) {
  bool has_epsilon = false;
  ir::for_each_node(graph, [&](const ir::Node& node) { has_epsilon = has_epsilon || holds_epsilon(node); });
  return has_epsilon ? Denormals::kept : Denormals::flushed_in_products;
}

}  // namespace sampan::cpu
