// The ops that oneDNN gets: which nodes it takes, and the primitives for each.
#pragma once

#include "planner.h"

namespace sampan::onednn {

bool supports_node(const Node& node, kit::Attributes& attributes);
void plan_node(Planner& planner, const Node& node);

bool supports_matmul(const Node& node, kit::Attributes& attributes);
void plan_matmul(Planner& planner, const Node& node);
/// For `conv` and `conv_transpose`.
bool supports_conv(const Node& node, kit::Attributes& attributes);
void plan_conv(Planner& planner, const Node& node);

/// An elementwise function of one operand, in oneDNN's terms.
struct Function {
  dnnl::algorithm algorithm;
  float alpha = 0;
  float beta = 0;
};
/// Only those that oneDNN gets right for every number, and that may therefore be post-ops.
std::optional<Function> unary_function(const Node& node, kit::Attributes& attributes);
std::optional<dnnl::algorithm> binary_function(const Node& node);

/// The operand with leading axes of size 1 added, up to `rank`.
View with_rank(View view, std::size_t rank);

}  // namespace sampan::onednn
