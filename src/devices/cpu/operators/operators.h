// An operator is a node made ready for this device: it holds packed weights, and binds the node to shapes.
#pragma once

#include "devices/cpu/isa.h"
#include "devices/cpu/schedule/binder.h"
#include "passes/rewriter.h"

namespace sampan::cpu {

using Operator = std::function<void(Binder&)>;

/// The name that disables Winograd convolution.
constexpr std::string_view winograd = "winograd";

struct Target {
  const Kernels& kernels;
  ir::RuleFilter is_allowed;
  std::span<const Tile> bfloat16_tiles = {};
  const integer::Table* integers = nullptr;
  std::span<const Tile> dynamic_tiles = {};  ///< with the precision "int8-dynamic"
};

/// One row of the table of operators.
struct OperatorKind {
  bool (*accepts)(const ir::Node&);
  Operator (*make)(const ir::Node&, const Target&);
};

/// A kind for an operator that prepares nothing.
template <void (*Bind)(Binder&)>
Operator stateless(const ir::Node&, const Target&) {
  return Bind;
}

template <class T>
bool is_a(const ir::Node& node) {
  return node.op().as<T>() != nullptr;
}

template <class T>
bool is_float32(const ir::Node& node) {
  return is_a<T>(node) && node.result().dtype() == DType::float32;
}

// The families, one file each.
std::vector<OperatorKind> attention_operators();
std::vector<OperatorKind> bfloat16_operators();
std::vector<OperatorKind> convolution_operators();
std::vector<OperatorKind> conv_transposed_operators();
std::vector<OperatorKind> elementwise_operators();
std::vector<OperatorKind> plain_elementwise_operators();  // after the vector kernels
std::vector<OperatorKind> gathering_operators();
std::vector<OperatorKind> integer_conv_operators();  // these three are in ../integer/
std::vector<OperatorKind> integer_elementwise_operators();
std::vector<OperatorKind> integer_matmul_operators();
std::vector<OperatorKind> matmul_operators();
std::vector<OperatorKind> movement_operators();
std::vector<OperatorKind> padding_operators();
std::vector<OperatorKind> pixel_operators();
std::vector<OperatorKind> ranking_operators();
std::vector<OperatorKind> reduction_operators();
std::vector<OperatorKind> resampling_operators();
std::vector<OperatorKind> recurrence_operators();
std::vector<OperatorKind> sampling_operators();
std::vector<OperatorKind> softmax_peak_operators();

bool has_operator(const ir::Node& node);
/// Empty if there is none.
Operator make_operator(const ir::Node& node, const Target& target);

/// Runs the current node on its op's reference function.
void bind_reference(Binder& binder);
/// Whether the result is too long on some axis for a table with an entry for each position. Binding comes before the
/// check of `memory_limit`, so an operator with such tables leaves these results to the reference.
bool is_too_long_to_tabulate(const Binder& binder);

}  // namespace sampan::cpu
